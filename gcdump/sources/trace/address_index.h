/* Numbers a dump's objects, and finds the number of an address, with no table of objects.
 *
 * A heap is dense, so the index is a bit for each pointer-sized word of address space, and an
 * object's number is the count of bits before its own. That holds in whatever order the objects were
 * reported. Addresses that would make the bitmap wasteful (unaligned, or far from others) are outliers:
 * they go in a hash table, and are numbered after the rest. */
#ifndef GCD_ADDRESS_INDEX_H
#define GCD_ADDRESS_INDEX_H

#include "gcdump/heap/graph.h"

typedef struct gcd_address_index {
    unsigned shift;    /* From an address to its bit. */
    size_t max_chunks; /* Keeps the memory in proportion to the number of objects. */

    ep_id_map chunk_by_key; /* To a pointer. */
    /* By the low bits of the key, which for a heap in one piece finds every chunk without hashing. */
    struct gcd_address_shortcut *shortcuts;
    size_t shortcut_mask;
    struct gcd_address_chunk *chunks;
    size_t chunk_count, chunk_capacity, spare_chunks;

    ep_id_map outlier_numbers; /* By address. Until the seal, the value is the object's ordinal. */
    uint64_t *outliers;
    size_t outlier_count, outlier_capacity;

    /* The ordinals, in the order reported, of objects whose address was taken. Ascending after the seal. */
    uint32_t *repeats;
    size_t repeat_count, repeat_capacity;

    uint32_t added, count; /* With and without the repeats; count is set by the seal. */
} gcd_address_index;

void gcd_address_index_free(gcd_address_index *index);

/* These three give false when out of memory. */
bool gcd_address_index_init(gcd_address_index *index, uint8_t pointer_size, uint64_t expected_objects);
bool gcd_address_index_add(gcd_address_index *index, const uint64_t *addresses, const uint64_t *sizes,
                           size_t count);
bool gcd_address_index_seal(gcd_address_index *index);

/* Gives `first` plus each address's number, or first - 1 where there is no object, and returns how many
 * of those there were. Thread-safe. */
size_t gcd_address_index_resolve(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                                 gcd_node first, gcd_node *nodes);

/* The same, but quicker, for addresses that were all added. False if one turns out not to have been. */
bool gcd_address_index_number(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                              gcd_node first, gcd_node *nodes);
bool gcd_address_index_is_repeat(const gcd_address_index *index, uint32_t ordinal);

/* For listing the addresses in the order of their numbers, a part at a time. Thread-safe. */
#define GCD_ADDRESS_PART_CAPACITY ((size_t)1 << 17)
size_t gcd_address_index_parts(const gcd_address_index *index);
size_t gcd_address_index_list(const gcd_address_index *index, size_t part, uint64_t *addresses);

#endif
