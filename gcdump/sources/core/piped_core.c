/* The stream is cut into blocks, each packed by itself so that any can be unpacked when it is read. Most of a
 * core is pages that were never touched, and those take nothing. The process is stopped for as long as this
 * takes, so it is all done in one pass. */
#include "gcdump/sources/core/piped_core.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <zstd.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/base/vault.h"

#define BLOCK_SIZE GCD_LEAST_VAULT_UNIT
#define SLAB_SIZE ((size_t)1 << 20)
#define MOST_HEAD_BYTES ((size_t)16 << 20)
#define HIGHEST_ADDRESS (UINT64_C(1) << 48)

enum {
    PACKING_LEVEL = 1,
    FLUSH_EVERY = 2, /* Slabs. */
    PAGE_WORDS = 512,
    BLOCK_WORDS = BLOCK_SIZE / 8,
    /* The GC puts a free object of four words before each object of its large heap. */
    PADDING_WORDS = 4,
    PADDING_LENGTH = 8,
    LEAST_LARGE_LENGTH = 10000,
    KEPT_START = 8192,
    REGION_ALIGNMENT = 1 << 20,
    MOST_LEADING_WORDS = 16,
};

typedef struct block {
    const uint8_t *packed; /* NULL for zeros. */
    uint32_t size;         /* BLOCK_SIZE if it would not pack. */
} block;

struct gcd_piped_core {
    gcd_piping piping;
    uint64_t size, whole_size; /* The second is 0 until the headers have arrived. */
    ep_buffer head;            /* The ELF header and the segments' headers. */
    size_t segment;            /* The one that is arriving. */
    uint64_t lowest_address;
    uint64_t free_type;            /* Of the padding, once it has been seen. */
    uint64_t bulk_start, bulk_end; /* In the stream: where a large array may lie. */
    bool after_pointer;            /* The last page held one. */

    uint64_t words[BLOCK_WORDS]; /* The block that is arriving. */
    block *blocks;
    size_t block_count, block_capacity;

    /* Blocks are packed into a slab, which either stays or is written to the disk when it is full. */
    uint8_t **slabs, *slab;
    size_t slab_count, slab_capacity, slab_used;
    int fd;
    gcd_vault *disk;
    uint64_t disk_used;

    ZSTD_CCtx *packer;
    ZSTD_DCtx *unpacker;
    pthread_mutex_t unpacking;
    gcd_vault *view;
};

gcd_piped_core *gcd_piped_core_open(const gcd_piping *piping, ep_error *error)
{
    gcd_piped_core *core = calloc(1, sizeof *core);
    if (core) {
        core->piping = *piping;
        core->fd = -1;
        core->packer = ZSTD_createCCtx();
        core->unpacker = ZSTD_createDCtx();
        pthread_mutex_init(&core->unpacking, NULL);
    }
    if (core && core->packer && core->unpacker)
        return core;
    gcd_piped_core_close(core);
    (void)ep_fail_memory(error, "the core");
    return NULL;
}

void gcd_piped_core_close(gcd_piped_core *core)
{
    if (!core)
        return;
    gcd_vault_close(core->view);
    gcd_vault_close(core->disk);
    if (core->fd >= 0)
        close(core->fd);
    for (size_t i = 0; i < core->slab_count; i++)
        free(core->slabs[i]);
    free(core->slabs);
    free(core->blocks);
    ep_buffer_free(&core->head);
    ZSTD_freeCCtx(core->packer);
    ZSTD_freeDCtx(core->unpacker);
    pthread_mutex_destroy(&core->unpacking);
    free(core);
}

uint64_t gcd_piped_core_size(const gcd_piped_core *core)
{
    return core->size;
}

uint64_t gcd_piped_core_memory(const gcd_piped_core *core)
{
    return core->slab_count * SLAB_SIZE + core->block_capacity * sizeof(block) +
           (core->disk ? GCD_LEAST_VAULT_CACHE : 0);
}

/* The headers. createdump writes them first, then the notes, and then the segments in their order. */

static bool segment_at(const gcd_piped_core *core, size_t index, Elf64_Phdr *segment)
{
    Elf64_Ehdr header;
    if (core->head.size < sizeof header)
        return false;
    memcpy(&header, core->head.bytes, sizeof header);
    if (header.e_phoff > core->head.size || index >= (core->head.size - header.e_phoff) / sizeof *segment)
        return false;
    memcpy(segment, core->head.bytes + header.e_phoff + index * sizeof *segment, sizeof *segment);
    return true;
}

static bool take_head(gcd_piped_core *core, const void *bytes, size_t size, ep_error *error)
{
    Elf64_Phdr segment;
    ep_buffer_put(&core->head, bytes, size);
    if (core->head.failed)
        return ep_fail_memory(error, "the core");
    if (!segment_at(core, 0, &segment) || core->head.size < segment.p_offset)
        return core->head.size < MOST_HEAD_BYTES ||
               ep_fail(error, EP_E_MALFORMED, "what the process wrote is not a core");
    core->whole_size = MAX(segment.p_offset, 1);
    ep_buffer_rewind(&core->head, segment.p_offset);
    core->lowest_address = HIGHEST_ADDRESS;
    for (size_t i = 0; segment_at(core, i, &segment); i++) {
        if (segment.p_filesz)
            core->whole_size = MAX(core->whole_size, segment.p_offset + segment.p_filesz);
        if (segment.p_type == PT_LOAD)
            core->lowest_address = MIN(core->lowest_address, segment.p_vaddr);
    }
    return true;
}

