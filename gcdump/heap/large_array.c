#include "gcdump/heap/large_array.h"

#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

#define HUGE_PAGE ((size_t)2 << 20)

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif

static size_t bytes_before_huge_page(const char *array)
{
    return -(uintptr_t)array % HUGE_PAGE;
}

void gcd_advise_whole_huge_pages(const void *bytes, size_t size, int advice)
{
    size_t lead = bytes_before_huge_page(bytes);
    if (size >= lead + HUGE_PAGE)
        madvise((char *)bytes + lead, (size - lead) / HUGE_PAGE * HUGE_PAGE, advice);
}

void *gcd_large_array(size_t count, size_t item_size)
{
    char *array = calloc(count ? count : 1, item_size);
    size_t size = count * item_size;
    if (array && size >= 2 * HUGE_PAGE)
        gcd_advise_whole_huge_pages(array, size, MADV_HUGEPAGE);
    return array;
}

void *gcd_large_array_fit(void *array, size_t count, size_t item_size)
{
    void *fitted = array ? realloc(array, (count ? count : 1) * item_size) : NULL;
    return fitted ? fitted : array;
}

/* A kernel before 5.14 refuses the advice, which leaves the faults to the caller. */
static void populate(void *argument)
{
    const gcd_prefault *prefault = argument;
    for (size_t offset = 0; offset + 2 * HUGE_PAGE <= prefault->size; offset += HUGE_PAGE) {
        for (size_t i = 0; i < prefault->count; i++) {
            char *array = prefault->arrays[i];
            if (array)
                madvise(array + bytes_before_huge_page(array) + offset, HUGE_PAGE, MADV_POPULATE_WRITE);
        }
    }
}

void gcd_prefault_start(gcd_prefault *prefault, void *const *arrays, size_t count, size_t size)
{
    *prefault = (gcd_prefault){.arrays = arrays, .count = count, .size = size};
    if (size >= 2 * HUGE_PAGE)
        gcd_side_task_start(&prefault->task, populate, prefault);
}

void gcd_prefault_finish(gcd_prefault *prefault)
{
    gcd_side_task_finish(&prefault->task);
}
