#include "gcdump/sources/coreclr/heap/store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/large_array.h"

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

static bool map_file(gcd_store *store, gcd_block *block, uint64_t used, ep_error *error)
{
    gcd_temporary file = store->folder ? gcd_temporary_in(store->folder) : gcd_temporary_anywhere(NULL, used);
    if (file.fd < 0)
        return fail_disk(store, used, error);
    errno = ENOSPC;
    if (file.system.in_memory || used > file.system.free_bytes || !map_plain_file(block, file.fd, used)) {
        fail_disk(store, used, error);
        close(file.fd);
        return false;
    }
    block->fd = file.fd;
    return true;
}

static bool map_memory(gcd_store *store, gcd_block *block, uint64_t used, int pages)
{
    void *bytes =
        mmap(NULL, block->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (bytes == MAP_FAILED)
        return false;
    madvise(bytes, block->size, pages);
    block->bytes = bytes;
    block->charge = used;
    store->free_bytes -= used;
    return true;
}

static gcd_block *take(gcd_store *store, size_t size, uint64_t used, int pages, ep_error *error)
{
    gcd_block *block = store->blocks;
    while (block->bytes && block < store->blocks + GCD_STORE_BLOCKS - 1)
        block++;
    if (block->bytes) {
        ep_error_set(error, EP_E_LIMIT, "too many arrays are in use");
        return NULL;
    }
    *block = (gcd_block){.size = size ? size : 1, .fd = -1};
    bool ok = used <= store->free_bytes
                  ? map_memory(store, block, used, pages) || ep_fail_memory(error, "the heap")
                  : map_file(store, block, used, error);
    if (ok)
        madvise(block->bytes, block->size, MADV_DONTFORK);
    return ok ? block : NULL;
}

uint64_t gcd_store_set_aside(gcd_store *store, uint64_t wanted)
{
    uint64_t bytes = wanted < store->free_bytes ? wanted : store->free_bytes;
    store->free_bytes -= bytes;
    return bytes;
}

gcd_block *gcd_store_take(gcd_store *store, size_t size, ep_error *error)
{
    return take(store, size, size, MADV_HUGEPAGE, error);
}

gcd_block *gcd_store_take_sparse(gcd_store *store, size_t size, uint64_t used, ep_error *error)
{
    return take(store, size, used, MADV_NOHUGEPAGE, error);
}

gcd_vault *gcd_store_open_vault(const gcd_store *store, uint64_t size, ep_error *error)
{
    if (store->folder)
        return gcd_vault_open(store->free_bytes, store->folder, error);
    gcd_temporary trial = gcd_temporary_anywhere(NULL, size / GCD_USUAL_PACKING);
    if (trial.fd >= 0)
        close(trial.fd);
    return gcd_vault_open(store->free_bytes, *trial.folder ? trial.folder : NULL, error);
}

/* Every pass reads all blocks, so keeping them off the disk gains more than a larger cache does. */
const uint8_t *gcd_store_view_vault(gcd_store *store, gcd_vault *vault, uint64_t size, uint64_t room,
                                    ep_error *error)
{
    if (!gcd_vault_shrink(vault, room - room / 4, error))
        return NULL;
    uint64_t cache_size = MIN(ep_minus(room, gcd_vault_memory(vault)) / 2, size);
    gcd_store_set_aside(store, gcd_vault_memory(vault) + cache_size);
    store->vault = vault;
    return gcd_vault_view(vault, size, cache_size, error);
}

void gcd_store_release(gcd_store *store, gcd_block *block)
{
    if (!block || !block->bytes)
        return;
    munmap(block->bytes, block->size);
    if (block->fd >= 0)
        close(block->fd);
    store->free_bytes += block->charge;
    *block = (gcd_block){0};
}

void gcd_store_close(gcd_store *store)
{
    for (size_t i = 0; i < GCD_STORE_BLOCKS; i++)
        gcd_store_release(store, &store->blocks[i]);
}

/* Whole huge pages only, since to split one costs more than it gains. */
void gcd_store_discard(const gcd_store *store, const uint8_t *bytes, size_t size)
{
    if (!store->vault && !store->core_vault)
        gcd_advise_whole_huge_pages(bytes, size, MADV_DONTNEED);
}

/* sync_file_range would be quicker, but does nothing on overlayfs, which a container's /tmp usually is. */
void gcd_store_flush(const gcd_store *store)
{
    for (size_t i = 0; i < GCD_STORE_BLOCKS; i++)
        if (store->blocks[i].bytes && store->blocks[i].fd >= 0)
            fdatasync(store->blocks[i].fd);
}

bool gcd_store_check(const gcd_store *store, ep_error *error)
{
    return gcd_vault_check(store->core_vault, error) && gcd_vault_check(store->vault, error);
}
