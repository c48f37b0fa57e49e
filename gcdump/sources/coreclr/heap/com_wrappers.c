/* A wrapper starts with its handle, which confirms it, and then its counts. From .NET 10 on the handle's
 * object points at the wrapper. Before that the object's sync block leads to a hash table of its wrappers.
 * Neither the table of sync blocks nor that hash table has a fixed place, so each is known by what it leads
 * to. */
#include "gcdump/sources/coreclr/heap/com_wrappers.h"

#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/values/value.h"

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

static uint64_t wrapper_by_sync_block(gcd_com_wrappers *wrappers, uint64_t handle, uint64_t object)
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

bool gcd_com_wrapper_count(gcd_com_wrappers *wrappers, uint64_t handle, uint64_t object, uint64_t *count)
{
    gcd_clr *clr = wrappers->clr;
    uint64_t wrapper = clr->profile.major >= 10
                           ? (uint64_t)gcd_clr_integer_member(clr, gcd_clr_object(clr, object), "_wrapper")
                           : wrapper_by_sync_block(wrappers, handle, object);
    *count = gcd_space_u64(clr->space, wrapper + WRAPPER_COUNTS) & ~IS_BEING_DESTROYED;
    return gcd_space_u64(clr->space, wrapper) == handle;
}
