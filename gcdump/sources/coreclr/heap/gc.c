/* The GC publishes the addresses of its variables in one block, whose layout is versioned with the GC's
 * interface and is the same from .NET 8 to 11. With the server GC most variables are fields of each heap,
 * and the block has their offsets. */
#include "gcdump/sources/coreclr/heap/gc.h"

#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"
#include "eventpipe/base/search.h"
#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/types.h"

/* Words of the block. */
enum {
    GENERATION_SIZE = 1,
    BACKGROUND_STATE = 9,
    HEAP_COUNT = 22,
    HEAPS = 23,
    INCONSISTENT = 24,
    HANDLE_TABLE_MAP = 29,
    HEAP_OFFSETS = 30,
    GENERATION_OFFSETS = 31,
    BOOKKEEPING = 32,
    REGIONS_TO_DECOMMIT = 33,
    FREE_HUGE_REGIONS = 34,
};

/* Its word in the block, and its index among the offsets of a server heap. */
typedef struct heap_variable {
    unsigned word, index;
} heap_variable;

static const heap_variable ALLOCATED = {15, 0}, CURRENT_REGION = {10, 1}, FINALIZER_QUEUE = {18, 2},
                           OUT_OF_MEMORY = {17, 3}, GENERATIONS = {6, 18}, FREE_REGIONS = {35, 21};

enum {
    SERVER_GC = 2,
    BACKGROUND_SWEEPING = 1,
    FROZEN_FLAG = 1,
    COMMIT_UNIT = 4096,
    /* Lists of free regions come in arrays, with one for each size. */
    FREE_LIST_KINDS = 3,
    FREE_LIST_SIZE = 56,
    FREE_LIST_HEAD = 40,
};

typedef struct region_record {
    uint64_t allocated, committed, reserved, used, first_object, flags, next;
} region_record;

typedef struct out_of_memory_record {
    uint32_t reason, padding;
    uint64_t size, reserved, allocated, gc_number;
} out_of_memory_record;

typedef struct reading {
    gcd_address_space *space;
    uint64_t block;
    gcd_clr_gc *gc;
    uint64_t heap; /* 0 with the workstation GC. */
    ep_id_map seen;
    uint64_t free_count, failed_at_gc;
    ep_error *error;
} reading;

static uint64_t block_word(const reading *from, unsigned word)
{
    return gcd_space_u64(from->space, from->block + (uint64_t)word * 8);
}

static uint32_t listed_offset(const reading *from, unsigned list, unsigned index)
{
    return gcd_space_u32(from->space, block_word(from, list) + (uint64_t)index * 4);
}

static uint64_t address_of(const reading *from, heap_variable variable)
{
    return from->heap ? from->heap + listed_offset(from, HEAP_OFFSETS, variable.index)
                      : block_word(from, variable.word);
}

static uint64_t generation_field(const reading *from, unsigned generation, uint32_t offset)
{
    uint64_t record = address_of(from, GENERATIONS) + generation * block_word(from, GENERATION_SIZE);
    return gcd_space_u64(from->space, record + offset);
}

static bool fail_damaged(const reading *from, const char *what)
{
    return ep_fail(from->error, EP_E_MALFORMED, "the GC's list of regions %s", what);
}

static bool add_region(const reading *from, gcd_clr_region region)
{
    gcd_clr_gc *gc = from->gc;
    if (region.start == 0 || region.start > region.end || (region.start | region.end) % 8 ||
        gcd_clr_region_size(&region) > GCD_CLR_MAX_HEAP_BYTES - gc->heap_bytes ||
        region.committed_bytes > GCD_CLR_MAX_HEAP_BYTES || region.end >> 60)
        return fail_damaged(from, "has one with impossible bounds");
    if (!ep_array_reserve(&gc->regions, &gc->region_capacity, gc->region_count + 1, sizeof region))
        return ep_fail_memory(from->error, "the GC's regions");
    gc->regions[gc->region_count++] = region;
    gc->heap_bytes += gcd_clr_region_size(&region);
    return true;
}

/* With segments, the one being allocated from ends with generations 1 and 0. */
static bool add_young_segment(const reading *from, gcd_clr_region rest, uint32_t start_offset)
{
    for (; rest.generation > GCD_CLR_GEN0; rest.generation--) {
        gcd_clr_region older = rest;
        older.end = rest.start = generation_field(from, rest.generation - 1, start_offset);
        older.committed_bytes = gcd_clr_region_size(&older);
        rest.committed_bytes -= older.committed_bytes;
        if (!add_region(from, older))
            return false;
    }
    return add_region(from, rest);
}

