#include "gcdump/sources/unpack/input.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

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

static bool make_plain(gcd_input *input, ep_error *error)
{
    uint8_t start[GCD_IDENTIFY_SIZE];
    ssize_t size = ep_pread_whole(input->fd, start, sizeof start, 0);
    return size <= 0 || !gcd_is_packed(start, (size_t)size) ||
           (check_line_ends(input->fd, error) && replace(input, gcd_copy_unpacked(input->fd, error)));
}

bool gcd_input_open(gcd_input *input, const char *path, ep_error *error)
{
    *input = (gcd_input){.fd = is_standard_input(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                       : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    input->name = gcd_input_name(path);
    if (input->fd < 0) {
        bool is_private = errno == EACCES;
        ep_error_set_errno(error, "cannot open %s", gcd_input_name(path));
        if (is_private)
            ep_error_advise(
                error, "dumps are private to whoever took them, so run as that user or change its owner");
        return false;
    }
    if (make_regular(input, error) && make_plain(input, error) && gcd_input_identify(input, error))
        return true;
    /* ETL has no signature, and not every such file starts with the event that we look for. */
    const char *dot = strrchr(path, '.');
    if (error && error->status == EP_E_MALFORMED && dot && strcasecmp(dot, ".etl") == 0)
        ep_error_set(error, EP_E_UNSUPPORTED, "by its name this is " GCD_ETL_DESCRIPTION);
    ep_error_prefix(error, "%s", gcd_input_name(path));
    gcd_input_close(input);
    return false;
}
