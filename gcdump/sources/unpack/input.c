#include "gcdump/sources/unpack/input.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/sources/unpack/copy.h"
#include "gcdump/sources/unpack/identify.h"

static bool is_standard_input(const char *path)
{
    return strcmp(path, "-") == 0;
}

const char *gcd_input_name(const char *path)
{
    return is_standard_input(path) ? "standard input" : path;
}

void gcd_input_close(gcd_input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
    if (input->member_path)
        input->name = NULL;
    free(input->member_path);
    input->member_path = NULL;
}

void gcd_inputs_close(gcd_inputs *inputs)
{
    for (size_t i = 0; i < inputs->count; i++)
        gcd_input_close(&inputs->items[i]);
    free(inputs->items);
    *inputs = (gcd_inputs){0};
}

static bool replace(gcd_input *input, int fd)
{
    gcd_input_close(input);
    input->fd = fd;
    return fd >= 0;
}

static bool make_regular(gcd_input *input, ep_error *error)
{
    struct stat status;
    if (fstat(input->fd, &status) != 0)
        return ep_fail_errno(error, "cannot read it");
    if (S_ISDIR(status.st_mode))
        return ep_fail(error, EP_E_UNSUPPORTED, "this is a folder; name a dump inside it");
    if (isatty(input->fd))
        return ep_fail(error, EP_E_ARGUMENT, "this is a terminal; pipe a dump in, or name its file");
    bool is_readable_in_place = S_ISREG(status.st_mode) && lseek(input->fd, 0, SEEK_CUR) == 0;
    return is_readable_in_place || replace(input, gcd_copy_stream(input->fd, error));
}

static bool check_line_ends(int fd, ep_error *error)
{
    uint8_t start[64 << 10];
    ssize_t size = ep_pread_whole(fd, start, sizeof start, 0);
    if (size < 0)
        return ep_fail_errno(error, "cannot read it");
    return !gcd_looks_translated(start, (size_t)size) ||
           ep_fail(
               error, EP_E_UNSUPPORTED,
               "a terminal or a transfer as text has turned its line feeds into CRLF; " GCD_MANGLED_ADVICE);
}

bool gcd_input_identify(gcd_input *input, ep_error *error)
{
    uint8_t start[GCD_IDENTIFY_SIZE];
    ssize_t size = ep_pread_whole(input->fd, start, sizeof start, 0);
    struct stat status;
    if (size < 0 || fstat(input->fd, &status) != 0)
        return ep_fail_errno(error, "cannot read it");
    input->size = (uint64_t)status.st_size;
    return gcd_identify(start, (size_t)size, &input->kind, error) && check_line_ends(input->fd, error);
}

/* Takes over the file if it is plain. */
static bool make_plain(gcd_input *file, gcd_member_choice choice, gcd_inputs *inputs, ep_error *error)
{
    uint8_t start[GCD_IDENTIFY_SIZE];
    ssize_t size = ep_pread_whole(file->fd, start, sizeof start, 0);
    if (size > 0 && gcd_is_packed(start, (size_t)size))
        return check_line_ends(file->fd, error) && gcd_copy_unpacked(file, choice, inputs, error);
    if (choice.name)
        return ep_fail(error, EP_E_NOT_FOUND, "it is neither a folder nor an archive, so it holds no %s",
                       choice.name);
    if (!ep_array_reserve(&inputs->items, &inputs->capacity, 1, sizeof *file))
        return ep_fail_memory(error, "opening it");
    inputs->items[inputs->count++] = *file;
    file->fd = -1;
    return true;
}

/* Where the path leads through a file, opens that file, and gives its path and the rest. */
static int open_file(const char *path, char archive[PATH_MAX], const char **member)
{
    const int flags = O_RDONLY | O_CLOEXEC | O_NOCTTY;
    if (is_standard_input(path))
        return fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0);
    int fd = open(path, flags);
    if (fd >= 0 || errno != ENOTDIR || strlen(path) >= PATH_MAX)
        return fd;
    memcpy(archive, path, strlen(path) + 1);
    for (char *slash; fd < 0 && errno == ENOTDIR && (slash = strrchr(archive, '/'));) {
        *slash = '\0';
        *member = path + (slash - archive) + 1;
        fd = open(archive, flags);
    }
    return fd;
}

static bool open_inputs(gcd_inputs *inputs, const char *path, bool only_first, ep_error *error)
{
    *inputs = (gcd_inputs){0};
    char archive[PATH_MAX];
    const char *member = NULL;
    gcd_input file = {.fd = open_file(path, archive, &member)};
    const char *name = file.name = member ? archive : gcd_input_name(path);
    if (file.fd < 0) {
        bool is_private = errno == EACCES;
        ep_error_set_errno(error, "cannot open %s", name);
        if (is_private)
            ep_error_advise(
                error, "dumps are private to whoever took them, so run as that user or change its owner");
        return false;
    }
    gcd_member_choice choice = {.name = member && *member ? member : NULL};
    choice.only_first = only_first || choice.name;
    bool ok = make_regular(&file, error) && make_plain(&file, choice, inputs, error);
    gcd_input_close(&file);
    for (size_t i = 0; ok && i < inputs->count; i++) {
        name = inputs->items[i].name;
        ok = gcd_input_identify(&inputs->items[i], error);
    }
    if (ok && choice.name)
        inputs->items->archived_dumps = 0;
    if (ok)
        return true;
    /* ETL has no signature, and not every such file starts with the event that we look for. */
    const char *dot = strrchr(path, '.');
    if (error && error->status == EP_E_MALFORMED && dot && strcasecmp(dot, ".etl") == 0)
        ep_error_set(error, EP_E_UNSUPPORTED, "by its name this is " GCD_ETL_DESCRIPTION);
    ep_error_prefix(error, "%s", name);
    gcd_inputs_close(inputs);
    return false;
}

bool gcd_input_open(gcd_input *input, const char *path, ep_error *error)
{
    gcd_inputs inputs;
    bool ok = open_inputs(&inputs, path, true, error);
    *input = ok ? *inputs.items : (gcd_input){.fd = -1, .name = gcd_input_name(path)};
    free(inputs.items);
    return ok;
}

void gcd_input_tell_choice(const gcd_input *input, const gcd_observer *observer)
{
    if (input->archived_dumps > 1)
        gcd_notify(observer, GCD_NOTICE,
                   "the archive holds %u dumps, and this is its first, %s; name another in the same way, or "
                   "give the archive to 'gcdump leaks'",
                   input->archived_dumps, input->name);
}

static int by_name(const void *left, const void *right)
{
    return strverscmp(((const gcd_input *)left)->name, ((const gcd_input *)right)->name);
}

bool gcd_inputs_open(gcd_inputs *inputs, const char *path, ep_error *error)
{
    if (!open_inputs(inputs, path, false, error))
        return false;
    bool has_gcdump = false;
    for (size_t i = 0; i < inputs->count; i++)
        has_gcdump |= inputs->items[i].kind == GCD_INPUT_GCDUMP;
    size_t kept = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        inputs->items[i].archived_dumps = 0;
        if (has_gcdump && inputs->items[i].kind != GCD_INPUT_GCDUMP)
            gcd_input_close(&inputs->items[i]);
        else
            inputs->items[kept++] = inputs->items[i];
    }
    inputs->count = kept;
    qsort(inputs->items, kept, sizeof *inputs->items, by_name);
    return true;
}
