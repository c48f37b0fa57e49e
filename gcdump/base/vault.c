/* Each block is packed by itself, so that any can be unpacked when it is read. Packed blocks fill slabs, and
 * a slab is either in memory or on the disk. The cipher is AES in counter mode, with the file's offset as the
 * counter.
 *
 * The view starts inaccessible. Reading it raises SIGSEGV, whose handler unpacks that unit into fresh memory
 * and moves it into place in one step, so that no other thread sees it half filled. The oldest unit makes
 * way. userfaultfd would do this without a signal, but containers forbid it. */
#include "gcdump/base/vault.h"

#include <errno.h>
#include <fcntl.h>
#include <nettle/aes.h>
#include <nettle/ctr.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <zstd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/base/files.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

#define BLOCK_WORDS (GCD_VAULT_BLOCK / 8)
#define SLAB_SIZE ((size_t)1 << 20)
#define MOST_UNITS 8192U /* Each may cost the kernel two mappings, of which a process has 65,530. */
#define MOST_VAULTS 8U
#define PACKING_LEVEL 1
#define FLUSH_EVERY 2U /* Slabs. */

typedef struct block {
    uint64_t address;
    uint32_t slab;
    uint16_t start; /* In its slab, in units of the cipher's blocks. */
    uint16_t size;  /* 0 for zeros, and GCD_VAULT_BLOCK if it would not pack. */
} block;

/* One thread at a time has it. */
typedef struct codec {
    atomic_bool is_taken;
    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    uint8_t packed[GCD_VAULT_BLOCK];
} codec;

/* When a unit was last loaded, and last looked at through a window: 1 plus the count of such, or 0. */
typedef struct history {
    _Atomic uint32_t loaded, looked_at;
} history;

struct gcd_vault {
    uint64_t memory_bytes;
    char *folder;
    codec codecs[GCD_MAX_THREADS];

    pthread_mutex_t lock; /* For the puts. */
    block *blocks;
    uint8_t **slabs; /* The first `disk_count` are NULL, and lie in the file in their order. */
    size_t block_count, block_capacity, slab_count, slab_capacity, disk_count;
    size_t slab_used; /* Of the last. */
    int fd;
    struct aes128_ctx cipher;

    uint8_t *view;
    size_t size, unit; /* The size is a multiple of the unit. */
    atomic_int failure;
    size_t slot_count;
    _Atomic uint32_t loads, looks;
    history *histories;
    _Atomic(uint8_t *) slots[MOST_UNITS]; /* The units in the cache. */
};

static _Atomic(gcd_vault *) vaults[MOST_VAULTS];
static struct sigaction earlier_action;

