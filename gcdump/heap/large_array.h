/* Memory for arrays with an entry for each node or edge. */
#ifndef GCD_LARGE_ARRAY_H
#define GCD_LARGE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

#include "gcdump/base/pipeline.h"

/* Zeroed, for free(); NULL only when out of memory. A large one asks for huge pages, which spare most
 * page faults and TLB misses. */
void *gcd_large_array(size_t count, size_t item_size);
/* Gives back the room past `count` items, if it can. NULL stays NULL. */
void *gcd_large_array_fit(void *array, size_t count, size_t item_size);
/* madvise, for the huge pages that lie wholly within the range. */
void gcd_advise_whole_huge_pages(const void *bytes, size_t size, int advice);

typedef struct gcd_prefault {
    void *const *arrays;
    size_t count, size;
    gcd_side_task task;
} gcd_prefault;

/* Has another thread map the first `size` bytes of each array, ahead of a caller that will fill them side by
 * side. Their content is untouched. The list and the arrays must last until the finish. */
void gcd_prefault_start(gcd_prefault *prefault, void *const *arrays, size_t count, size_t size);
void gcd_prefault_finish(gcd_prefault *prefault);

#endif
