#include "gcdump/sources/trace/address_index.h"

#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/codec.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/large_array.h"

enum {
    CHUNK_SHIFT = 17,
    WORD_BITS = 32,
    CHUNK_WORDS = (1 << CHUNK_SHIFT) / WORD_BITS,
    MOST_SLAB_CHUNKS = 512,
    FREE_CHUNKS = 512,        /* 16 MB, whatever the number of objects. */
    OBJECTS_PER_CHUNK = 2048, /* Then 16 bytes for each. */
    LOOKAHEAD = 64,
};

/* An object this large starts no chunk: its neighbours are as likely to be large. */
#define LARGE_OBJECT ((uint64_t)16 << 10)

_Static_assert(GCD_ADDRESS_PART_CAPACITY == 1 << CHUNK_SHIFT, "a part holds a chunk");

/* The count sits beside the bits, so a lookup misses the cache once at most. */
typedef struct word {
    uint32_t bits, before;
} word;

typedef struct gcd_address_chunk {
    uint64_t key;
    word *words;
    bool starts_slab; /* Chunks are cut from slabs, which are large enough for huge pages. */
} chunk;

typedef struct gcd_address_shortcut {
    uint64_t key;
    word *words;
} shortcut;

bool gcd_address_index_init(gcd_address_index *index, uint8_t pointer_size, uint64_t expected_objects)
{
    *index = (gcd_address_index){.shift = pointer_size == 8 ? 3 : 2,
                                 .max_chunks = FREE_CHUNKS + (size_t)(expected_objects / OBJECTS_PER_CHUNK)};
    index->shortcut_mask = SIZE_MAX >> __builtin_clzl(index->max_chunks);
    index->shortcuts = calloc(index->shortcut_mask + 1, sizeof(shortcut));
    if (index->shortcuts)
        index->shortcuts[0].key = 1; /* A free shortcut has a key that belongs elsewhere. */
    return index->shortcuts != NULL;
}

void gcd_address_index_free(gcd_address_index *index)
{
    for (size_t i = 0; i < index->chunk_count; i++)
        if (index->chunks[i].starts_slab)
            free(index->chunks[i].words);
    free(index->chunks);
    free(index->shortcuts);
    free(index->outliers);
    free(index->repeats);
    ep_id_map_free(&index->chunk_by_key);
    ep_id_map_free(&index->outlier_numbers);
}

EP_INLINE bool is_aligned(const gcd_address_index *index, uint64_t address)
{
    return (address & ((1U << index->shift) - 1)) == 0;
}

EP_INLINE uint32_t bit_of(uint64_t address, unsigned shift)
{
    return 1U << (address >> shift) % WORD_BITS;
}

__attribute__((cold, noinline)) static word *find_chunk(const gcd_address_index *index, uint64_t key)
{
    const uint64_t *words = ep_id_map_find(&index->chunk_by_key, key);
    return words ? (word *)(uintptr_t)*words : NULL;
}

/* NULL if the bitmap does not cover the address. Rotating puts the low bits of an unaligned address at
 * the top of the key, where no chunk's has any. */
EP_INLINE word *word_of(const gcd_address_index *index, uint64_t address, unsigned shift)
{
    uint64_t position = address >> shift | address << (64 - shift), key = position >> CHUNK_SHIFT;
    const shortcut *guess = &index->shortcuts[key & index->shortcut_mask];
    if (__builtin_expect(guess->key == key, 1))
        return guess->words + position / WORD_BITS % CHUNK_WORDS;
    word *words = find_chunk(index, key);
    return words ? words + position / WORD_BITS % CHUNK_WORDS : NULL;
}

static bool add_chunk(gcd_address_index *index, uint64_t address)
{
    if (!ep_array_reserve(&index->chunks, &index->chunk_capacity, index->chunk_count + 1, sizeof(chunk)))
        return false;
    chunk added = {.key = address >> index->shift >> CHUNK_SHIFT, .starts_slab = index->spare_chunks == 0};
    if (added.starts_slab) {
        index->spare_chunks =
            index->chunk_count < MOST_SLAB_CHUNKS ? index->chunk_count + 1 : MOST_SLAB_CHUNKS;
        added.words = gcd_large_array(index->spare_chunks * CHUNK_WORDS, sizeof(word));
    } else {
        added.words = index->chunks[index->chunk_count - 1].words + CHUNK_WORDS;
    }
    if (!added.words)
        return false;
    index->spare_chunks--;
    index->shortcuts[added.key & index->shortcut_mask] = (shortcut){added.key, added.words};
    index->chunks[index->chunk_count++] = added;
    return ep_id_map_add(&index->chunk_by_key, added.key, (uintptr_t)added.words) != NULL;
}

static bool add_repeat(gcd_address_index *index, uint32_t ordinal)
{
    if (!ep_array_reserve(&index->repeats, &index->repeat_capacity, index->repeat_count + 1, sizeof ordinal))
        return false;
    index->repeats[index->repeat_count++] = ordinal;
    return true;
}