static void *map(size_t size, int protection, int flags)
{
    return mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

gcd_vault *gcd_vault_open(uint64_t memory_bytes, const char *folder, ep_error *error)
{
    gcd_vault *vault = calloc(1, sizeof *vault);
    if (!vault || (folder && !(vault->folder = strdup(folder)))) {
        free(vault);
        (void)ep_fail_memory(error, "the process's memory");
        return NULL;
    }
    vault->memory_bytes = memory_bytes;
    vault->fd = -1;
    pthread_mutex_init(&vault->lock, NULL);
    return vault;
}

void gcd_vault_close(gcd_vault *vault)
{
    if (!vault)
        return;
    for (size_t i = 0; i < MOST_VAULTS; i++)
        if (vaults[i] == vault)
            vaults[i] = NULL;
    if (vault->view)
        munmap(vault->view, vault->size);
    for (size_t i = vault->disk_count; i < vault->slab_count; i++)
        munmap(vault->slabs[i], SLAB_SIZE);
    for (size_t i = 0; i < GCD_MAX_THREADS; i++) {
        ZSTD_freeCCtx(vault->codecs[i].packer);
        ZSTD_freeDCtx(vault->codecs[i].unpacker);
    }
    if (vault->fd >= 0)
        close(vault->fd);
    pthread_mutex_destroy(&vault->lock);
    free(vault->histories);
    free(vault->slabs);
    free(vault->blocks);
    free(vault->folder);
    free(vault);
}

uint64_t gcd_vault_memory(const gcd_vault *vault)
{
    return (vault->slab_count - vault->disk_count) * SLAB_SIZE + vault->block_capacity * sizeof(block);
}

/* Packing and the cipher. */

static codec *take_codec(gcd_vault *vault)
{
    for (;; sched_yield())
        for (codec *each = vault->codecs; each < vault->codecs + GCD_MAX_THREADS; each++)
            if (!atomic_exchange(&each->is_taken, true))
                return each;
}

/* Objects that were made alike point as far ahead or back as each other. So a word that points near its own
 * address is kept as that distance, which repeats. Only its low half changes, so a `sign` of 1 undoes -1. */
static void shift_pointers(uint64_t *words, uint64_t address, uint32_t sign)
{
    uint32_t shift = (uint32_t)address * sign, high = (uint32_t)(address >> 32);
    if (high == 0) /* Small numbers would pass for pointers. */
        return;
    /* Two words at a time, as their four halves. */
    typedef uint32_t halves __attribute__((vector_size(16)));
    halves shifts = {shift, 0, shift + 8 * sign, 0}, step = {16 * sign, 0, 16 * sign, 0};
    for (size_t i = 0; i < BLOCK_WORDS; i += 2, shifts += step) {
        halves both;
        memcpy(&both, &words[i], sizeof both);
        both += shifts & (halves)((halves){both[1], both[1], both[3], both[3]} == high);
        memcpy(&words[i], &both, sizeof both);
    }
}

static void encrypt_blocks(const void *cipher, size_t size, uint8_t *to, const uint8_t *from)
{
    aes128_encrypt(cipher, size, to, from);
}

static void apply_cipher(const gcd_vault *vault, uint64_t offset, uint8_t *bytes, size_t size)
{
    uint64_t counter[2] = {0, __builtin_bswap64(offset / AES_BLOCK_SIZE)};
    ctr_crypt(&vault->cipher, encrypt_blocks, AES_BLOCK_SIZE, (uint8_t *)counter, size, bytes, bytes);
}

/* The disk. */

static bool fail_disk(const gcd_vault *vault, ep_error *error)
{
    ep_error_set_errno(error, "cannot keep on disk, in %s, what does not fit in memory", vault->folder);
    return gcd_advise(error, GCD_TRY_SPOOL, "take a folder on a disk with more room and {}");
}

static bool open_disk(gcd_vault *vault, ep_error *error)
{
    uint8_t key[AES128_KEY_SIZE];
    if (vault->fd >= 0)
        return true;
    int fd = vault->folder && getentropy(key, sizeof key) == 0 ? gcd_temporary_file(vault->folder) : -1;
    if (vault->folder && fd < 0)
        return fail_disk(vault, error);
    if (fd >= 0 && !gcd_file_system_of(fd).in_memory) {
        aes128_set_encrypt_key(&vault->cipher, key);
        vault->fd = fd;
        return true;
    }
    if (fd >= 0)
        close(fd);
    ep_error_set(error, EP_E_LIMIT,
                 "even packed, the process's memory takes more than the %s that can be spared",
                 gcd_bytes_text(vault->memory_bytes).text);
    return gcd_advise(error, GCD_TRY_SPOOL, "take a folder on a disk and {}");
}

/* A slab on its way to the disk. */
typedef struct leaving {
    uint8_t *bytes; /* Or NULL. */
    size_t index;
} leaving;

static leaving take_oldest_slab(gcd_vault *vault)
{
    leaving slab = {vault->slabs[vault->disk_count], vault->disk_count};
    vault->slabs[vault->disk_count++] = NULL;
    return slab;
}

/* Until they are on the disk, the file's pages count against our limit. */
static bool write_slab(const gcd_vault *vault, leaving slab, ep_error *error)
{
    apply_cipher(vault, slab.index * SLAB_SIZE, slab.bytes, SLAB_SIZE);
    bool ok = (ep_pwrite_whole(vault->fd, slab.bytes, SLAB_SIZE, slab.index * SLAB_SIZE) &&
               ((slab.index + 1) % FLUSH_EVERY || fdatasync(vault->fd) == 0)) ||
              fail_disk(vault, error);
    munmap(slab.bytes, SLAB_SIZE);
    (void)posix_fadvise(vault->fd, 0, 0, POSIX_FADV_DONTNEED);
    return ok;
}

bool gcd_vault_shrink(gcd_vault *vault, uint64_t memory_bytes, ep_error *error)
{
    ep_error no_disk;
    while (vault->disk_count < vault->slab_count && gcd_vault_memory(vault) > memory_bytes &&
           open_disk(vault, &no_disk))
        if (!write_slab(vault, take_oldest_slab(vault), error))
            return false;
    return true;
}

/* Putting. */

static bool add_slab(gcd_vault *vault, leaving *evicted, ep_error *error)
{
    if (vault->slab_count > vault->disk_count && gcd_vault_memory(vault) + SLAB_SIZE > vault->memory_bytes) {
        if (!open_disk(vault, error))
            return false;
        *evicted = take_oldest_slab(vault);
    }
    void *slab = ep_array_reserve(&vault->slabs, &vault->slab_capacity, vault->slab_count + 1, sizeof slab)
                     ? map(SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_POPULATE)
                     : MAP_FAILED;
    if (slab == MAP_FAILED) {
        vault->slab_used = SLAB_SIZE;
        return ep_fail_memory(error, "the process's memory");
    }
    vault->slabs[vault->slab_count++] = slab;
    vault->slab_used = 0;
    return true;
}

static bool add_block(gcd_vault *vault, size_t index, block kept, const void *bytes, leaving *evicted,
                      ep_error *error)
{
    if (!ep_array_reserve(&vault->blocks, &vault->block_capacity, index + 1, sizeof kept))
        return ep_fail_memory(error, "the process's memory");
    for (; vault->block_count <= index; vault->block_count++)
        vault->blocks[vault->block_count] = (block){0};
    if ((vault->slab_count == 0 || vault->slab_used + kept.size > SLAB_SIZE) &&
        !add_slab(vault, evicted, error))
        return false;
    kept.slab = (uint32_t)vault->slab_count - 1;
    kept.start = (uint16_t)(vault->slab_used / AES_BLOCK_SIZE);
    memcpy(vault->slabs[kept.slab] + vault->slab_used, bytes, kept.size);
    vault->slab_used += roundup((size_t)kept.size, (size_t)AES_BLOCK_SIZE);
    vault->blocks[index] = kept;
    return true;
}

/* The other threads go on packing while one waits for the disk. */
bool gcd_vault_put(gcd_vault *vault, uint64_t offset, uint64_t address, uint64_t *words, ep_error *error)
{
    if (words[0] == 0 && memcmp(words, words + 1, GCD_VAULT_BLOCK - sizeof *words) == 0)
        return true;
    shift_pointers(words, address, UINT32_MAX);
    codec *own = take_codec(vault);
    own->packer = own->packer ? own->packer : ZSTD_createCCtx();
    size_t size = own->packer ? ZSTD_compressCCtx(own->packer, own->packed, GCD_VAULT_BLOCK - 1, words,
                                                  GCD_VAULT_BLOCK, PACKING_LEVEL)
                              : GCD_VAULT_BLOCK;
    block kept = {.address = address, .size = (uint16_t)(ZSTD_isError(size) ? GCD_VAULT_BLOCK : size)};
    leaving evicted = {0};
    pthread_mutex_lock(&vault->lock);
    bool ok = add_block(vault, offset / GCD_VAULT_BLOCK, kept,
                        kept.size == GCD_VAULT_BLOCK ? (void *)words : own->packed, &evicted, error);
    pthread_mutex_unlock(&vault->lock);
    own->is_taken = false;
    return (!evicted.bytes || write_slab(vault, evicted, error)) && ok;
}

/* Reading. */

static bool unpack(const gcd_vault *vault, codec *own, block kept, uint64_t *words)
{
    size_t start = (size_t)kept.start * AES_BLOCK_SIZE;
    const uint8_t *packed = kept.slab < vault->disk_count ? own->packed : vault->slabs[kept.slab] + start;
    if (packed == own->packed) {
        uint64_t offset = kept.slab * SLAB_SIZE + start;
        if (pread(vault->fd, own->packed, kept.size, (off_t)offset) != kept.size)
            return false;
        apply_cipher(vault, offset, own->packed, kept.size);
    }
    if (kept.size == GCD_VAULT_BLOCK)
        memcpy(words, packed, kept.size);
    else if (ZSTD_decompressDCtx(own->unpacker, words, GCD_VAULT_BLOCK, packed, kept.size) != GCD_VAULT_BLOCK)
        return false;
    shift_pointers(words, kept.address, 1);
    return true;
}

static void unpack_blocks(gcd_vault *vault, size_t offset, size_t size, uint64_t *words)
{
    codec *own = take_codec(vault);
    for (size_t i = offset / GCD_VAULT_BLOCK; i < (offset + size) / GCD_VAULT_BLOCK;
         i++, words += BLOCK_WORDS) {
        bool is_kept = i < vault->block_count && vault->blocks[i].size;
        errno = EIO;
        if (is_kept && unpack(vault, own, vault->blocks[i], words))
            continue;
        if (is_kept)
            vault->failure = errno;
        memset(words, 0, GCD_VAULT_BLOCK);
    }
    own->is_taken = false;
}

/* Two threads may load one unit, or one may evict what another has just loaded. Either only costs time. */
static bool load_unit(gcd_vault *vault, size_t offset)
{
    uint64_t *fresh = map(vault->unit, PROT_READ | PROT_WRITE, MAP_POPULATE);
    if (fresh == MAP_FAILED)
        return false;
    unpack_blocks(vault, offset, vault->unit, fresh);
    uint8_t *place = vault->view + offset;
    if (mremap(fresh, vault->unit, vault->unit, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
        return false;
    uint32_t load = atomic_fetch_add(&vault->loads, 1) + 1;
    vault->histories[offset / vault->unit].loaded = load;
    uint8_t *oldest = atomic_exchange(&vault->slots[load % vault->slot_count], place);
    /* Not through libc, whose mmap ThreadSanitizer takes for a write that races with the unit's readers. */
    const long flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED;
    return !oldest || syscall(SYS_mmap, oldest, vault->unit, (long)PROT_NONE, flags, -1L, 0L) != -1;
}

/* NULL unless the place is in a view. */
static gcd_vault *vault_at(const void *place, size_t *offset)
{
    for (size_t i = 0; i < MOST_VAULTS; i++) {
        gcd_vault *vault = vaults[i];
        if (vault && (*offset = (uintptr_t)place - (uintptr_t)vault->view) < vault->size)
            return vault;
    }
    return NULL;
}

/* A fault that is not ours happens again, and then meets whoever was there before us. */
static void handle_fault(int signal, siginfo_t *fault, void *context)
{
    (void)context;
    int saved = errno;
    size_t offset;
    gcd_vault *vault = fault->si_code > 0 ? vault_at(fault->si_addr, &offset) : NULL;
    bool handled = vault && load_unit(vault, offset - offset % vault->unit);
    if (!handled)
        sigaction(signal, &earlier_action, NULL);
    if (fault->si_code <= 0)
        (void)raise(signal);
    errno = saved;
}

static bool watch_faults(gcd_vault *vault)
{
    struct sigaction ours = {.sa_sigaction = handle_fault, .sa_flags = SA_SIGINFO | SA_NODEFER}, found;
    if (sigaction(SIGSEGV, &ours, &found) != 0)
        return false;
    if (found.sa_sigaction != handle_fault)
        earlier_action = found;
    for (size_t i = 0; i < MOST_VAULTS; i++)
        if (atomic_compare_exchange_strong(&vaults[i], &(gcd_vault *){NULL}, vault))
            return true;
    errno = EMFILE;
    return false;
}

const uint8_t *gcd_vault_view(gcd_vault *vault, size_t size, size_t cache_size, ep_error *error)
{
    bool has_codecs = true;
    for (codec *each = vault->codecs; each < vault->codecs + GCD_MAX_THREADS; each++) {
        ZSTD_freeCCtx(each->packer);
        each->packer = NULL;
        has_codecs &= (each->unpacker = ZSTD_createDCtx()) != NULL;
    }
    cache_size = MAX(MIN(cache_size, size), GCD_LEAST_VAULT_CACHE);
    vault->unit = GCD_VAULT_BLOCK;
    while (vault->unit < (size_t)getpagesize() || cache_size / vault->unit > MOST_UNITS)
        vault->unit *= 2;
    vault->slot_count = cache_size / vault->unit + 1;
    vault->size = (size / vault->unit + 1) * vault->unit;
    vault->histories = calloc(vault->size / vault->unit, sizeof *vault->histories);
    void *view = has_codecs && vault->histories ? map(vault->size, PROT_NONE, 0) : MAP_FAILED;
    vault->view = view == MAP_FAILED ? NULL : view;
    if (vault->view && watch_faults(vault))
        return vault->view;
    (void)ep_fail_errno(error, "cannot map the packed memory of the process");
    return NULL;
}

bool gcd_vault_check(const gcd_vault *vault, ep_error *error)
{
    errno = vault ? vault->failure : 0;
    return errno == 0 || ep_fail_errno(error, "cannot read back the process's memory that was kept on disk");
}

/* A unit that is in the cache, or is wanted again so soon that it would be, is left to the view. */
void gcd_window_move(gcd_vault_window *window, const uint8_t *place)
{
    size_t offset;
    gcd_vault *vault = window->vault = vault_at(place, &offset);
    if (!vault)
        return;
    history *past = &vault->histories[offset / vault->unit];
    uint32_t look = ++vault->looks, last_look = atomic_exchange(&past->looked_at, look), load = past->loaded;
    if ((load && vault->loads - load < vault->slot_count) ||
        (last_look && look - last_look < vault->slot_count))
        window->vault = NULL;
    window->offset = offset - offset % GCD_VAULT_BLOCK;
    memset(window->is_filled, 0, sizeof window->is_filled);
}

const uint8_t *gcd_window_read(gcd_vault_window *window, const uint8_t *place, uint64_t size)
{
    size_t start =
        window->vault ? (uintptr_t)place - (uintptr_t)window->vault->view - window->offset : SIZE_MAX;
    if (start >= sizeof window->words || size > sizeof window->words - start)
        return place;
    for (size_t i = start / GCD_VAULT_BLOCK; i * GCD_VAULT_BLOCK < start + size; i++) {
        if (!window->is_filled[i])
            unpack_blocks(window->vault, window->offset + i * GCD_VAULT_BLOCK, GCD_VAULT_BLOCK,
                          window->words + i * BLOCK_WORDS);
        window->is_filled[i] = true;
    }
    return (const uint8_t *)window->words + start;
}
