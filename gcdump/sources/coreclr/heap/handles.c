/* Reads the GC's handles. A map lists buckets, a bucket has a table for each processor, and a table is a
 * list of segments. A segment's header gives the type of each of its blocks of handles. */
#include <string.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"
#include "gcdump/heap/limits.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/values/value.h"

/* The handle of an object that was handed to native code through ComWrappers is a root only while native code
 * counts a reference to the wrapper.
 *
 * A wrapper starts with its handle, which confirms it, and then its counts. From .NET 10 on the handle's
 * object points at the wrapper. Before that the object's sync block leads to a hash table of its wrappers.
 * Neither the table of sync blocks nor that hash table has a fixed place, so each is known by what it leads
 * to. */

/* What has been found out so far. */
typedef struct com_wrappers {
    gcd_clr *clr;
    uint64_t sync_table;
    uint32_t map_offset;
    unsigned searches;
} com_wrappers;

enum {
    WRAPPER_COUNTS = 8,
    /* The 32 bits before an object. */
    HEADER_KIND = 0x0C000000,
    HEADER_HAS_SYNC_BLOCK = 0x08000000,
    HEADER_INDEX = 0x03FFFFFF,
    SYNC_ENTRY_SIZE = 16,
    SYNC_BLOCK_INTEROP = 56,
    MOST_INTEROP_SIZE = 256,
    MOST_MAP_ENTRIES = 256,
    INTERFACE_BLOCK_SIZE = 64, /* An aligned block of interface pointers starts with their wrapper. */
    MOST_SEARCHES = 16,
};

/* Between the two counts, of references and of a tracker's references. */
#define IS_BEING_DESTROYED UINT64_C(0x80000000)

static uint64_t wrapper_in_map(gcd_address_space *space, uint64_t map, uint64_t handle)
{
    uint64_t entries = gcd_space_u64(space, map), count = gcd_space_u32(space, map + 8);
    for (uint64_t i = 0; i < count && count <= MOST_MAP_ENTRIES; i++) {
        uint64_t interface = gcd_space_u64(space, entries + i * 16 + 8);
        uint64_t wrapper = gcd_space_u64(space, interface / INTERFACE_BLOCK_SIZE * INTERFACE_BLOCK_SIZE);
        if (gcd_space_u64(space, wrapper) == handle)
            return wrapper;
    }
    return 0;
}

static uint64_t wrapper_by_sync_block(com_wrappers *wrappers, uint64_t handle, uint64_t object)
{
    gcd_clr *clr = wrappers->clr;
    gcd_address_space *space = clr->space;
    uint32_t header = gcd_space_u32(space, object - 4);
    if ((header & HEADER_KIND) != HEADER_HAS_SYNC_BLOCK)
        return 0;
    uint64_t entry = (uint64_t)(header & HEADER_INDEX) * SYNC_ENTRY_SIZE;
    bool searches = !wrappers->map_offset && wrappers->searches++ < MOST_SEARCHES;
    for (uint64_t i = 0; searches && !wrappers->sync_table && i < clr->global_count; i++) {
        uint64_t table = gcd_space_u64(space, gcd_space_u64(space, clr->globals + i * 8));
        if (gcd_space_u64(space, table + entry + 8) == object &&
            gcd_space_u64(space, gcd_space_u64(space, table + entry) + SYNC_BLOCK_INTEROP))
            wrappers->sync_table = table;
    }
    uint64_t interop =
        gcd_space_u64(space, gcd_space_u64(space, wrappers->sync_table + entry) + SYNC_BLOCK_INTEROP);
    for (uint32_t offset = 8; searches && !wrappers->map_offset && offset < MOST_INTEROP_SIZE; offset += 8)
        if (wrapper_in_map(space, gcd_space_u64(space, interop + offset), handle))
            wrappers->map_offset = offset;
    return wrapper_in_map(space, gcd_space_u64(space, interop + wrappers->map_offset), handle);
}

/* False if the handle's wrapper cannot be found. */
static bool count_of_wrapper(com_wrappers *wrappers, uint64_t handle, uint64_t object, uint64_t *count)
{
    gcd_clr *clr = wrappers->clr;
    uint64_t wrapper = clr->profile.major >= 10
                           ? (uint64_t)gcd_clr_integer_member(clr, gcd_clr_object(clr, object), "_wrapper")
                           : wrapper_by_sync_block(wrappers, handle, object);
    *count = gcd_space_u64(clr->space, wrapper + WRAPPER_COUNTS) & ~IS_BEING_DESTROYED;
    return gcd_space_u64(clr->space, wrapper) == handle;
}

/* The tables. */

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
    com_wrappers wrappers;
} reading;

typedef struct block {
    uint64_t handles[HANDLES_IN_BLOCK];
} block;

static bool read_block(const reading *from, uint64_t segment, unsigned number, block *into)
{
    return number < BLOCKS &&
           gcd_space_read(from->space, segment + HEADER_SIZE + number * sizeof *into, into, sizeof *into);
}

void gcd_clr_snapshot_add_root(gcd_clr_snapshot *snapshot, gcd_clr_root root)
{
    if (root.address == 0 || snapshot->failed)
        return;
    if (snapshot->root_count < GCD_MAX_ROOTS &&
        ep_array_reserve(&snapshot->roots, &snapshot->root_capacity, snapshot->root_count + 1, sizeof root))
        snapshot->roots[snapshot->root_count++] = root;
    else
        snapshot->failed = true;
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
        if (!count_of_wrapper(&from->wrappers, handle, object, &count))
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

/* Counts a block of handles that lies at `address`. The mask has a bit for each that is free. False when out
 * of memory. */
static bool count_handles(gcd_handle_census *census, unsigned type, bool pins, uint64_t address,
                          const uint64_t *targets, uint64_t free_mask)
{
    for (unsigned i = 0; i < HANDLES_IN_BLOCK; i++) {
        if (!targets[i]) {
            census->without_target[type] += !(free_mask >> i & 1);
            continue;
        }
        census->with_target[type]++;
        if (!pins)
            continue;
        if (!ep_array_reserve(&census->pins, &census->pin_capacity, census->pin_count + 1, sizeof(gcd_pin)))
            return false;
        census->pins[census->pin_count++] =
            (gcd_pin){.handle = address + i * sizeof *targets, .address = targets[i]};
    }
    return true;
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
            !count_handles(&from->snapshot->handles, type, type == PINNED || type == ASYNC_PINNED, first,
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