/* The offsets must rise from call to call. */
static bool find_segment(gcd_piped_core *core, uint64_t offset, Elf64_Phdr *segment)
{
    for (; segment_at(core, core->segment, segment); core->segment++) {
        if (segment->p_offset + segment->p_filesz > offset)
            return segment->p_offset <= offset;
    }
    return false;
}

/* Large arrays. Their types come later in the stream, so we go by what the GC writes before each of them.
 * Only pages that hold nothing like a pointer are dropped, so no reference and no object's start is lost. */

static bool may_point(const gcd_piped_core *core, uint64_t word)
{
    return word % 8 == 0 && word >= core->lowest_address && word < HIGHEST_ADDRESS;
}

/* Native data can look like the padding too. So its type is learnt where only the GC puts one, after the few
 * zeros that start a region. */
static bool starts_region(const gcd_piped_core *core, size_t at, uint64_t address)
{
    size_t before = address % REGION_ALIGNMENT / 8;
    if (before > MOST_LEADING_WORDS || before > at)
        return false;
    while (before > 0 && core->words[at - before] == 0)
        before--;
    return before == 0;
}

static void note_large_array(gcd_piped_core *core, size_t at, uint64_t offset)
{
    const uint64_t *padding = &core->words[at - PADDING_WORDS];
    uint32_t length = (uint32_t)core->words[at + 1];
    Elf64_Phdr segment;
    if (padding[1] != PADDING_LENGTH || padding[2] != 0 || !may_point(core, padding[0]) ||
        length < LEAST_LARGE_LENGTH || !find_segment(core, offset, &segment))
        return;
    uint64_t address = segment.p_vaddr + (offset - segment.p_offset);
    if (starts_region(core, at - PADDING_WORDS, address - PADDING_WORDS * sizeof *padding))
        core->free_type = padding[0];
    if (padding[0] != core->free_type)
        return;
    /* An element may be wider than a word, and then we keep more than we need. */
    core->bulk_start = offset + KEPT_START;
    core->bulk_end = MIN(offset + length * sizeof *padding, segment.p_offset + segment.p_filesz);
}

static void drop_bulk(gcd_piped_core *core, uint64_t block_offset)
{
    for (size_t first = 0; first < BLOCK_WORDS; first += PAGE_WORDS) {
        bool has_pointer = false;
        for (size_t at = first; at < first + PAGE_WORDS; at++) {
            if (!may_point(core, core->words[at]))
                continue;
            has_pointer = true;
            if (at >= PADDING_WORDS && at + 1 < BLOCK_WORDS)
                note_large_array(core, at, block_offset + at * 8);
        }
        uint64_t offset = block_offset + first * 8;
        if (!has_pointer && !core->after_pointer && offset >= core->bulk_start &&
            offset + PAGE_WORDS * sizeof(uint64_t) <= core->bulk_end)
            memset(&core->words[first], 0, PAGE_WORDS * sizeof(uint64_t));
        core->after_pointer = has_pointer;
    }
}

/* Keeping blocks. */

static bool fail_disk(const gcd_piped_core *core, ep_error *error)
{
    ep_error_set_errno(error, "cannot keep the packed core in %s", core->piping.folder);
    return gcd_advise(error, GCD_TRY_SPOOL, "take a folder on a disk with more room and {}");
}

static bool open_disk(gcd_piped_core *core, ep_error *error)
{
    if (!core->piping.folder || core->whole_size == 0) {
        ep_error_set(error, EP_E_LIMIT,
                     "even packed, the core takes more than the %s of memory that can be spared",
                     gcd_bytes_text(core->piping.memory_bytes).text);
        return gcd_advise(error, GCD_TRY_SPOOL, "take a folder on a disk and {}");
    }
    core->fd = gcd_temporary_file(core->piping.folder);
    if (core->fd >= 0)
        core->disk = gcd_vault_open(core->fd, core->whole_size + core->whole_size / 16 + 2 * SLAB_SIZE, 0);
    return core->disk || fail_disk(core, error);
}

/* Until they are on the disk, the pages count against our limit. */
static bool write_slab(gcd_piped_core *core, ep_error *error)
{
    if (!gcd_vault_write(core->disk, core->disk_used, core->slab, roundup(core->slab_used, sizeof(uint64_t))))
        return fail_disk(core, error);
    core->disk_used += SLAB_SIZE;
    if (core->disk_used / SLAB_SIZE % FLUSH_EVERY == 0) {
        if (fdatasync(core->fd) != 0)
            return fail_disk(core, error);
        (void)posix_fadvise(core->fd, 0, 0, POSIX_FADV_DONTNEED);
    }
    return true;
}

