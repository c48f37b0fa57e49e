#include "gcdump/collect/spool.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

static bool is_stream(const char *path)
{
    struct stat existing;
    return gcd_output_descriptor(path) >= 0 || (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode));
}

gcd_output_place gcd_locate_output(const gcd_collect_options *options)
{
    gcd_output_place place = {0};
    if (!options->output || is_stream(options->output))
        return place;
    place.folder = gcd_folder_of(gcd_follow_links(options->output).text);
    int folder = open(place.folder.text, O_PATH | O_CLOEXEC);
    if (folder < 0)
        return place;
    place.is_file = true;
    place.is_trace = options->trace_only;
    place.system = gcd_file_system_of(folder);
    close(folder);
    return place;
}

static bool open_kept(gcd_spool *spool, const char *path, ep_error *error)
{
    if (is_stream(path))
        return ep_fail(error, EP_E_ARGUMENT,
                       "the trace can be kept only in a regular file, which %s is not; to stream "
                       "it, " GCD_REMEDY_TRACE_ONLY,
                       path);
    if (!gcd_output_open(&spool->kept, path, NULL))
        return ep_fail_errno(error, "cannot keep the trace as %s", path);
    spool->fd = fcntl(spool->kept.fd, F_DUPFD_CLOEXEC, 0);
    if (spool->fd < 0) {
        ep_error_set_errno(error, "cannot keep the trace as %s", path);
        gcd_output_abandon(&spool->kept);
        return false;
    }
    spool->system = gcd_file_system_of(spool->fd);
    (void)snprintf(spool->folder, sizeof spool->folder, "%.*s", PATH_MAX - 1, gcd_folder_of(path).text);
    return true;
}

bool gcd_spool_open(gcd_spool *spool, const gcd_collect_options *options, uint64_t likely_size,
                    ep_error *error)
{
    *spool = (gcd_spool){.fd = -1};
    if (options->kept_trace)
        return open_kept(spool, options->kept_trace, error);
    gcd_output_place output = gcd_locate_output(options);
    gcd_temporary file =
        options->spool_folder
            ? gcd_temporary_in(options->spool_folder)
            : gcd_temporary_anywhere(output.is_file ? output.folder.text : NULL, likely_size);
    if (file.fd < 0) {
        ep_error_set_errno(error, "cannot spool in %s", options->spool_folder ? file.folder : "any folder");
        ep_error_advise(error, "take a writable folder with about %s free and " GCD_REMEDY_SPOOL,
                        gcd_bytes_text(likely_size).text);
        return false;
    }
    spool->fd = file.fd;
    spool->system = file.system;
    memcpy(spool->folder, file.folder, sizeof spool->folder);
    return true;
}

const char *gcd_spool_place(const gcd_spool *spool)
{
    return *spool->folder ? spool->folder : "memory";
}

bool gcd_spool_append(gcd_spool *spool, const void *bytes, size_t size, ep_error *error)
{
    bool within_limit = spool->limit == 0 || spool->size + size <= spool->limit;
    if (within_limit && ep_write_whole(spool->fd, bytes, size)) {
        spool->size += size;
        return true;
    }
    if (within_limit)
        ep_error_set_errno(error, "cannot spool more than %s in %s", gcd_bytes_text(spool->size).text,
                           gcd_spool_place(spool));
    else
        ep_error_set(error, EP_E_LIMIT, "the spool is in memory, and more than %s of that cannot be spared",
                     gcd_bytes_text(spool->limit).text);
    ep_error_advise(error, "take a folder on a disk with more room and " GCD_REMEDY_SPOOL);
    return false;
}

bool gcd_spool_keep(gcd_spool *spool, ep_error *error)
{
    return !spool->kept.path || gcd_output_commit(&spool->kept, error);
}

bool gcd_spool_copy(const gcd_spool *spool, const char *path, ep_error *error)
{
    gcd_output_file copy;
    if (!gcd_output_open(&copy, path, error))
        return false;
    uint8_t chunk[1 << 16];
    for (uint64_t offset = 0; offset < spool->size; offset += sizeof chunk) {
        ssize_t count = ep_pread_whole(spool->fd, chunk, sizeof chunk, offset);
        if (count < 0 || !ep_write_whole(copy.fd, chunk, (size_t)count)) {
            ep_error_set_errno(error, "cannot copy the trace to %s", path);
            gcd_output_abandon(&copy);
            return false;
        }
    }
    return gcd_output_commit(&copy, error);
}

bool gcd_spool_save(const gcd_spool *spool, const char *path)
{
    char source[32];
    (void)snprintf(source, sizeof source, "/proc/self/fd/%d", spool->fd);
    struct stat existing;
    return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0 ||
           (lstat(path, &existing) != 0 && gcd_spool_copy(spool, path, NULL));
}

void gcd_spool_close(gcd_spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    if (spool->kept.path)
        gcd_output_abandon(&spool->kept);
}
