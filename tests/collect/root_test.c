/* Paths within another root, and the links that would lead out of it. */
#include "gcdump/process/root.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/process/procfs.h"
#include "tests/support/support.h"

static void plant_link(const char *name, const char *to)
{
    require(symlink(to, scratch(name)) == 0);
}

/* The file's text, or the name of the error. */
static const char *read_in_root(const char *path)
{
    char *text = gcd_take_text(gcd_open_in_root(scratch("root"), path, O_RDONLY, NULL), NULL);
    return text ? at_test_end(free, text) : strerror(errno);
}

TEST(no_link_and_no_way_up_leads_out_of_the_root)
{
    plant_file("secret", "outer");
    plant_file("root/secret", "inner");
    plant_file("root/a/b/file", "deep");
    plant_link("root/a/absolute", "/secret");
    plant_link("root/a/up", "../../secret");
    plant_link("root/a/host", scratch("secret"));
    plant_link("root/folder", "/a/b");
    for (const char *const *path = WORDS("/secret", "secret", "/../secret", "/a/absolute", "a/up",
                                         "//a/./b/../../../secret", "/folder/../absolute");
         *path; path++)
        assert_string_equal(read_in_root(*path), "inner");
    assert_string_equal(read_in_root("/folder/file"), "deep");
    assert_string_equal(read_in_root("/a/host"), strerror(ENOENT));
    assert_string_equal(read_in_root("/secret/"), strerror(ENOTDIR));

    gcd_path_text resolved;
    int fd = gcd_open_in_root(scratch("root"), "/folder/./file", O_PATH, &resolved);
    require(fd >= 0 && close(fd) == 0);
    assert_string_equal(resolved.text, "/a/b/file");
}

TEST(a_loop_a_pipe_and_an_endless_path_are_errors)
{
    plant_file("root/file", "");
    plant_link("root/loop", "/loop");
    plant_link("root/longer", text_of("longer/%0200d", 0));
    require(mkfifo(scratch("root/pipe"), 0600) == 0);
    assert_string_equal(read_in_root("/loop"), strerror(ELOOP));
    assert_string_equal(read_in_root("/longer"), strerror(ENAMETOOLONG));
    assert_string_equal(read_in_root("/pipe"), strerror(ENXIO));
}

TEST(a_relative_path_starts_at_the_current_folder_of_the_process)
{
    plant_file("folder/file", "here");
    child *process = child_start(WORDS("sh", "-c", "cd \"$0\" && echo ready && exec cat", scratch("folder")));
    child_await(process, "ready");
    char *text = gcd_take_text(gcd_open_in_process(process->pid, "../folder/file", O_RDONLY, NULL), NULL);
    require(text);
    assert_string_equal(at_test_end(free, text), "here");
}

TEST_MAIN(CASE(no_link_and_no_way_up_leads_out_of_the_root),
          CASE(a_loop_a_pipe_and_an_endless_path_are_errors),
          CASE(a_relative_path_starts_at_the_current_folder_of_the_process))
