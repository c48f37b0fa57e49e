#include "runtime/code/perf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"

bool gcrt_perf_file_create(gcrt_perf_file *file, const char *folder, const char *prefix,
                           const char *extension, ep_error *error)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s-%d.%s", folder, prefix, (int)getpid(), extension);
    if (length < 0 || (size_t)length >= sizeof path)
        return ep_fail(error, EP_E_ARGUMENT, "the name of the folder for perf's files is too long");
    /* The name is predictable, so a link that someone has put there must not be written through. */
    unlink(path);
    int fd = ep_move_above_standard_streams(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0)
        return ep_fail_errno(error, "cannot create %s", path);
    *file = (gcrt_perf_file){.open = true, .fd = fd};
    return true;
}

static bool is_within_size_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

bool gcrt_perf_file_append(gcrt_perf_file *file, const void *head, size_t head_size, const void *tail,
                           size_t tail_size)
{
    uint64_t end = file->size + head_size + tail_size;
    if (!is_within_size_limit(end))
        return false;
    if (ep_pwrite_whole(file->fd, head, head_size, file->size) &&
        ep_pwrite_whole(file->fd, tail, tail_size, file->size + head_size)) {
        file->size = end;
        return true;
    }
    int cause = errno;
    if (ftruncate(file->fd, (off_t)file->size) == 0)
        errno = cause;
    return false;
}

void gcrt_perf_file_close(gcrt_perf_file *file)
{
    if (file->open)
        close(file->fd);
    *file = (gcrt_perf_file){0};
}