static bool next_slab(gcd_piped_core *core, ep_error *error)
{
    if (core->disk && core->slab) {
        bool written = write_slab(core, error);
        core->slab_used = 0;
        return written;
    }
    uint64_t reserve = SLAB_SIZE + (core->piping.folder ? SLAB_SIZE + GCD_LEAST_VAULT_CACHE : 0);
    if (core->slab && gcd_piped_core_memory(core) + reserve > core->piping.memory_bytes &&
        !open_disk(core, error))
        return false;
    if (!ep_array_reserve(&core->slabs, &core->slab_capacity, core->slab_count + 1, sizeof *core->slabs) ||
        !(core->slab = calloc(1, SLAB_SIZE)))
        return ep_fail_memory(error, "the core");
    core->slabs[core->slab_count++] = core->slab;
    core->slab_used = 0;
    return true;
}

static bool is_zero(const uint64_t *words)
{
    return words[0] == 0 && memcmp(words, words + 1, BLOCK_SIZE - sizeof *words) == 0;
}

static bool keep_block(gcd_piped_core *core, ep_error *error)
{
    if (!ep_array_reserve(&core->blocks, &core->block_capacity, core->block_count + 1, sizeof(block)))
        return ep_fail_memory(error, "the core");
    if (!core->piping.whole_arrays && core->whole_size != 0 && !is_zero(core->words))
        drop_bulk(core, core->block_count * BLOCK_SIZE);
    block *kept = &core->blocks[core->block_count++];
    *kept = (block){0};
    if (is_zero(core->words))
        return true;
    if ((!core->slab || core->slab_used + BLOCK_SIZE > SLAB_SIZE) && !next_slab(core, error))
        return false;
    uint8_t *place = core->slab + core->slab_used;
    size_t size =
        ZSTD_compressCCtx(core->packer, place, BLOCK_SIZE - 1, core->words, BLOCK_SIZE, PACKING_LEVEL);
    if (ZSTD_isError(size))
        memcpy(place, core->words, size = BLOCK_SIZE);
    kept->packed = core->disk ? gcd_vault_bytes(core->disk) + core->disk_used + core->slab_used : place;
    kept->size = (uint32_t)size;
    core->slab_used += size;
    return true;
}

bool gcd_piped_core_take(gcd_piped_core *core, const void *bytes, size_t size, ep_error *error)
{
    if (core->whole_size == 0 && !take_head(core, bytes, size, error))
        return false;
    if (core->whole_size != 0 && core->size + size > core->whole_size + SLAB_SIZE)
        return ep_fail(error, EP_E_MALFORMED, "the core goes on past the size that its headers give");
    for (const uint8_t *rest = bytes; size > 0;) {
        size_t filled = core->size % BLOCK_SIZE, part = MIN(size, BLOCK_SIZE - filled);
        memcpy((uint8_t *)core->words + filled, rest, part);
        core->size += part;
        rest += part;
        size -= part;
        if (filled + part == BLOCK_SIZE && !keep_block(core, error))
            return false;
    }
    return true;
}

/* Reading. */

static bool unpack(void *context, size_t offset, uint8_t *bytes, size_t size)
{
    gcd_piped_core *core = context;
    bool whole = true;
    pthread_mutex_lock(&core->unpacking);
    for (size_t at = 0; at < size && (offset + at) / BLOCK_SIZE < core->block_count; at += BLOCK_SIZE) {
        const block *kept = &core->blocks[(offset + at) / BLOCK_SIZE];
        if (kept->size == BLOCK_SIZE)
            memcpy(bytes + at, kept->packed, BLOCK_SIZE);
        else if (kept->packed)
            whole &= ZSTD_decompressDCtx(core->unpacker, bytes + at, BLOCK_SIZE, kept->packed, kept->size) ==
                     BLOCK_SIZE;
    }
    pthread_mutex_unlock(&core->unpacking);
    return whole;
}

bool gcd_piped_core_end(gcd_piped_core *core, uint64_t cache_size, ep_error *error)
{
    if (core->whole_size == 0 || core->size < core->whole_size)
        return ep_fail(error, EP_E_MALFORMED, "the core ended after %s, which is not all of it",
                       gcd_bytes_text(core->size).text);
    size_t filled = core->size % BLOCK_SIZE;
    memset((uint8_t *)core->words + filled, 0, BLOCK_SIZE - filled);
    if (!keep_block(core, error) || (core->disk && !write_slab(core, error)))
        return false;
    core->view = gcd_vault_over(unpack, core, core->size, cache_size);
    return core->view || ep_fail_errno(error, "cannot map the core");
}

const uint8_t *gcd_piped_core_bytes(const gcd_piped_core *core)
{
    return gcd_vault_bytes(core->view);
}

bool gcd_piped_core_check(const gcd_piped_core *core, ep_error *error)
{
    errno = core->disk ? gcd_vault_failure(core->disk) : 0;
    errno = errno ? errno : gcd_vault_failure(core->view);
    return errno == 0 || ep_fail_errno(error, "cannot read back the packed core");
}