static bool read_list(reading *from, gcd_clr_generation generation, uint32_t start_offset)
{
    uint64_t current = gcd_space_u64(from->space, address_of(from, CURRENT_REGION));
    uint64_t address = generation_field(from, generation, listed_offset(from, GENERATION_OFFSETS, 1));
    if (address == 0)
        return fail_damaged(from, "cannot be read");
    for (region_record record; address; address = record.next) {
        if (ep_id_map_find(&from->seen, address) || from->seen.count == GCD_CLR_MAX_REGIONS)
            return fail_damaged(from, "has no end");
        if (!ep_id_map_add(&from->seen, address, 0))
            return ep_fail_memory(from->error, "the GC's regions");
        if (!gcd_space_read(from->space, address, &record, sizeof record))
            return fail_damaged(from, "cannot be read");
        gcd_clr_region region = {
            .start = record.first_object,
            .end = address == current ? gcd_space_u64(from->space, address_of(from, ALLOCATED))
                                      : record.allocated,
            .committed_bytes = record.committed - record.first_object / COMMIT_UNIT * COMMIT_UNIT,
            .generation = record.flags & FROZEN_FLAG ? GCD_CLR_FROZEN : generation,
        };
        bool holds_young = address == current && start_offset != UINT32_MAX && generation == GCD_CLR_GEN2;
        if (!(holds_young ? add_young_segment(from, region, start_offset) : add_region(from, region)))
            return false;
    }
    return true;
}

/* They hold no object, so a list that makes no sense is only left out. */
static void count_free_regions(reading *from, uint64_t lists, uint64_t count)
{
    for (uint64_t i = 0; lists && i < count; i++) {
        uint64_t address = gcd_space_u64(from->space, lists + i * FREE_LIST_SIZE + FREE_LIST_HEAD);
        gcd_chain chain = {0};
        for (region_record record; gcd_chain_goes_on(&chain, address); address = record.next) {
            if (from->free_count++ >= GCD_CLR_MAX_REGIONS ||
                !gcd_space_read(from->space, address, &record, sizeof record))
                return;
            uint64_t size = record.committed - record.first_object / COMMIT_UNIT * COMMIT_UNIT;
            if (record.committed <= record.reserved && size <= GCD_CLR_MAX_HEAP_BYTES)
                from->gc->idle_committed_bytes += size;
        }
    }
}

/* Each heap has a record, and the latest is kept. */
static void read_out_of_memory(reading *from)
{
    static const char *const reasons[] = {
        "the generation's budget was used up",
        "no more memory could be committed",
        "no more address space could be reserved",
        "there was no room for a large object",
        "memory ran low during a GC",
        "a full GC could not be done",
    };
    out_of_memory_record record;
    gcd_space_read(from->space, address_of(from, OUT_OF_MEMORY), &record, sizeof record);
    if (record.reason == 0 || record.reason > EP_COUNT_OF(reasons) || record.gc_number < from->failed_at_gc)
        return;
    from->failed_at_gc = record.gc_number;
    (void)snprintf(from->gc->out_of_memory, sizeof from->gc->out_of_memory,
                   "allocating %s bytes failed after GC number %s: %s", gcd_count_text(record.size).text,
                   gcd_count_text(record.gc_number).text, reasons[record.reason - 1]);
}

/* The card table starts with a record of its own size and of the addresses that it covers. */
static void read_reservation(const reading *from, bool has_regions)
{
    struct {
        uint64_t references, size, next, lowest, highest;
    } table;
    uint64_t address = gcd_space_u64(from->space, block_word(from, BOOKKEEPING));
    gcd_space_read(from->space, address, &table, sizeof table);
    from->gc->tables_start = address;
    from->gc->tables_end = address + table.size;
    from->gc->reserved_start = has_regions ? table.lowest : 0;
    from->gc->reserved_end = has_regions ? table.highest : 0;
}

static bool read_heap(reading *from, uint32_t number)
{
    uint32_t start_offset = listed_offset(from, GENERATION_OFFSETS, 2);
    bool has_regions = start_offset == UINT32_MAX;
    for (gcd_clr_generation list = has_regions ? GCD_CLR_GEN0 : GCD_CLR_GEN2; list <= GCD_CLR_PINNED; list++)
        if (!read_list(from, list, start_offset))
            return false;
    from->gc->finalizer_queues[number] = gcd_space_u64(from->space, address_of(from, FINALIZER_QUEUE));
    read_out_of_memory(from);
    read_reservation(from, has_regions);
    if (has_regions)
        count_free_regions(from, address_of(from, FREE_REGIONS), FREE_LIST_KINDS);
    if (has_regions && number == 0) {
        count_free_regions(from, block_word(from, REGIONS_TO_DECOMMIT), FREE_LIST_KINDS);
        count_free_regions(from, block_word(from, FREE_HUGE_REGIONS), 1);
    }
    return true;
}

