/* The view starts inaccessible. Reading it raises SIGSEGV, whose handler deciphers that unit into fresh
 * memory and moves it into place in one step, so that no other thread sees it half filled. The oldest unit
 * makes way. userfaultfd would do this without a signal, but containers forbid it.
 *
 * The cipher is AES in counter mode, with the offset as the counter. A word of zeros in the file is a hole.
 */
#include "gcdump/base/vault.h"

#include <errno.h>
#include <nettle/aes.h>
#include <nettle/ctr.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <unistd.h>

#include "eventpipe/base/io.h"

#define MOST_UNITS 8192U /* Each may cost the kernel two mappings, of which a process has 65,530. */
#define MOST_VAULTS 8U
#define STREAM_WORDS 256U

struct gcd_vault {
    struct aes128_ctx cipher;
    int fd;
    gcd_vault_filler *fill;
    void *context;
    uint8_t *view;
    size_t size, unit; /* The size is a multiple of the unit. */
    atomic_int failure;
    size_t slot_count;
    atomic_size_t loads;
    _Atomic(uint8_t *) slots[MOST_UNITS]; /* The units in the cache. */
};

static _Atomic(gcd_vault *) vaults[MOST_VAULTS];
static struct sigaction earlier_action;

static void encrypt_blocks(const void *cipher, size_t size, uint8_t *to, const uint8_t *from)
{
    aes128_encrypt(cipher, size, to, from);
}

static void apply_stream(const gcd_vault *vault, uint64_t offset, uint8_t *bytes, size_t size, bool has_holes)
{
    static const uint8_t zeros[STREAM_WORDS * 8];
    uint64_t stream[STREAM_WORDS], counter[2] = {0, __builtin_bswap64(offset / AES_BLOCK_SIZE)};
    size_t first = offset % AES_BLOCK_SIZE / 8;
    for (size_t at = 0; at < size; first = 0) {
        ctr_crypt(&vault->cipher, encrypt_blocks, AES_BLOCK_SIZE, (uint8_t *)counter, sizeof stream,
                  (uint8_t *)stream, zeros);
        for (size_t i = first; i < STREAM_WORDS && at < size; i++, at += 8) {
            uint64_t word;
            memcpy(&word, bytes + at, sizeof word);
            word = has_holes && word == 0 ? 0 : word ^ stream[i];
            memcpy(bytes + at, &word, sizeof word);
        }
    }
}

static void *map(void *address, size_t size, int protection, int flags)
{
    return mmap(address, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

static bool decipher(void *context, size_t offset, uint8_t *bytes, size_t size)
{
    const gcd_vault *vault = context;
    bool is_read = pread(vault->fd, bytes, size, (off_t)offset) == (ssize_t)size;
    apply_stream(vault, offset, bytes, size, true);
    return is_read;
}

/* Two threads may load one unit, or one may evict what another has just loaded. Either only costs time. */
static bool load_unit(gcd_vault *vault, size_t offset)
{
    uint8_t *fresh = map(NULL, vault->unit, PROT_READ | PROT_WRITE, MAP_POPULATE);
    if (fresh == MAP_FAILED)
        return false;
    errno = EIO;
    if (!vault->fill(vault->context, offset, fresh, vault->unit))
        vault->failure = errno;
    uint8_t *place = vault->view + offset;
    if (mremap(fresh, vault->unit, vault->unit, MREMAP_MAYMOVE | MREMAP_FIXED, place) == MAP_FAILED)
        return false;
    uint8_t *oldest = atomic_exchange(&vault->slots[vault->loads++ % vault->slot_count], place);
    return !oldest || map(oldest, vault->unit, PROT_NONE, MAP_FIXED) != MAP_FAILED;
}

/* A fault that is not ours happens again, and then meets whoever was there before us. */
static void handle_fault(int signal, siginfo_t *fault, void *context)
{
    (void)context;
    int saved = errno;
    bool handled = false;
    for (size_t i = 0; i < MOST_VAULTS && !handled && fault->si_code > 0; i++) {
        gcd_vault *vault = vaults[i];
        size_t offset = vault ? (uintptr_t)fault->si_addr - (uintptr_t)vault->view : 0;
        handled = vault && offset < vault->size && load_unit(vault, offset - offset % vault->unit);
    }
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

static gcd_vault *give_up(gcd_vault *vault)
{
    int failure = errno;
    gcd_vault_close(vault);
    errno = failure;
    return NULL;
}

gcd_vault *gcd_vault_over(gcd_vault_filler *fill, void *context, size_t size, size_t cache_size)
{
    gcd_vault *vault = calloc(1, sizeof *vault);
    if (!vault)
        return NULL;
    cache_size = cache_size > GCD_LEAST_VAULT_CACHE ? cache_size : GCD_LEAST_VAULT_CACHE;
    vault->fill = fill;
    vault->context = context;
    vault->unit = GCD_LEAST_VAULT_UNIT;
    while (vault->unit < (size_t)getpagesize() || cache_size / vault->unit > MOST_UNITS)
        vault->unit *= 2;
    vault->slot_count = cache_size / vault->unit;
    vault->size = (size / vault->unit + 1) * vault->unit;
    vault->view = map(NULL, vault->size, PROT_NONE, 0);
    return vault->view != MAP_FAILED && watch_faults(vault) ? vault : give_up(vault);
}

gcd_vault *gcd_vault_open(int fd, size_t size, size_t cache_size)
{
    uint8_t key[AES128_KEY_SIZE];
    gcd_vault *vault = gcd_vault_over(decipher, NULL, size, cache_size);
    if (!vault || getentropy(key, sizeof key) != 0 || ftruncate(fd, (off_t)vault->size) != 0)
        return give_up(vault);
    vault->context = vault;
    vault->fd = fd;
    aes128_set_encrypt_key(&vault->cipher, key);
    return vault;
}

void gcd_vault_close(gcd_vault *vault)
{
    if (!vault)
        return;
    for (size_t i = 0; i < MOST_VAULTS; i++)
        if (vaults[i] == vault)
            vaults[i] = NULL;
    if (vault->view != MAP_FAILED)
        munmap(vault->view, vault->size);
    free(vault);
}

bool gcd_vault_write(gcd_vault *vault, uint64_t offset, void *bytes, size_t size)
{
    apply_stream(vault, offset, bytes, size, false);
    return ep_pwrite_whole(vault->fd, bytes, size, offset);
}

const uint8_t *gcd_vault_bytes(const gcd_vault *vault)
{
    return vault->view;
}

int gcd_vault_failure(const gcd_vault *vault)
{
    return vault->failure;
}
