/* Tests on an emulated machine. The program runs here, under machine.sh, and all its tests share the one
 * boot. */
#ifndef TESTS_LAB_LAB_H
#define TESTS_LAB_LAB_H

#include "tests/support/support.h"

/* As TEST_MAIN, on "amd64" or "arm64", unless LAB_FLAVOUR names another machine. `programs` is WORDS(...) of
 * the files and folders for its /opt. */
#define LAB_MAIN(flavour, programs, ...)                  \
    int main(int argc, char **argv)                       \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        restart_with_machine(argv, flavour, programs);    \
        if (argc > 1)                                     \
            cmocka_set_test_filter(argv[1]);              \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }
/* Returns if there is a machine already, or if none can be had. The calls below then skip the test. */
void restart_with_machine(char **argv, const char *flavour, const char *const *programs);

/* Emulation is slow, and more so on a busy machine. */
#define PATIENT "--max-pause", "5m"

/* A line of shell, as root on the machine. It must succeed. Returns its output without the last newline. */
char *on_node(const char *format, ...) EP_PRINTF(1, 2);

/* The words of `pod start` (bin/pod), from the name on. Returns the name. The pod is stopped when the test
 * ends. */
const char *start_pod_words(const char *const *words);
#define start_pod(...) start_pod_words(WORDS(__VA_ARGS__))
#define in_pod(pod, ...) run_program("pod", "exec", pod, __VA_ARGS__)
/* As the node sees it. */
const char *pid_of_pod(const char *pod);
/* Sends its program a line, and returns the answer. Fails the test if the program has died. */
const char *ask_pod(const char *pod, const char *line);

/* Runs `gcdump collect -p 1 -o -` in the pod with these options, which must succeed. Returns the file here.
 */
const char *collect_from_pod_words(const char *pod, const char *const *options);
#define collect_from_pod(pod, ...) collect_from_pod_words(pod, WORDS(__VA_ARGS__))

/* Sets a limit this much above what the pod's memory is, less its cache. `file` is "memory.max", or
 * "../memory.max" for the limit that the container cannot see. */
void leave_in_pod(const char *pod, const char *file, unsigned megabytes);

/* The path here of the machine's /share/NAME. */
const char *shared(const char *name);

#endif