static bool set_bit(gcd_address_index *index, word *target, uint64_t address, uint32_t ordinal)
{
    uint32_t bit = bit_of(address, index->shift);
    if (target->bits & bit)
        return add_repeat(index, ordinal);
    target->bits |= bit;
    return true;
}

__attribute__((cold, noinline)) static bool add_slowly(gcd_address_index *index, uint64_t address,
                                                       uint64_t size, uint32_t ordinal)
{
    word *target = word_of(index, address, index->shift);
    if (!target && is_aligned(index, address) && size < LARGE_OBJECT &&
        index->chunk_count < index->max_chunks) {
        if (!add_chunk(index, address))
            return false;
        target = word_of(index, address, index->shift);
    }
    if (target)
        return set_bit(index, target, address, ordinal);

    const uint64_t *first = ep_id_map_add(&index->outlier_numbers, address, ordinal);
    if (first && *first != ordinal)
        return add_repeat(index, ordinal);
    if (!first || !ep_array_reserve(&index->outliers, &index->outlier_capacity, index->outlier_count + 1,
                                    sizeof address))
        return false;
    index->outliers[index->outlier_count++] = address;
    return true;
}

/* The words of the next addresses, which are being fetched meanwhile. */
typedef struct lookahead {
    word *words[LOOKAHEAD];
} lookahead;

EP_INLINE void look_at(lookahead *ahead, const gcd_address_index *index, const uint64_t *addresses, size_t i,
                       unsigned shift)
{
    ahead->words[i % LOOKAHEAD] = word_of(index, addresses[i], shift);
    __builtin_prefetch(ahead->words[i % LOOKAHEAD]);
}

EP_INLINE word *next_word(lookahead *ahead, const gcd_address_index *index, const uint64_t *addresses,
                          size_t i, size_t count, unsigned shift)
{
    word *found = ahead->words[i % LOOKAHEAD];
    if (__builtin_expect(i + LOOKAHEAD < count, 1))
        look_at(ahead, index, addresses, i + LOOKAHEAD, shift);
    return found;
}

EP_INLINE void start_looking(lookahead *ahead, const gcd_address_index *index, const uint64_t *addresses,
                             size_t count, unsigned shift)
{
    for (size_t i = 0; i < count && i < LOOKAHEAD; i++)
        look_at(ahead, index, addresses, i, shift);
}

EP_INLINE bool add_shifted(gcd_address_index *index, const uint64_t *addresses, const uint64_t *sizes,
                           size_t count, unsigned shift)
{
    lookahead ahead;
    start_looking(&ahead, index, addresses, count, shift);
    for (size_t i = 0; i < count; i++) {
        word *target = next_word(&ahead, index, addresses, i, count, shift);
        uint32_t bit = bit_of(addresses[i], shift);
        if (__builtin_expect(target && !(target->bits & bit), 1))
            target->bits |= bit;
        else if (!add_slowly(index, addresses[i], sizes[i], index->added + (uint32_t)i))
            return false;
    }
    index->added += (uint32_t)count;
    return true;
}

bool gcd_address_index_add(gcd_address_index *index, const uint64_t *addresses, const uint64_t *sizes,
                           size_t count)
{
    return index->shift == 3 ? add_shifted(index, addresses, sizes, count, 3)
                             : add_shifted(index, addresses, sizes, count, 2);
}

/* A chunk may have come to cover an outlier since it was added. */
static bool adopt_outliers(gcd_address_index *index)
{
    size_t kept = 0;
    for (size_t i = 0; i < index->outlier_count; i++) {
        uint64_t address = index->outliers[i];
        word *target = word_of(index, address, index->shift);
        if (!target)
            index->outliers[kept++] = address;
        else if (!set_bit(index, target, address,
                          (uint32_t)ep_id_map_probe(&index->outlier_numbers, address)->value))
            return false;
    }
    index->outlier_count = kept;
    return true;
}

static int by_key(const void *left, const void *right)
{
    uint64_t a = ((const chunk *)left)->key, b = ((const chunk *)right)->key;
    return (a > b) - (a < b);
}

