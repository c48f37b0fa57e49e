#include "tests/collect/cgroups.h"

#include <sys/stat.h>
#include <unistd.h>

static void remove_cgroup(void *folder)
{
    (void)rmdir(folder);
}

/* Below our own, so that every limit on us still holds. Only version 1 lets a cgroup that has
 * processes have children with limits. */
const char *make_cgroup(const char *controller)
{
    static unsigned made;
    outcome ours =
        run_shell("sed -En 's/^[0-9]+:(.*,)?%s(,[^:]*)?://p' /proc/self/cgroup | tr -d '\\n'", controller);
    char *folder = text_of("/sys/fs/cgroup/%s%s/gcdump-test-%d-%u", controller, ours.out, getpid(), made++);
    if (ours.out_size == 0 || mkdir(folder, 0700) != 0)
        skip_because(text_of("a %s cgroup cannot be made here", controller));
    return at_test_end(remove_cgroup, folder);
}

void set_cgroup(const char *group, const char *file, uint64_t value)
{
    expect_success(run_shell("echo %ju > '%s/%s'", (uintmax_t)value, group, file));
}

uint64_t cgroup_figure(const char *group, const char *file, const char *key)
{
    const char *program = key ? text_of("$1 == \"%s\" { print $2 }", key) : "{ print $1 }";
    outcome found = expect_success(run_program("awk", program, text_of("%s/%s", group, file)));
    require(found.out_size > 0);
    return strtoull(found.out, NULL, 10);
}

const char *const *in_cgroup_words(const char *group, const char *const *words)
{
    const char *const start[] = {"sh", "-c", "echo $$ > \"$0/cgroup.procs\" && exec env \"$@\"", group};
    size_t count = 0;
    while (words[count])
        count++;
    const char **line = test_memory(sizeof start + (count + 1) * sizeof *line);
    memcpy(line, start, sizeof start);
    memcpy(line + EP_COUNT_OF(start), words, count * sizeof *line);
    return line;
}

void leave_free(const char *group, uint64_t bytes)
{
    uint64_t cache = cgroup_figure(group, "memory.stat", "total_inactive_file");
    set_cgroup(group, "memory.limit_in_bytes",
               cgroup_figure(group, "memory.usage_in_bytes", NULL) - cache + bytes);
}
