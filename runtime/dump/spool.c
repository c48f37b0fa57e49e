#include "runtime/dump/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"

#define MEASURING_STEP (UINT64_C(1) << 20)
#define FOLDER_ADVICE "set GCDUMP_SPOOL_DIR in the target's environment to a writable folder with room"

static int create_unlinked(const char *folder)
{
    int fd = open(folder, O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
    if (fd >= 0 || (errno != EOPNOTSUPP && errno != EISDIR))
        return fd;
    /* This file system has no nameless files. */
    char path[PATH_MAX + 32];
    (void)snprintf(path, sizeof path, "%s/gcdump-spool-XXXXXX", folder);
    fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return fd;
}

bool gcrt_is_in_memory(const struct statfs *file_system)
{
    const uint32_t tmpfs = 0x01021994U, ramfs = 0x858458F6U; /* musl has no <linux/magic.h>. */
    return (uint32_t)file_system->f_type == tmpfs || (uint32_t)file_system->f_type == ramfs;
}

gcrt_spool gcrt_spool_over(int fd, uint8_t *buffer, const gcrt_memory_limits *limits)
{
    struct rlimit limit;
    struct statfs file_system;
    bool in_memory = fstatfs(fd, &file_system) == 0 && gcrt_is_in_memory(&file_system);
    return (gcrt_spool){.fd = fd,
                        .size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX,
                        .memory_limits = in_memory ? limits : NULL,
                        .buffer = buffer};
}

bool gcrt_spool_open(gcrt_spool *spool, const char *folder, uint8_t *buffer, const gcrt_memory_limits *limits,
                     ep_error *error)
{
    int fd = ep_descriptor_open(create_unlinked(folder));
    *spool = fd >= 0 ? gcrt_spool_over(fd, buffer, limits) : GCRT_CLOSED_SPOOL;
    if (fd >= 0)
        return true;
    ep_error_set_errno(error, "cannot create the dump's spool in %s", folder);
    ep_error_advise(error, "%s",
                    errno == EMFILE ? "raise the target's limit on open files (ulimit -n)" : FOLDER_ADVICE);
    return false;
}

/* Whether the buffer takes the file into another step of its growth. */
static bool is_time_to_measure(const gcrt_spool *spool)
{
    return (spool->size + spool->used) / MEASURING_STEP != spool->size / MEASURING_STEP;
}

void gcrt_spool_flush(gcrt_spool *spool)
{
    if (!spool->failure && spool->memory_limits && is_time_to_measure(spool) &&
        gcrt_memory_room(spool->memory_limits) < MEASURING_STEP) {
        spool->memory_ran_short = true;
        spool->failure = ENOMEM;
    }
    if (!spool->failure && spool->size + spool->used > spool->size_limit)
        spool->failure = EFBIG;
    if (!spool->failure && !ep_pwrite_whole(spool->fd, spool->buffer, spool->used, spool->size))
        spool->failure = errno;
    spool->size += spool->used;
    spool->used = 0;
}

void gcrt_spool_restart(gcrt_spool *spool)
{
    spool->size = spool->used = 0;
}

void gcrt_spool_put_bytes(gcrt_spool *spool, const void *bytes, size_t size)
{
    if (size > GCRT_SPOOL_BUFFER_SIZE - spool->used)
        gcrt_spool_flush(spool);
    memcpy(spool->buffer + spool->used, bytes, size);
    spool->used += size;
}

bool gcrt_spool_seal(gcrt_spool *spool, const char *folder, ep_error *error)
{
    gcrt_spool_flush(spool);
    spool->buffer = NULL;
    if (!spool->failure)
        return true;
    if (spool->memory_ran_short)
        return ep_fail(
            error, EP_E_LIMIT,
            "the dump's spool would fill the process's memory limit, because %s is held in memory; "
            "set GCDUMP_SPOOL_DIR in the target's environment to a folder on a disk",
            folder);
    errno = spool->failure;
    ep_error_set_errno(error, "cannot write the dump's spool in %s", folder);
    ep_error_advise(error, "%s",
                    spool->failure == EFBIG ? "raise the target's file size limit (ulimit -f)"
                                            : FOLDER_ADVICE);
    return false;
}

void gcrt_spool_close(gcrt_spool *spool)
{
    /* Freeing a large file's pages takes long, and should not happen under the descriptors' lock. */
    if (spool->fd >= 0)
        (void)!ftruncate(spool->fd, 0);
    ep_descriptor_close(&spool->fd);
}

bool gcrt_spool_reader_check(const gcrt_spool_reader *reader, ep_error *error)
{
    errno = reader->failure;
    return !reader->failure || ep_fail_errno(error, "cannot read the dump's spool back");
}

static bool fail_reading(gcrt_spool_reader *reader, int cause)
{
    reader->failure = cause;
    reader->position = reader->size = 0;
    return false;
}

bool gcrt_spool_refill(gcrt_spool_reader *reader)
{
    if (reader->failure)
        return false;
    if (reader->position > reader->size)
        return fail_reading(reader, EIO);
    size_t kept = reader->size - reader->position;
    uint64_t unread = reader->spool->size - reader->offset;
    size_t wanted = unread < GCRT_SPOOL_BUFFER_SIZE - kept ? (size_t)unread : GCRT_SPOOL_BUFFER_SIZE - kept;
    memmove(reader->buffer, reader->buffer + reader->position, kept);
    ssize_t count = ep_pread_whole(reader->spool->fd, reader->buffer + kept, wanted, reader->offset);
    if (count != (ssize_t)wanted)
        return fail_reading(reader, count < 0 ? errno : EIO);
    reader->offset += wanted;
    reader->position = 0;
    reader->size = kept + wanted;
    return reader->size > 0;
}

const uint8_t *gcrt_spool_next_bytes(gcrt_spool_reader *reader, size_t size)
{
    if (reader->position + size > reader->size && !(gcrt_spool_refill(reader) && size <= reader->size)) {
        fail_reading(reader, reader->failure ? reader->failure : EIO);
        return NULL;
    }
    reader->position += size;
    return reader->buffer + reader->position - size;
}
