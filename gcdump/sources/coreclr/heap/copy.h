/* Copies the regions of a stopped process: as they are, which is as fast as memory allows, or else packed. */
#ifndef GCD_CORECLR_HEAP_COPY_H
#define GCD_CORECLR_HEAP_COPY_H

#include "gcdump/sources/coreclr/heap/image.h"

/* Set the first three, and zero the rest. The bulk of a large object without references is left out, and
 * reads as zeros through its region. */
typedef struct gcd_copy {
    gcd_image *image;
    const gcd_memory_options *options;
    bool keeps_contents; /* Otherwise the insides of strings and buffers may read as zeros too. */

    /* The image's store owns the blocks. */
    gcd_block *pool;  /* Memory that was touched before the stop, so that the copy meets no page fault. */
    gcd_block *rest;  /* For regions that do not fit there, or are mostly left out. */
    gcd_vault *vault; /* In place of both, if they do not fit. */
    uint64_t pool_used, vault_size, vault_charge;
    struct gcd_piece *pieces;
    size_t piece_count, piece_capacity;
} gcd_copy;

/* Call it while the process runs, with a recent list of its regions. */
bool gcd_copy_prepare(gcd_copy *copy, const gcd_clr_gc *gc, ep_error *error);
/* Copies the regions of the image's snapshot. It may be called again for another snapshot. */
bool gcd_copy_regions(gcd_copy *copy, ep_error *error);
/* Gives those regions their bytes. The process may run again. */
bool gcd_copy_finish(gcd_copy *copy, ep_error *error);
/* Reads the process as it was copied. What the copy lacks comes from `process`, and the bulk of a large
 * object only if that object is still there. Returns how many bytes from the start could be read. */
size_t gcd_copy_read(const gcd_copy *copy, const gcd_memory_source *process, uint64_t address, void *bytes,
                     size_t size);
void gcd_copy_free(gcd_copy *copy);

#endif
