/* The stream goes into a vault, without the bulk of large arrays. Most of a core is pages that were never
 * touched, and those take nothing. The process is stopped for as long as this takes, so it is all done in one
 * pass. */
#include "gcdump/sources/core/piped_core.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/units.h"

#define BLOCK_SIZE GCD_VAULT_BLOCK
#define MOST_TRAILING_BYTES ((size_t)1 << 20)
#define MOST_HEAD_BYTES ((size_t)16 << 20)
#define HIGHEST_ADDRESS (UINT64_C(1) << 48)

enum {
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

struct gcd_piped_core {
    bool whole_arrays;
    uint64_t size, whole_size; /* The second is 0 until the headers have arrived. */
    ep_buffer head;            /* The ELF header and the segments' headers. */
    size_t segment;            /* The one that is arriving. */
    uint64_t lowest_address;
    uint64_t free_type;            /* Of the padding, once it has been seen. */
    uint64_t bulk_start, bulk_end; /* In the stream: where a large array may lie. */
    bool after_pointer;            /* The last page held one. */

    uint64_t words[BLOCK_WORDS]; /* The block that is arriving. */
    gcd_vault *vault;
    const uint8_t *bytes;
};

gcd_piped_core *gcd_piped_core_open(const gcd_piping *piping, ep_error *error)
{
    gcd_piped_core *core = calloc(1, sizeof *core);
    if (!core) {
        (void)ep_fail_memory(error, "the core");
        return NULL;
    }
    core->whole_arrays = piping->whole_arrays;
    core->vault = gcd_vault_open(piping->memory_bytes, piping->folder, error);
    if (core->vault)
        return core;
    free(core);
    return NULL;
}

void gcd_piped_core_close(gcd_piped_core *core)
{
    if (!core)
        return;
    gcd_vault_close(core->vault);
    ep_buffer_free(&core->head);
    free(core);
}

uint64_t gcd_piped_core_size(const gcd_piped_core *core)
{
    return core->size;
}

uint64_t gcd_piped_core_memory(const gcd_piped_core *core)
{
    return gcd_vault_memory(core->vault);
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
    static const uint64_t zeros[PAGE_WORDS];
    for (size_t first = 0; first < BLOCK_WORDS; first += PAGE_WORDS) {
        bool has_pointer = false, is_zero = memcmp(&core->words[first], zeros, sizeof zeros) == 0;
        for (size_t at = first; !is_zero && at < first + PAGE_WORDS; at++) {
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

static bool keep_block(gcd_piped_core *core, uint64_t offset, ep_error *error)
{
    Elf64_Phdr segment;
    bool is_memory = core->whole_size != 0 && find_segment(core, offset, &segment);
    if (!core->whole_arrays && core->whole_size != 0)
        drop_bulk(core, offset);
    return gcd_vault_put(core->vault, offset, is_memory ? segment.p_vaddr + (offset - segment.p_offset) : 0,
                         core->words, error);
}

bool gcd_piped_core_take(gcd_piped_core *core, const void *bytes, size_t size, ep_error *error)
{
    if (core->whole_size == 0 && !take_head(core, bytes, size, error))
        return false;
    if (core->whole_size != 0 && core->size + size > core->whole_size + MOST_TRAILING_BYTES)
        return ep_fail(error, EP_E_MALFORMED, "the core goes on past the size that its headers give");
    for (const uint8_t *rest = bytes; size > 0;) {
        size_t filled = core->size % BLOCK_SIZE, part = MIN(size, BLOCK_SIZE - filled);
        memcpy((uint8_t *)core->words + filled, rest, part);
        core->size += part;
        rest += part;
        size -= part;
        if (filled + part == BLOCK_SIZE && !keep_block(core, core->size - BLOCK_SIZE, error))
            return false;
    }
    return true;
}

bool gcd_piped_core_end(gcd_piped_core *core, uint64_t cache_size, ep_error *error)
{
    if (core->whole_size == 0 || core->size < core->whole_size)
        return ep_fail(error, EP_E_MALFORMED, "the core ended after %s, which is not all of it",
                       gcd_bytes_text(core->size).text);
    size_t filled = core->size % BLOCK_SIZE;
    memset((uint8_t *)core->words + filled, 0, BLOCK_SIZE - filled);
    return keep_block(core, core->size - filled, error) &&
           (core->bytes = gcd_vault_view(core->vault, core->size, cache_size, error));
}

const uint8_t *gcd_piped_core_bytes(const gcd_piped_core *core)
{
    return core->bytes;
}

gcd_vault *gcd_piped_core_vault(const gcd_piped_core *core)
{
    return core->vault;
}