static int by_start(const void *left, const void *right)
{
    const gcd_clr_region *a = left, *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static bool sort_regions(const reading *from)
{
    gcd_clr_gc *gc = from->gc;
    qsort(gc->regions, gc->region_count, sizeof *gc->regions, by_start);
    for (size_t i = 1; i < gc->region_count; i++)
        if (gc->regions[i - 1].end > gc->regions[i].start)
            return fail_damaged(from, "has two that overlap");
    return true;
}

gcd_clr_activity gcd_clr_gc_activity(gcd_clr *clr)
{
    const gcd_clr_runtime *runtime = gcd_clr_runtime_of(clr);
    reading from = {.space = gcd_clr_space(clr), .block = runtime->gc_variables};
    if (gcd_space_u32(from.space, block_word(&from, INCONSISTENT)))
        return GCD_CLR_GC_COLLECTING;
    if (gcd_space_u64(from.space, runtime->suspending_thread))
        return GCD_CLR_GC_SUSPENDING;
    bool sweeps = gcd_space_u32(from.space, block_word(&from, BACKGROUND_STATE)) == BACKGROUND_SWEEPING;
    return sweeps ? GCD_CLR_GC_SWEEPING : GCD_CLR_GC_IDLE;
}

bool gcd_clr_gc_read(gcd_clr *clr, gcd_clr_gc *gc, ep_error *error)
{
    const gcd_clr_runtime *runtime = gcd_clr_runtime_of(clr);
    reading from = {.space = gcd_clr_space(clr), .block = runtime->gc_variables, .gc = gc, .error = error};
    gcd_clr_gc_free(gc);
    gc->is_server = gcd_space_u32(from.space, runtime->gc_kind) == SERVER_GC;
    gc->heap_count = gc->is_server ? gcd_space_u32(from.space, block_word(&from, HEAP_COUNT)) : 1;
    gc->handle_table_map = block_word(&from, HANDLE_TABLE_MAP);
    bool ok =
        (gc->heap_count && gc->heap_count <= GCD_CLR_MAX_HEAPS) || fail_damaged(&from, "cannot be read");
    uint64_t heaps = gc->is_server ? gcd_space_u64(from.space, block_word(&from, HEAPS)) : 0;
    for (uint32_t i = 0; ok && i < gc->heap_count; i++) {
        from.heap = gc->is_server ? gcd_space_u64(from.space, heaps + (uint64_t)i * 8) : 0;
        ok = gc->is_server && !from.heap ? fail_damaged(&from, "cannot be read") : read_heap(&from, i);
    }
    ep_id_map_free(&from.seen);
    return ok && sort_regions(&from);
}

void gcd_clr_gc_free(gcd_clr_gc *gc)
{
    free(gc->regions);
    *gc = (gcd_clr_gc){0};
}

size_t gcd_clr_gc_region_from(const gcd_clr_gc *gc, uint64_t address)
{
    return EP_FIRST_ABOVE(gc->regions, gc->region_count, end, address);
}

const gcd_clr_region *gcd_clr_gc_region_at(const gcd_clr_gc *gc, uint64_t address)
{
    size_t index = gcd_clr_gc_region_from(gc, address);
    return index < gc->region_count && gc->regions[index].start <= address ? &gc->regions[index] : NULL;
}

/* Large objects. */

#define LEAST_SKIPPED 65536U

bool gcd_next_large_object(gcd_clr *clr, const gcd_clr_region *region, gcd_large_object *object)
{
    uint64_t address = object->address ? object->address + object->size : region->start;
    uint64_t rest = region->end - address;
    *object = (gcd_large_object){.address = address, .size = rest, .needed_size = rest};
    if (rest == 0 || (region->generation != GCD_CLR_LARGE && region->generation != GCD_CLR_PINNED))
        return rest != 0;

    const gcd_clr_type *type = gcd_clr_type_of_object(clr, address);
    uint64_t length =
        type && type->component_size ? gcd_space_u32(gcd_clr_space(clr), address + GCD_CLR_LENGTH_OFFSET) : 1;
    uint64_t size = type ? gcd_object_stride(type->base_size + type->component_size * length) : 0;
    if (size < GCD_CLR_MIN_OBJECT_SIZE || size > rest) {
        object->slot_count = rest / 8;
        return true;
    }
    for (uint32_t i = 0; i < type->run_count; i++)
        object->slot_count += type->runs[i].count * length;
    object->size = size;
    object->is_free = type->is_free;
    object->needed_size =
        object->slot_count == 0 && size >= GCD_KEPT_START + LEAST_SKIPPED ? GCD_KEPT_START : size;
    return true;
}
