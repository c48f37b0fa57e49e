/* Reads the GC's handles. A map lists buckets, a bucket has a table for each processor, and a table is a
 * list of segments. A segment's header gives the type of each of its blocks of handles. */
#include <string.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/coreclr/heap/com_wrappers.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"

enum {
    BUCKETS = 10,
    MAX_TABLES = 8192,
    FEWEST_TYPES = 12,
    SEGMENT_ALIGNMENT = 65536,
    HEADER_SIZE = 4096,
    BLOCKS = 120,
    HANDLES_IN_BLOCK = 64,
    /* In a segment's header. Six bytes for each type of handle lie between TYPE_LISTS and the link. */
    FREE_MASKS = 600,
    BLOCK_TYPES = 1560,
    EXTRA_BLOCKS = 1680,
    TYPE_LISTS = 1920,
    /* From the link. */
    OWNER = 8,
    BLOCKS_IN_USE = 18,
};

enum {
    WEAK_SHORT = 0,
    WEAK_LONG = 1,
    STRONG = 2,
    PINNED = 3,
    COUNTED = 5,
    DEPENDENT = 6,
    ASYNC_PINNED = 7,
    SIZED = 8,
    WEAK_COM = 9,
    WEAK_INTERIOR = 10,
};

typedef struct reading {
    gcd_clr_snapshot *snapshot;
    gcd_address_space *space;
    uint32_t type_count;
    uint32_t first_segment, link; /* Offsets in a table and in a segment. */
    ep_id_map seen;
    gcd_com_wrappers wrappers;
} reading;

typedef struct block {
    uint64_t handles[HANDLES_IN_BLOCK];
} block;

static bool read_block(const reading *from, uint64_t segment, unsigned number, block *into)
{
    return number < BLOCKS &&
           gcd_space_read(from->space, segment + HEADER_SIZE + number * sizeof *into, into, sizeof *into);
}

static void add_dependent(gcd_clr_snapshot *snapshot, gcd_clr_dependent pair)
{
    if (pair.value == 0 || pair.value == pair.key)
        return;
    if (snapshot->dependent_count < GCD_MAX_ROOTS &&
        ep_array_reserve(&snapshot->dependents, &snapshot->dependent_capacity, snapshot->dependent_count + 1,
                         sizeof pair))
        snapshot->dependents[snapshot->dependent_count++] = pair;
    else
        snapshot->failed = true;
}

static void add_handle(reading *from, unsigned type, uint64_t handle, uint64_t object, uint64_t extra)
{
    gcd_clr_snapshot *snapshot = from->snapshot;
    uint64_t count;
    gcd_clr_root root = {.address = object};
    snapshot->handle_count++;
    switch (type) {
    case DEPENDENT:
        add_dependent(snapshot, (gcd_clr_dependent){.key = object, .value = extra});
        return;
    case WEAK_LONG:
        root.kind = GCD_CLR_ROOT_WEAK;
        break;
    case STRONG:
    case SIZED:
        root.kind = GCD_CLR_ROOT_STRONG;
        break;
    case PINNED:
    case ASYNC_PINNED:
        root.kind = GCD_CLR_ROOT_PINNING;
        break;
    case COUNTED:
        if (!gcd_com_wrapper_count(&from->wrappers, handle, object, &count))
            root.kind = GCD_CLR_ROOT_UNCERTAIN_HANDLE;
        else
            root.kind = count ? GCD_CLR_ROOT_COUNTED : GCD_CLR_ROOT_WEAK;
        break;
    case WEAK_SHORT:
    case WEAK_COM:
    case WEAK_INTERIOR:
        return;
    default:
        root.kind = GCD_CLR_ROOT_UNCERTAIN_HANDLE;
    }
    gcd_clr_snapshot_add_root(snapshot, root);
}