static int by_value(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

bool gcd_address_index_seal(gcd_address_index *index)
{
    if (!adopt_outliers(index))
        return false;
    if (index->chunk_count)
        qsort(index->chunks, index->chunk_count, sizeof(chunk), by_key);
    if (index->repeats)
        qsort(index->repeats, index->repeat_count, sizeof *index->repeats, by_value);
    uint32_t count = 0;
    for (size_t i = 0; i < index->chunk_count; i++) {
        word *words = index->chunks[i].words;
        for (size_t w = 0; w < CHUNK_WORDS; w++) {
            words[w].before = count;
            count += gcd_count_bits(words[w].bits);
        }
    }
    for (size_t i = 0; i < index->outlier_count; i++)
        ep_id_map_probe(&index->outlier_numbers, index->outliers[i])->value = count++;
    index->count = count;
    return true;
}

/* Counts from 1, and gives 0 if there is no such outlier. */
__attribute__((cold, noinline)) static uint32_t outlier_number(const gcd_address_index *index,
                                                               uint64_t address)
{
    const uint64_t *number = ep_id_map_find(&index->outlier_numbers, address);
    return number ? (uint32_t)*number + 1 : 0;
}

EP_INLINE size_t resolve_shifted(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                                 gcd_node first, gcd_node *nodes, unsigned shift)
{
    size_t missing = 0;
    lookahead ahead;
    start_looking(&ahead, index, addresses, count, shift);
    for (size_t i = 0; i < count; i++) {
        const word *found = next_word(&ahead, index, addresses, i, count, shift);
        /* The address's own bit goes to the top, with those before it below. */
        uint32_t bits = found ? found->bits << (~addresses[i] >> shift) % WORD_BITS : 0;
        uint32_t number;
        if (__builtin_expect(bits >> (WORD_BITS - 1), 1)) {
            number = found->before + gcd_count_bits(bits);
        } else {
            number = outlier_number(index, addresses[i]);
            missing += number == 0;
        }
        nodes[i] = first - 1 + number;
    }
    return missing;
}

EP_INLINE size_t resolve(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                         gcd_node first, gcd_node *nodes)
{
    return index->shift == 3 ? resolve_shifted(index, addresses, count, first, nodes, 3)
                             : resolve_shifted(index, addresses, count, first, nodes, 2);
}

#ifdef __x86_64__
__attribute__((target("popcnt"))) static size_t resolve_with_popcnt(const gcd_address_index *index,
                                                                    const uint64_t *addresses, size_t count,
                                                                    gcd_node first, gcd_node *nodes)
{
    return resolve(index, addresses, count, first, nodes);
}
#endif

size_t gcd_address_index_resolve(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                                 gcd_node first, gcd_node *nodes)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("popcnt"))
        return resolve_with_popcnt(index, addresses, count, first, nodes);
#endif
    return resolve(index, addresses, count, first, nodes);
}

/* Whether they ascend and none can be an outlier, being aligned and in the chunk of one end. */
static bool ascend_within_bitmap(const gcd_address_index *index, const uint64_t *addresses, size_t count)
{
    unsigned key_shift = index->shift + CHUNK_SHIFT;
    uint64_t first = addresses[0], last = addresses[count - 1], all_bits = first;
    if ((last >> key_shift) - (first >> key_shift) > 1 || !word_of(index, first, index->shift) ||
        !word_of(index, last, index->shift))
        return false;
    for (size_t i = 1; i < count; i++) {
        if (addresses[i - 1] >= addresses[i])
            return false;
        all_bits |= addresses[i];
    }
    return is_aligned(index, all_bits);
}

/* A runtime that walks its heap in address order gives consecutive numbers, which two lookups prove. */
bool gcd_address_index_number(const gcd_address_index *index, const uint64_t *addresses, size_t count,
                              gcd_node first, gcd_node *nodes)
{
    gcd_node ends[2];
    if (count == 0 || !ascend_within_bitmap(index, addresses, count) ||
        gcd_address_index_resolve(index, (const uint64_t[]){addresses[0], addresses[count - 1]}, 2, first,
                                  ends) ||
        ends[1] - ends[0] != count - 1)
        return gcd_address_index_resolve(index, addresses, count, first, nodes) == 0;
    for (uint32_t i = 0; i < count; i++)
        nodes[i] = ends[0] + i;
    return true;
}

bool gcd_address_index_is_repeat(const gcd_address_index *index, uint32_t ordinal)
{
    return index->repeats && bsearch(&ordinal, index->repeats, index->repeat_count, sizeof ordinal, by_value);
}

size_t gcd_address_index_parts(const gcd_address_index *index)
{
    return index->chunk_count +
           (index->outlier_count + GCD_ADDRESS_PART_CAPACITY - 1) / GCD_ADDRESS_PART_CAPACITY;
}

size_t gcd_address_index_list(const gcd_address_index *index, size_t part, uint64_t *addresses)
{
    if (part >= index->chunk_count) {
        size_t first = (part - index->chunk_count) * GCD_ADDRESS_PART_CAPACITY;
        size_t left = index->outlier_count - first;
        size_t count = left < GCD_ADDRESS_PART_CAPACITY ? left : GCD_ADDRESS_PART_CAPACITY;
        memcpy(addresses, index->outliers + first, count * sizeof *addresses);
        return count;
    }
    const chunk listed = index->chunks[part];
    unsigned shift = index->shift;
    size_t count = 0;
    for (size_t w = 0; w < CHUNK_WORDS; w++) {
        uint64_t position = (listed.key << CHUNK_SHIFT) + w * WORD_BITS;
        for (uint32_t bits = listed.words[w].bits; bits; bits &= bits - 1)
            addresses[count++] = (position + (unsigned)__builtin_ctz(bits)) << shift;
    }
    return count;
}
