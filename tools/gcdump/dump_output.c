#include "tools/gcdump/dump_output.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "gcdump/base/output_file.h"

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
