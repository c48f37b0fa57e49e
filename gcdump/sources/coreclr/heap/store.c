#include "gcdump/sources/coreclr/heap/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

#define FLUSH_SIZE ((uint64_t)4 << 20)

static bool fail_disk(const gcd_store *store, uint64_t size, ep_error *error)
{
    ep_error_set_errno(error, "cannot keep on disk the %s that do not fit in memory",
                       gcd_bytes_text(size).text);
    if (store->folder)
        return gcd_advise(error, GCD_TRY_SPOOL, "find a folder on a disk with that much room, and {}");
    ep_error_advise(error, "find a folder on a disk with that much room, and set TMPDIR to it");
    return false;
}

static bool map_plain_file(gcd_block *block, int fd, uint64_t used)
{
    errno = used == block->size ? posix_fallocate(fd, 0, (off_t)used) : 0;
    if (errno || ftruncate(fd, (off_t)block->size) != 0)
        return false;
    void *bytes = mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    block->bytes = bytes == MAP_FAILED ? NULL : bytes;
    return block->bytes != NULL;
}

static bool map_vault(gcd_store *store, gcd_block *block, int fd, uint64_t cache_size)
{
    cache_size = cache_size < store->free_bytes ? cache_size : store->free_bytes;
    block->vault = gcd_vault_open(fd, block->size, cache_size);
    if (!block->vault)
        return false;
    block->bytes = (uint8_t *)gcd_vault_bytes(block->vault);
    store->holds_heap_apart = true;
    block->charge = cache_size;
    store->free_bytes -= cache_size;
    return true;
}

/* With a `cache_size` the file is a vault. */
static bool map_file(gcd_store *store, gcd_block *block, uint64_t used, const uint64_t *cache_size,
                     ep_error *error)
{
    gcd_temporary file = store->folder ? gcd_temporary_in(store->folder) : gcd_temporary_anywhere(NULL, used);
    if (file.fd < 0)
        return fail_disk(store, used, error);
    errno = ENOSPC;
    if (file.system.in_memory || used > file.system.free_bytes ||
        !(cache_size ? map_vault(store, block, file.fd, *cache_size)
                     : map_plain_file(block, file.fd, used))) {
        fail_disk(store, used, error);
        close(file.fd);
        return false;
    }
    block->fd = file.fd;
    return true;
}

static bool map_memory(gcd_store *store, gcd_block *block, uint64_t used)
{
    void *bytes =
        mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, block->size, used == block->size ? MADV_HUGEPAGE : MADV_NOHUGEPAGE);
    block->bytes = bytes;
    block->charge = used;
    store->free_bytes -= used;
    return true;
}

static gcd_block *take(gcd_store *store, size_t size, uint64_t used, const uint64_t *cache_size,
                       ep_error *error)
{
    gcd_block *block = store->blocks;
    while (block->bytes && block < store->blocks + GCD_STORE_BLOCKS - 1)
        block++;
    if (block->bytes) {
        ep_error_set(error, EP_E_LIMIT, "too many arrays are in use");
        return NULL;
    }
    *block = (gcd_block){.size = size ? size : 1, .fd = -1};
    bool ok = used <= store->free_bytes ? map_memory(store, block, used) || ep_fail_memory(error, "the heap")
                                        : map_file(store, block, used, cache_size, error);
    if (ok)
        madvise(block->bytes, block->size, MADV_DONTFORK);
    return ok ? block : NULL;
}

gcd_block *gcd_store_take(gcd_store *store, size_t size, uint64_t used, ep_error *error)
{
    return take(store, size, used, NULL, error);
}

gcd_block *gcd_store_take_secret(gcd_store *store, size_t size, uint64_t used, uint64_t cache_size,
                                 ep_error *error)
{
    return take(store, size, used, &cache_size, error);
}

void gcd_store_release(gcd_store *store, gcd_block *block)
{
    if (!block || !block->bytes)
        return;
    if (block->vault)
        gcd_vault_close(block->vault);
    else
        munmap(block->bytes, block->size);
    if (block->fd >= 0)
        close(block->fd);
    if (block->owner)
        memset(block->owner, 0, sizeof(void *));
    store->free_bytes += block->charge;
    *block = (gcd_block){0};
}

bool gcd_store_adopt(gcd_store *store, void *array, size_t size, ep_error *error)
{
    void *allocated;
    memcpy(&allocated, array, sizeof allocated);
    if (!allocated || size <= store->free_bytes) {
        store->free_bytes -= allocated ? size : 0;
        return true;
    }
    gcd_block *block = gcd_store_take(store, size, size, error);
    if (!block)
        return false;
    free(allocated);
    memcpy(array, &block->bytes, sizeof allocated);
    block->owner = array;
    return true;
}

void gcd_store_close(gcd_store *store)
{
    for (size_t i = 0; i < GCD_STORE_BLOCKS; i++)
        gcd_store_release(store, &store->blocks[i]);
}

/* sync_file_range would be quicker, but does nothing on overlayfs, which a container's /tmp usually is. */
void gcd_store_flush(const gcd_store *store)
{
    for (size_t i = 0; i < GCD_STORE_BLOCKS; i++)
        if (store->blocks[i].bytes && store->blocks[i].fd >= 0 && !store->blocks[i].vault)
            fdatasync(store->blocks[i].fd);
}

bool gcd_store_write(const gcd_store *store, const gcd_block *block, uint64_t offset, void *bytes,
                     size_t size, ep_error *error)
{
    bool flushes = offset / FLUSH_SIZE != (offset + size) / FLUSH_SIZE;
    return (gcd_vault_write(block->vault, offset, bytes, size) && (!flushes || fdatasync(block->fd) == 0)) ||
           fail_disk(store, block->size, error);
}

bool gcd_store_check(const gcd_store *store, ep_error *error)
{
    for (const gcd_block *block = store->blocks; block < store->blocks + GCD_STORE_BLOCKS; block++)
        if (block->vault && (errno = gcd_vault_failure(block->vault)))
            return ep_fail_errno(error, "cannot read back the part of the heap that was kept on disk");
    return true;
}
