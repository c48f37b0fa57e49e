/* What every test includes. The helpers fail the running test themselves, so callers check nothing.
 * Tests run from the top of the source tree. */
#ifndef TESTS_SUPPORT_H
#define TESTS_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/types.h>

#include <cmocka.h>
#include <jansson.h>

#include "eventpipe/base/error.h"

/* Each test gets an empty scratch folder, which is also TMPDIR, so that it sees no socket but its
 * own. When it ends, its children are killed and what the helpers returned is freed. */
#define TEST(name) static void name(__attribute__((unused)) void **state)
#define CASE(name) cmocka_unit_test_setup_teardown(name, test_begin, test_end)
/* An argument to the program runs only the tests whose names match it ("*weak*"). */
#define TEST_MAIN(...)                                    \
    int main(int argc, char **argv)                       \
    {                                                     \
        const struct CMUnitTest tests[] = {__VA_ARGS__};  \
        if (argc > 1)                                     \
            cmocka_set_test_filter(argv[1]);              \
        return cmocka_run_group_tests(tests, NULL, NULL); \
    }
int test_begin(void **state);
int test_end(void **state);

_Noreturn void test_fail_at(const char *file, int line, const char *format, ...) EP_PRINTF(3, 4);
#define test_fail(...) test_fail_at(__FILE__, __LINE__, __VA_ARGS__)
/* Static analysis does not know that cmocka's assertions end the test; it knows that these do. */
#define require(condition) ((condition) ? (void)0 : test_fail("not true: %s", #condition))
#define require_ok(call, error) ((call) ? (void)0 : test_fail("%s: %s", #call, (error).message))
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

_Noreturn void skip_because(const char *reason);
/* Skips on a user's machine, and fails in CI, where the tool should have been installed. */
_Noreturn void missing_tool(const char *tool);

/* Runs release(object) when the test ends, last registered first. Returns the object. */
void *at_test_end(void (*release)(void *object), void *object);
void *test_memory(size_t size); /* Zeroed. */
char *text_of(const char *format, ...) EP_PRINTF(1, 2);

/* A seed from TEST_SEED or else `fallback`, printed so that a failure can be replayed. */
uint64_t test_seed(uint64_t fallback);
uint64_t random_next(uint64_t *generator);
uint64_t random_below(uint64_t *generator, uint64_t bound);

/* Files. */
const char *scratch_folder(void);
const char *scratch(const char *name);
const char *built(const char *name);  /* In this variant's build folder: built("samples/shop-heap"). */
const char *corpus(const char *name); /* Skips if there is no corpus. */
char *read_whole_file(const char *path, size_t *size); /* With a NUL added; size may be NULL. */
void write_whole_file(const char *path, const void *bytes, size_t size);
void plant_file(const char *name, const char *text); /* In the scratch folder, with the folders on its way. */
bool file_exists(const char *path);

/* Programs. Leading words of the form NAME=value set the child's environment. */
#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

typedef struct outcome {
    int status; /* The exit status, or 128 plus the signal. */
    char *out, *err;
    size_t out_size;
    long peak_kb;
} outcome;

typedef struct child {
    pid_t pid;
    const char *pid_text;
    struct child_pipes *pipes;
} child;

child *child_start(const char *const *words);
/* Reads standard output up to the next line that starts with `prefix`, and returns that line. */
const char *child_await(child *child, const char *prefix);
void child_say(child *child, const char *line);
/* Closes its standard input, waits for its end and returns what it printed since the last await. */
outcome child_finish(child *child);
/* A figure in kB from /proc/<pid>/status, such as "VmHWM". */
long process_status_kb(pid_t pid, const char *key);

outcome run_words(const char *const *words);
#define run_program(...) run_words(WORDS(__VA_ARGS__))
#define run_gcdump(...) run_program(built("gcdump"), __VA_ARGS__)
#define run_shell(...) run_program("bash", "-o", "pipefail", "-c", text_of(__VA_ARGS__))
/* Shows the program's output if the status is another. */
#define expect_status(result, status) check_status(result, status, __FILE__, __LINE__)
#define expect_success(result) expect_status(result, 0)
outcome check_status(outcome result, int status, const char *file, int line);

/* Both ends count. cmocka 2 deprecates its own assert_in_range, and cmocka 1 lacks the successor. */
#define assert_between(value, low, high) check_between(value, low, high, __FILE__, __LINE__)
static inline void check_between(uint64_t value, uint64_t low, uint64_t high, const char *file, int line)
{
    if (value >= low && value <= high)
        return;
    print_error("%ju is not between %ju and %ju\n", (uintmax_t)value, (uintmax_t)low, (uintmax_t)high);
    _fail(file, line);
}

/* Tools; see missing_tool. */
const char *tool_path(const char *name);      /* On PATH, or installed by `make setup`: "dotnet-gcdump". */
const char *test_tools_folder(void);          /* Where `make setup` installs. */
const char *dotnet_program(const char *name); /* build/dotnet/<name>/<name>.dll */

/* JSON. */
json_t *parse_json(const char *text);
#define gcdump_json(...) parse_json(expect_success(run_gcdump(__VA_ARGS__, "--format", "json")).out)
json_t *member(const json_t *object, const char *key);
int64_t integer_member(const json_t *object, const char *key);
const char *text_member(const json_t *object, const char *key);
/* The first element whose member `key` is this text, or NULL. */
json_t *find_row(const json_t *array, const char *key, const char *text);

#endif