static bool read_segment(reading *from, uint64_t segment)
{
    uint8_t header[HEADER_SIZE];
    if (!gcd_space_read(from->space, segment, header, sizeof header))
        return false;
    for (unsigned number = 0; number < header[from->link + BLOCKS_IN_USE]; number++) {
        unsigned type = header[BLOCK_TYPES + number];
        block objects, extras = {0};
        if (type >= from->type_count - 1) /* Free, or the extra words of another block. */
            continue;
        if (!read_block(from, segment, number, &objects) ||
            (type == DEPENDENT && !read_block(from, segment, header[EXTRA_BLOCKS + number], &extras)))
            return false;
        uint64_t first = segment + HEADER_SIZE + number * sizeof objects, free_mask;
        memcpy(&free_mask, header + FREE_MASKS + number * sizeof free_mask, sizeof free_mask);
        from->snapshot->failed |=
            !gcd_count_handles(&from->snapshot->handles, type, type == PINNED || type == ASYNC_PINNED, first,
                               objects.handles, free_mask);
        for (uint64_t i = 0; i < HANDLES_IN_BLOCK; i++)
            if (objects.handles[i])
                add_handle(from, type, first + i * 8, objects.handles[i], extras.handles[i]);
    }
    return true;
}

static bool is_new(reading *from, uint64_t address)
{
    if (ep_id_map_find(&from->seen, address))
        return false;
    from->snapshot->failed |= !ep_id_map_add(&from->seen, address, 0);
    return !from->snapshot->failed;
}

static bool is_segment_of(const reading *from, uint64_t segment, uint64_t table)
{
    return table && segment && segment % SEGMENT_ALIGNMENT == 0 &&
           gcd_space_u64(from->space, segment + from->link + OWNER) == table;
}

/* The number of types belongs to the GC, which may be of a later version than the runtime. It moves a table's
 * first segment and that segment's pointer back, so only the right number finds both. */
static bool find_type_count(reading *from, uint64_t table)
{
    for (from->type_count = FEWEST_TYPES; from->type_count <= GCD_CLR_HANDLE_TYPES; from->type_count++) {
        from->first_segment = (from->type_count * 4 + 7) / 8 * 8;
        from->link = TYPE_LISTS + 6 * from->type_count;
        if (is_segment_of(from, gcd_space_u64(from->space, table + from->first_segment), table))
            return true;
    }
    return false;
}

/* Nothing tells how many tables there are, so the first word that is not a new table ends them. */
static bool read_bucket(reading *from, uint64_t bucket)
{
    uint64_t tables = gcd_space_u64(from->space, bucket);
    if (!find_type_count(from, gcd_space_u64(from->space, tables)))
        return false;
    for (uint64_t i = 0; i < (from->snapshot->gc.is_server ? MAX_TABLES : 1); i++) {
        uint64_t table = gcd_space_u64(from->space, tables + i * 8);
        uint64_t segment = gcd_space_u64(from->space, table + from->first_segment);
        if (!is_segment_of(from, segment, table) || !is_new(from, table))
            return i >= from->snapshot->gc.heap_count;
        for (; segment; segment = gcd_space_u64(from->space, segment + from->link))
            if (!is_segment_of(from, segment, table) || !is_new(from, segment) ||
                !read_segment(from, segment))
                return false;
    }
    return true;
}

static bool read_maps(reading *from)
{
    for (uint64_t map = from->snapshot->gc.handle_table_map; map; map = gcd_space_u64(from->space, map + 8)) {
        uint64_t buckets[BUCKETS];
        if (!is_new(from, map) ||
            !gcd_space_read(from->space, gcd_space_u64(from->space, map), buckets, sizeof buckets))
            return false;
        for (unsigned i = 0; i < BUCKETS; i++)
            if (buckets[i] && !read_bucket(from, buckets[i]))
                return false;
    }
    return from->snapshot->handle_count > 0;
}

void gcd_clr_snapshot_handles(gcd_clr_snapshot *snapshot, gcd_clr *clr)
{
    reading from = {.snapshot = snapshot, .space = gcd_clr_space(clr), .wrappers.clr = clr};
    if (!read_maps(&from))
        snapshot->unread_roots = "the handle tables";
    ep_id_map_free(&from.seen);
}
