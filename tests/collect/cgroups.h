/* Real control groups for a test's processes. Each is removed when the test ends. */
#ifndef TESTS_COLLECT_CGROUPS_H
#define TESTS_COLLECT_CGROUPS_H

#include "tests/support/support.h"

#define MB (UINT64_C(1) << 20)

/* The folder of a new group of "memory" or "cpu"; skips where none can be made. Make it before starting
 * the processes that will join it. */
const char *make_cgroup(const char *controller);
void set_cgroup(const char *group, const char *file, uint64_t value);
/* A number that is the whole file, or with `key` the one after that word. */
uint64_t cgroup_figure(const char *group, const char *file, const char *key);

/* The words that run a program inside the group. */
const char *const *in_cgroup_words(const char *group, const char *const *words);
#define IN_CGROUP(group, ...) in_cgroup_words(group, WORDS(__VA_ARGS__))

/* Sets a memory group's limit to this much above what its processes hold. */
void leave_free(const char *group, uint64_t bytes);

#endif
