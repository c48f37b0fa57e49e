#include "runtime/dump/pointers.h"

#include <stdlib.h>

#include "eventpipe/base/search.h"

static int by_address(const void *left, const void *right)
{
    uint64_t a = ((const gcrt_pointer *)left)->address, b = ((const gcrt_pointer *)right)->address;
    return (a > b) - (a < b);
}

/* It also drops repeats. */
void gcrt_pointers_sort(gcrt_pointers *pointers)
{
    if (pointers->count == 0)
        return;
    gcrt_pointer *items = pointers->items;
    qsort(items, pointers->count, sizeof *items, by_address);
    size_t kept = 1;
    for (size_t i = 1; i < pointers->count; i++) {
        if (items[i].address != items[kept - 1].address)
            items[kept++] = items[i];
    }
    pointers->count = kept;
}

bool gcrt_pointers_add(gcrt_pointers *pointers, gcrt_allocator *allocator, uint64_t address)
{
    if (pointers->count == pointers->capacity) {
        gcrt_pointers_sort(pointers);
        /* At least half is left free, so that sorting costs each pointer a logarithm. */
        if (!gcrt_grow_array(allocator, (void *)&pointers->items, &pointers->capacity,
                             2 * pointers->count + 1, sizeof *pointers->items))
            return false;
    }
    pointers->items[pointers->count++] = (gcrt_pointer){.address = address};
    return true;
}

/* The place of the first pointer that is not below the address. */
static size_t place_of(const gcrt_pointers *pointers, uint64_t address)
{
    return EP_FIRST_FROM(pointers->items, pointers->count, address, address);
}

void gcrt_pointers_offer(gcrt_pointers *pointers, uint64_t object, uint64_t size)
{
    gcrt_pointer *items = pointers->items;
    size_t place = pointers->last_place, count = pointers->count;
    /* Most walks go by address, and then the place seldom changes. */
    if ((place > 0 && items[place - 1].address >= object) || (place < count && items[place].address < object))
        place = pointers->last_place = place_of(pointers, object);
    /* A size may count a header that lies before the address, and so reach into the next object. The later
     * start wins. */
    for (; place < count && (items[place].address == object || items[place].address - object < size);
         place++) {
        if (items[place].object < object)
            items[place].object = object;
    }
}

uint64_t gcrt_pointers_resolve(const gcrt_pointers *pointers, uint64_t address, bool interior)
{
    size_t place = place_of(pointers, address);
    if (place == pointers->count || pointers->items[place].address != address)
        return 0;
    uint64_t object = pointers->items[place].object;
    return interior || object == address ? object : 0;
}
