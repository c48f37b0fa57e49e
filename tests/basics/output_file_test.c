#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/base/files.h"
#include "tests/support/support.h"

static gcd_output_file start_writing(const char *path, const char *text)
{
    gcd_output_file file;
    ep_error error;
    require_ok(gcd_output_open(&file, path, &error), error);
    require(fputs(text, gcd_output_stream(&file, &error)) >= 0);
    return file;
}

static const char *scratch_listing(void)
{
    return expect_success(run_program("ls", "-A", scratch_folder())).out;
}

TEST(a_file_replaces_the_old_one_only_when_committed_and_is_private)
{
    write_whole_file(scratch("out"), "old", 3);
    gcd_output_file file = start_writing(scratch("out"), "new");
    require(fflush(file.stream) == 0);
    assert_string_equal(read_whole_file(scratch("out"), NULL), "old");
    ep_error error;
    require_ok(gcd_output_commit(&file, &error), error);
    assert_string_equal(read_whole_file(scratch("out"), NULL), "new");
    struct stat status;
    require(stat(scratch("out"), &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_string_equal(scratch_listing(), "out\n");
}

TEST(an_abandoned_file_leaves_nothing)
{
    gcd_output_file file = start_writing(scratch("out"), "half");
    gcd_output_abandon(&file);
    assert_string_equal(scratch_listing(), "");
}

TEST(a_full_disk_is_reported_with_what_to_do)
{
    gcd_output_file file = start_writing("/dev/full", "text");
    ep_error error;
    assert_false(gcd_output_commit(&file, &error));
    assert_contains(error.message, "No space left on device; free some space");
}

TEST(a_missing_folder_or_a_folder_for_a_name_fails_before_any_work)
{
    gcd_output_file file;
    ep_error error;
    assert_false(gcd_output_open(&file, scratch("missing/out"), &error));
    assert_contains(error.message, "choose a folder that exists");
    assert_false(gcd_output_open(&file, scratch_folder(), &error));
    assert_contains(error.message, "the name of a file");
}

static void write_out(const char *path, const char *text)
{
    gcd_output_file file = start_writing(path, text);
    ep_error error;
    require_ok(gcd_output_commit(&file, &error), error);
}

TEST(a_symbolic_link_stays_and_its_target_is_written_even_if_missing)
{
    expect_success(
        run_shell("cd '%s' && mkdir far && ln -s far/step link && ln -s real far/step", scratch_folder()));
    for (int round = 0; round < 2; round++) {
        write_out(scratch("link"), round ? "second" : "first");
        assert_string_equal(read_whole_file(scratch("far/real"), NULL), round ? "second" : "first");
        assert_string_equal(expect_success(run_program("readlink", scratch("link"))).out, "far/step\n");
    }
    require(symlink("loop", scratch("loop")) == 0);
    gcd_output_file file;
    ep_error error;
    assert_false(gcd_output_open(&file, scratch("loop"), &error));
    assert_contains(error.message, "Too many levels of symbolic links");
}

/* The text of such a link is no path. Only the kernel knows where it leads. */
TEST(a_link_leads_where_the_kernel_follows_it)
{
    int fd = open(scratch("gone"), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    require(fd >= 0 && unlink(scratch("gone")) == 0);
    require(symlink(text_of("/proc/%d/fd/%d", getpid(), fd), scratch("link")) == 0);
    write_out(scratch("link"), "text");
    assert_string_equal(read_whole_file(scratch("link"), NULL), "text");
    assert_false(file_exists(scratch("gone (deleted)")));
    close(fd);
}

TEST(a_descriptor_named_by_a_path_is_written_where_it_stands)
{
    write_whole_file(scratch("log"), "old ", 4);
    int fd = open(scratch("log"), O_WRONLY | O_APPEND | O_CLOEXEC);
    write_out(text_of("/dev/fd/%d", fd), "new");
    close(fd);
    assert_string_equal(read_whole_file(scratch("log"), NULL), "old new");
}

TEST(two_spellings_of_a_file_are_one_file_even_before_it_exists)
{
    require(symlink("k", scratch("link")) == 0);
    for (int round = 0; round < 2; round++) {
        assert_true(gcd_same_file(scratch("k"), scratch("./k")));
        assert_true(gcd_same_file(scratch("link"), scratch("k")));
        assert_false(gcd_same_file(scratch("k"), scratch("other")));
        assert_false(gcd_same_file(scratch("k"), scratch("../k")));
        write_whole_file(scratch("k"), "", 0);
    }
}

TEST_MAIN(CASE(a_file_replaces_the_old_one_only_when_committed_and_is_private),
          CASE(an_abandoned_file_leaves_nothing), CASE(a_full_disk_is_reported_with_what_to_do),
          CASE(a_missing_folder_or_a_folder_for_a_name_fails_before_any_work),
          CASE(a_symbolic_link_stays_and_its_target_is_written_even_if_missing),
          CASE(a_link_leads_where_the_kernel_follows_it),
          CASE(a_descriptor_named_by_a_path_is_written_where_it_stands),
          CASE(two_spellings_of_a_file_are_one_file_even_before_it_exists))
