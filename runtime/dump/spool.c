#include "runtime/dump/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"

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

bool gcrt_spool_open(gcrt_spool *spool, const char *folder, ep_error *error)
{
    struct rlimit limit;
    *spool = GCRT_CLOSED_SPOOL;
    spool->size_limit = getrlimit(RLIMIT_FSIZE, &limit) == 0 ? limit.rlim_cur : UINT64_MAX;
    spool->buffer = malloc(GCRT_SPOOL_BUFFER_SIZE);
    if (!spool->buffer)
        return ep_fail_memory(error, "the dump's buffers");
    spool->fd = ep_descriptor_open(create_unlinked(folder));
    if (spool->fd >= 0)
        return true;
    ep_error_set_errno(error, "cannot create the dump's spool in %s", folder);
    ep_error_advise(error, "%s",
                    errno == EMFILE ? "raise the target's limit on open files (ulimit -n)" : FOLDER_ADVICE);
    return false;
}

void gcrt_spool_flush(gcrt_spool *spool)
{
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
    free(spool->buffer);
    spool->buffer = NULL;
    if (!spool->failure)
        return true;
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
    free(spool->buffer);
    spool->buffer = NULL;
}

gcrt_spool_reader gcrt_spool_read(const gcrt_spool *spool)
{
    /* Numbers are loaded eight bytes at a time, so the last record reaches past the data. */
    uint8_t *buffer = calloc(1, GCRT_SPOOL_BUFFER_SIZE + GCRT_SPOOL_MAX_RECORD);
    return (gcrt_spool_reader){.spool = spool, .buffer = buffer, .failure = buffer ? 0 : ENOMEM};
}

bool gcrt_spool_reader_close(gcrt_spool_reader *reader, ep_error *error)
{
    free(reader->buffer);
    reader->buffer = NULL;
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
