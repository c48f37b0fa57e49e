#include "gcdump/collect/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/base/units.h"

static bool is_memory(const struct statfs *system)
{
    return system->f_type == TMPFS_MAGIC || system->f_type == RAMFS_MAGIC;
}

static void measure(gcd_spool *spool, const char *folder)
{
    (void)snprintf(spool->folder, sizeof spool->folder, "%s", folder);
    struct statfs system = {0};
    (void)fstatfs(spool->fd, &system);
    spool->in_memory = is_memory(&system);
    spool->free_bytes = system.f_blocks ? system.f_bavail * (uint64_t)system.f_frsize : UINT64_MAX;
}

static bool open_in(gcd_spool *spool, const char *folder)
{
    *spool = (gcd_spool){.fd = gcd_temporary_file(folder)};
    if (spool->fd >= 0)
        measure(spool, folder);
    return spool->fd >= 0;
}

static bool open_kept(gcd_spool *spool, const char *path, ep_error *error)
{
    struct stat existing;
    if (strcmp(path, "-") == 0 || (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode)))
        return ep_fail(error, EP_E_ARGUMENT,
                       "the trace can be kept only in a regular file, which %s is not; to stream it, use "
                       "--trace-only with -o",
                       path);
    if (!gcd_output_open(&spool->kept, path, NULL))
        return ep_fail_errno(error, "cannot keep the trace as %s", path);
    spool->fd = fcntl(spool->kept.fd, F_DUPFD_CLOEXEC, 0);
    if (spool->fd < 0) {
        ep_error_set_errno(error, "cannot keep the trace as %s", path);
        gcd_output_abandon(&spool->kept);
        return false;
    }
    measure(spool, gcd_folder_of(path).text);
    return true;
}

static bool open_in_memory(gcd_spool *spool, ep_error *error)
{
    *spool = (gcd_spool){.fd = memfd_create("gcdump-spool", MFD_CLOEXEC), .in_memory = true};
    struct sysinfo machine;
    if (spool->fd < 0 || sysinfo(&machine) != 0) {
        ep_error_set_errno(error, "there is nowhere to spool the trace");
        ep_error_advise(error, "mount a writable folder and name it with --spool-dir");
        gcd_spool_close(spool);
        return false;
    }
    spool->free_bytes = (uint64_t)machine.totalram * machine.mem_unit / 2; /* As for a new tmpfs. */
    return true;
}

/* Having room counts for most, then sparing memory. */
static int merit(const gcd_spool *spool, uint64_t likely_size)
{
    return (spool->free_bytes >= likely_size ? 2 : 0) + (spool->in_memory ? 0 : 1);
}

static bool open_anywhere(gcd_spool *spool, const char *output_folder, uint64_t likely_size, ep_error *error)
{
    enum {
        BEST_MERIT = 3
    };
    const char *folders[] = {getenv("TMPDIR"), "/tmp", output_folder, "/var/tmp", ".", "/dev/shm"};
    for (size_t i = 0; i < EP_COUNT_OF(folders); i++) {
        gcd_spool other;
        if (!folders[i] || !*folders[i] || !open_in(&other, folders[i]))
            continue;
        if (spool->fd >= 0 && merit(&other, likely_size) <= merit(spool, likely_size)) {
            gcd_spool_close(&other);
            continue;
        }
        gcd_spool_close(spool);
        *spool = other;
        if (merit(spool, likely_size) == BEST_MERIT)
            break;
    }
    return spool->fd >= 0 || open_in_memory(spool, error);
}

static bool open_as_asked(gcd_spool *spool, const gcd_collect_options *options, const char *output_folder,
                          uint64_t likely_size, ep_error *error)
{
    if (options->kept_trace)
        return open_kept(spool, options->kept_trace, error);
    if (!options->spool_folder)
        return open_anywhere(spool, output_folder, likely_size, error);
    if (open_in(spool, options->spool_folder))
        return true;
    ep_error_set_errno(error, "cannot spool in %s", options->spool_folder);
    ep_error_advise(error, "give --spool-dir a writable folder with about %s free",
                    gcd_bytes_text(likely_size).text);
    return false;
}

bool gcd_spool_open(gcd_spool *spool, const gcd_collect_options *options, uint64_t likely_size,
                    ep_error *error)
{
    *spool = (gcd_spool){.fd = -1};
    bool to_file = options->output && strcmp(options->output, "-") != 0;
    gcd_path_text folder = gcd_folder_of(to_file ? options->output : "");
    const char *output_folder = to_file ? folder.text : NULL;
    if (!open_as_asked(spool, options, output_folder, likely_size, error))
        return false;
    struct stat ours;
    struct stat theirs;
    spool->beside_output = to_file && fstat(spool->fd, &ours) == 0 && stat(output_folder, &theirs) == 0 &&
                           ours.st_dev == theirs.st_dev;
    struct statfs system;
    spool->output_in_memory = to_file && statfs(output_folder, &system) == 0 && is_memory(&system);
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
    ep_error_advise(error, "name a folder on a disk with more room with --spool-dir");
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

void gcd_spool_close(gcd_spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    spool->fd = -1;
    if (spool->kept.path)
        gcd_output_abandon(&spool->kept);
}
