#include "runtime/hosts/builtin/side_marks.h"

#include <sys/mman.h>

enum {
    REFILL_SIZE = 64
};

static inline size_t bit_of(const gcheap_header *header)
{
    return (uintptr_t)header % ((uintptr_t)1 << GCHEAP_REGION_BITS) >> GCHEAP_GRANULE_BITS;
}

static inline size_t region_of(const gcheap_header *header)
{
    return ((uintptr_t)header >> GCHEAP_REGION_BITS) % (1U << (GCHEAP_ADDRESS_BITS - GCHEAP_REGION_BITS));
}

/* Only the pages that are touched become resident. */
static void *map_zeroed(size_t size)
{
    void *memory =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    (void)madvise(memory, size, MADV_NOHUGEPAGE);
    return memory;
}

gcheap_side_marks *gcheap_side_marks_new(void)
{
    return map_zeroed(sizeof(gcheap_side_marks));
}

static gcheap_region *add_region(gcheap_side_marks *marks, const gcheap_header *header)
{
    gcheap_region *region = marks->out_of_memory ? NULL : map_zeroed(sizeof *region);
    marks->out_of_memory = !region;
    if (!region)
        return NULL;
    region->start = (uintptr_t)header >> GCHEAP_REGION_BITS << GCHEAP_REGION_BITS;
    region->next = marks->first_region;
    return marks->regions[region_of(header)] = marks->first_region = region;
}

bool gcheap_side_is_marked(const gcheap_side_marks *marks, const gcheap_header *header)
{
    const gcheap_region *region = marks->regions[region_of(header)];
    return region && (region->reached[bit_of(header) / 64] >> bit_of(header) % 64 & 1);
}

bool gcheap_side_mark(gcheap_side_marks *marks, const gcheap_header *header)
{
    gcheap_region *region = marks->regions[region_of(header)];
    if (!region && !(region = add_region(marks, header)))
        return false;
    size_t word = bit_of(header) / 64;
    uint64_t bit = UINT64_C(1) << bit_of(header) % 64;
    if (region->reached[word] & bit)
        return false;
    region->reached[word] |= bit;
    if (marks->depth < GCHEAP_SIDE_STACK_SIZE) {
        __builtin_prefetch(header);
        marks->stack[marks->depth++] = header;
    } else {
        region->spilled[word] |= bit;
        region->spilled_count++;
        marks->spilled_count++;
    }
    return true;
}

/* The cursor goes round, so that no stretch of the bitmap is searched twice for one lap. */
static const gcheap_header *take_spilled(gcheap_region *region)
{
    while (!region->spilled[region->cursor])
        region->cursor = (region->cursor + 1) % GCHEAP_REGION_WORDS;
    uint64_t *word = &region->spilled[region->cursor];
    size_t bit = region->cursor * 64 + (size_t)__builtin_ctzll(*word);
    *word &= *word - 1;
    region->spilled_count--;
    return (const gcheap_header *)(region->start + (bit << GCHEAP_GRANULE_BITS));
}

/* A few at a time, which leaves the stack room for what they lead to. */
static void refill(gcheap_side_marks *marks)
{
    for (gcheap_region *region = marks->first_region; region; region = region->next) {
        while (region->spilled_count > 0 && marks->depth < REFILL_SIZE) {
            marks->stack[marks->depth] = take_spilled(region);
            __builtin_prefetch(marks->stack[marks->depth++]);
            marks->spilled_count--;
        }
    }
}

const gcheap_header *gcheap_side_take(gcheap_side_marks *marks)
{
    if (marks->depth == 0 && marks->spilled_count > 0)
        refill(marks);
    return marks->depth > 0 ? marks->stack[--marks->depth] : NULL;
}
