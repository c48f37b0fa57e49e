/* The files that commands write. */
#include "tools/gcdump/file_output.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "tools/gcdump/console.h"

/* What every command that writes a .gcdump shares. */

char *dump_output_path(const char *given)
{
    static const char extension[] = ".gcdump";
    size_t length = strlen(given), size = strlen(extension);
    struct stat existing;
    bool is_stream =
        gcd_output_descriptor(given) >= 0 ||
        (stat(given, &existing) == 0 && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode));
    /* A path that names no file is left for the writer to refuse. */
    bool is_final = is_stream || length == 0 || given[length - 1] == '/' ||
                    (length >= size && strcasecmp(given + length - size, extension) == 0);
    char *path;
    return asprintf(&path, "%s%s", given, is_final ? "" : extension) < 0 ? NULL : path;
}

/* The file that `html` or `export` makes from the dumps that are its operands. */

static size_t stem_length(const char *name)
{
    static const char *const extensions[] = {".gcdump", ".nettrace"};
    for (size_t i = 0; i < EP_COUNT_OF(extensions); i++) {
        const char *found = strstr(name, extensions[i]);
        if (found && found != name)
            return (size_t)(found - name);
    }
    return strlen(name);
}

static char *output_path(const arguments *arguments, const char *extension)
{
    const char *given = option_text(arguments, "output");
    if (given)
        return strdup(given);
    const char *dump = arguments->operands[arguments->operand_count - 1];
    struct stat status;
    char *folder = stat(dump, &status) == 0 && S_ISDIR(status.st_mode) ? realpath(dump, NULL) : NULL;
    const char *name = basename(folder ? folder : dump);
    if (strcmp(dump, "-") == 0 || !*name)
        name = "heap";
    ep_buffer path = {0};
    ep_buffer_printf(&path, "%.*s.%s", (int)stem_length(name), name, extension);
    free(folder);
    return ep_buffer_take_string(&path);
}

/* A forgotten name after -o, as in `-o *.gcdump`, makes the first dump the output. */
static bool would_replace_a_dump(const arguments *arguments, const char *path)
{
    const char *extension = strrchr(path, '.');
    if (extension && stem_length(path) == (size_t)(extension - path))
        return true;
    for (size_t i = 0; i < arguments->operand_count; i++)
        if (strcmp(path, "-") != 0 && gcd_same_file(path, arguments->operands[i]))
            return true;
    return false;
}

exit_status viewer_output_open(const arguments *arguments, const char *extension, gcd_output_file *file)
{
    ep_error error;
    char *path = output_path(arguments, extension);
    bool opened = false;
    if (!path)
        ep_error_set(&error, EP_E_MEMORY, "out of memory for a file's name");
    else if (would_replace_a_dump(arguments, path))
        ep_error_set(&error, EP_E_ARGUMENT, "%s names a dump; give -o another name, such as heap.%s", path,
                     extension);
    else
        opened = gcd_output_open(file, path, &error);
    free(path);
    return opened ? EXIT_DONE : fail_with(&error);
}

exit_status viewer_output_commit(gcd_output_file *file, const char *how_to_open)
{
    ep_error error;
    struct stat written;
    /* The commit frees the path. */
    char *path = file->seekable && fstat(file->fd, &written) == 0 ? strdup(file->path) : NULL;
    bool committed = gcd_output_commit(file, &error);
    if (committed && path)
        gcd_notify(&console, GCD_NOTICE, "wrote %s (%s); %s", path,
                   gcd_bytes_text((uint64_t)written.st_size).text, how_to_open);
    free(path);
    return committed ? EXIT_DONE : fail_with(&error);
}
