/* The start and end of a test: its scratch folder, its clean-up, and the ways to end it early. */
#include <ftw.h>
#include <inttypes.h>
#include <signal.h>

#include "tests/support/support.h"

typedef struct cleanup {
    void (*release)(void *object);
    void *object;
    struct cleanup *earlier;
} cleanup;

static cleanup *cleanups;
static char folder[32];

int test_begin(void **state)
{
    (void)state;
    /* Under /tmp whatever TMPDIR says, because a socket's path must be short. */
    (void)snprintf(folder, sizeof folder, "/tmp/gcdump-test-XXXXXX");
    return mkdtemp(folder) && setenv("TMPDIR", folder, 1) == 0 && unsetenv("COLUMNS") == 0 ? 0 : -1;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    (void)remove(path);
    return 0;
}

int test_end(void **state)
{
    (void)state;
    while (cleanups) {
        cleanup last = *cleanups;
        free(cleanups);
        cleanups = last.earlier;
        last.release(last.object);
    }
    return nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

const char *scratch_folder(void)
{
    return folder;
}

void *at_test_end(void (*release)(void *object), void *object)
{
    cleanup *entry = malloc(sizeof *entry);
    require(entry);
    *entry = (cleanup){release, object, cleanups};
    cleanups = entry;
    return object;
}

void *test_memory(size_t size)
{
    void *memory = calloc(size ? size : 1, 1);
    require(memory);
    return at_test_end(free, memory);
}

char *text_of(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    require(length >= 0);
    return at_test_end(free, text);
}

void test_fail_at(const char *file, int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(stderr, format, arguments);
    va_end(arguments);
    (void)fputc('\n', stderr);
    _fail(file, line);
    abort();
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
    if (!text || (strstr(text, part) != NULL) != wanted)
        test_fail_at(file, line, "expected %s \"%s\" in:\n%.6000s", wanted ? "to find" : "not to find", part,
                     text ? text : "(null)");
}

void skip_because(const char *reason)
{
    printf("skipped: %s\n", reason);
    skip();
    abort();
}

void missing_tool(const char *tool)
{
    const char *ci = getenv("CI");
    if (ci && *ci)
        test_fail("%s is missing, and CI must install it", tool);
    skip_because(text_of("%s is not installed", tool));
}
