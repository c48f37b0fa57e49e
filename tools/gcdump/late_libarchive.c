/* Stands in for libarchive, and loads it when an input first needs unpacking. It brings libxml2, ICU and
 * libstdc++ along, which take longer to load than most commands take to run. */
#include <archive.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

_Static_assert(ARCHIVE_VERSION_NUMBER / 1000000 == 3, "the library's name goes with its major version");
#define LIBRARY_NAME "libarchive.so.13"

/* The result, the name, the parameters and the arguments of each function that is only passed on. */
#define FORWARDED(X)                                                                                   \
    X(int, archive_errno, (struct archive * a), (a))                                                   \
    X(const char *, archive_error_string, (struct archive * a), (a))                                   \
    X(la_int64_t, archive_filter_bytes, (struct archive * a, int filter), (a, filter))                 \
    X(int, archive_format, (struct archive * a), (a))                                                  \
    X(la_ssize_t, archive_read_data, (struct archive * a, void *bytes, size_t size), (a, bytes, size)) \
    X(int, archive_read_next_header, (struct archive * a, struct archive_entry * *entry), (a, entry))  \
    X(int, archive_read_open,                                                                          \
      (struct archive * a, void *data, archive_open_callback *open, archive_read_callback *read,       \
       archive_close_callback *close),                                                                 \
      (a, data, open, read, close))                                                                    \
    X(int, archive_read_open_fd, (struct archive * a, int fd, size_t block_size), (a, fd, block_size)) \
    X(int, archive_read_support_filter_zstd, (struct archive * a), (a))                                \
    X(int, archive_read_support_format_empty, (struct archive * a), (a))                               \
    X(int, archive_read_support_format_raw, (struct archive * a), (a))                                 \
    X(int, archive_read_support_format_tar, (struct archive * a), (a))                                 \
    X(int, archive_read_support_format_zip, (struct archive * a), (a))

#define FUNCTIONS(X) \
    FORWARDED(X) X(, archive_read_new, , ) X(, archive_read_free, , ) X(, archive_set_error, , )

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are parts of declarations.
#define POINTER(result, name, parameters, arguments) __typeof__(name) *name;
#define FIND(result, name, parameters, arguments) found = found && find(library, #name, &real.name);
#define FORWARD(result, name, parameters, arguments) \
    result name parameters                           \
    {                                                \
        return real.name arguments;                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

static struct {
    FUNCTIONS(POINTER)
} real;

static bool find(void *library, const char *name, void *pointer)
{
    void *function = dlsym(library, name);
    memcpy(pointer, &function, sizeof function);
    return function != NULL;
}

static bool load(void)
{
    void *library = dlopen(LIBRARY_NAME, RTLD_LAZY);
    bool found = library != NULL;
    FUNCTIONS(FIND)
    return found;
}

/* Every other call needs what this returns. The command opens its inputs on one thread. */
struct archive *archive_read_new(void)
{
    static bool is_loaded;
    is_loaded = is_loaded || load();
    if (is_loaded)
        return real.archive_read_new();
    errno = ELIBACC;
    return NULL;
}

int archive_read_free(struct archive *archive)
{
    return archive ? real.archive_read_free(archive) : ARCHIVE_OK;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): the header's names are reserved.
void archive_set_error(struct archive *archive, int number, const char *format, ...)
{
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    real.archive_set_error(archive, number, "%s", message);
}

FORWARDED(FORWARD)
