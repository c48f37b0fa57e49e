#include "gcdump/collect/spool.h"

#include <fcntl.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

/* The room that a stream's spool keeps for what is on its way. */
#define HEADROOM GCD_MB
/* The reader of a heap flushes this much at a time. */
#define TRIAL_ROUND (4 * GCD_MB)
#define LONGEST_TRIAL (400 * EP_MILLISECOND_NS)
#define LARGEST_TRIAL (64 * GCD_MB)

static bool is_stream(const char *path)
{
    struct stat existing;
    return gcd_output_descriptor(path) >= 0 || (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode));
}

gcd_output_place gcd_locate_output(const gcd_collect_options *options)
{
    gcd_output_place place = {0};
    if (!options->output)
        return place;
    if (is_stream(options->output)) {
        /* What has been sent cannot give way to a better attempt. */
        place.streams_trace = options->trace_only && options->retries == 0;
        return place;
    }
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
    if (is_stream(path)) {
        ep_error_set(error, EP_E_ARGUMENT, "the trace can be kept only in a regular file, which %s is not",
                     path);
        return gcd_advise(error, GCD_TRY_TRACE_ONLY, "to stream it, {}");
    }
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
        return gcd_advise(error, GCD_TRY_SPOOL, "take a writable folder with about %s free and {}",
                          gcd_bytes_text(likely_size).text);
    }
    spool->fd = file.fd;
    spool->stream_path = output.streams_trace ? options->output : NULL;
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
    bool within_limit = spool->limit == 0 || spool->stream_path || spool->size + size <= spool->limit;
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
    return gcd_advise(error, GCD_TRY_SPOOL, "take a folder on a disk with more room and {}");
}

static bool trim(gcd_spool *spool, ep_error *error)
{
    spool->size = spool->cleared;
    return ftruncate(spool->fd, (off_t)spool->size) == 0 || ep_fail_errno(error, "cannot end the trace");
}

bool gcd_spool_keep(gcd_spool *spool, ep_error *error)
{
    return !spool->kept.path || (trim(spool, error) && gcd_output_commit(&spool->kept, error));
}

static bool takes_more(int fd)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, 0) > 0;
}

/* A pipe that is ready takes PIPE_BUF without waiting. Its descriptor is not ours to make non-blocking. */
static bool pass_on(gcd_spool *spool, gcd_output_file *to, bool may_wait, ep_error *error)
{
    uint8_t chunk[1 << 16];
    uint64_t start = spool->sent;
    while (spool->sent < spool->released && (may_wait || takes_more(to->fd))) {
        ssize_t count =
            ep_pread_whole(spool->fd, chunk, MIN(sizeof chunk, spool->released - spool->sent), spool->sent);
        if (count <= 0)
            return ep_fail_errno(error, "cannot read the spool");
        size_t done = 0;
        do {
            size_t part = may_wait ? (size_t)count : MIN((size_t)count - done, PIPE_BUF);
            if (!ep_write_whole(to->fd, chunk + done, part))
                return gcd_output_fail(to, error);
            done += part;
        } while (done < (size_t)count && takes_more(to->fd));
        spool->sent += done;
    }
    uint64_t from = start - start % GCD_MB, until = spool->sent - spool->sent % GCD_MB;
    if (spool->stream_path && from < until)
        (void)fallocate(spool->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from,
                        (off_t)(until - from));
    return true;
}

bool gcd_spool_send(gcd_spool *spool, ep_error *error)
{
    return spool->sent >= spool->released ||
           ((spool->stream.path || gcd_output_open(&spool->stream, spool->stream_path, error)) &&
            pass_on(spool, &spool->stream, false, error));
}

/* Half of the file system is left to the process, whose own temporary folder it may be. */
bool gcd_spool_is_backed_up(const gcd_spool *spool)
{
    uint64_t room = MIN(spool->limit ? spool->limit : UINT64_MAX, spool->system.free_bytes / 2);
    return spool->sent < spool->released && spool->size - spool->sent + HEADROOM > room;
}

bool gcd_spool_copy(gcd_spool *spool, const char *path, ep_error *error)
{
    if (!spool->stream.path) {
        spool->sent = 0;
        if (!gcd_output_open(&spool->stream, path, error))
            return false;
    }
    spool->released = spool->cleared;
    bool copied = pass_on(spool, &spool->stream, true, error) && gcd_output_commit(&spool->stream, error);
    gcd_output_abandon(&spool->stream);
    return copied;
}

bool gcd_spool_save(gcd_spool *spool, const char *path)
{
    char source[32];
    (void)snprintf(source, sizeof source, "/proc/self/fd/%d", spool->fd);
    struct stat existing;
    if (!trim(spool, NULL))
        return false;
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
    if (spool->stream.path)
        gcd_output_abandon(&spool->stream);
}

/* A throttled disk lets a first burst through at full speed, so only the later half counts. */
uint64_t gcd_measure_disk_speed(const char *folder, uint64_t planned_bytes)
{
    int fd = gcd_temporary_file(folder);
    uint8_t chunk[1 << 16];
    uint64_t times[LARGEST_TRIAL / TRIAL_ROUND + 1] = {ep_now_ns()};
    size_t rounds = 0, most_rounds = MAX(MIN(planned_bytes / 2, LARGEST_TRIAL) / TRIAL_ROUND, 1);
    for (size_t i = 0; i < sizeof chunk; i++)
        chunk[i] = (uint8_t)(i * i >> 7);
    bool works = fd >= 0;
    while (works && rounds < most_rounds && times[rounds] - times[0] < LONGEST_TRIAL) {
        for (uint64_t size = 0; works && size < TRIAL_ROUND; size += sizeof chunk)
            works = ep_write_whole(fd, chunk, sizeof chunk);
        works = works && fdatasync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0;
        times[++rounds] = ep_now_ns();
    }
    if (fd >= 0)
        close(fd);
    size_t half = rounds / 2;
    return works ? MAX((rounds - half) * TRIAL_ROUND * EP_SECOND_NS / MAX(times[rounds] - times[half], 1), 1)
                 : GCD_USUAL_DISK_SPEED;
}

/* The default name of a dump, as dotnet-gcdump gives it. */

char *gcd_dated_name(const char *folder, uint64_t pid, const char *ending)
{
    time_t now = time(NULL);
    struct tm local = {0};
    char date[32] = "";
    (void)localtime_r(&now, &local);
    (void)strftime(date, sizeof date, "%Y%m%d_%H%M%S", &local);
    bool needs_slash = *folder && folder[strlen(folder) - 1] != '/';
    ep_buffer name = {0};
    ep_buffer_printf(&name, "%s%s%s_%llu%s", folder, needs_slash ? "/" : "", date, (unsigned long long)pid,
                     ending);
    return ep_buffer_take_string(&name);
}
