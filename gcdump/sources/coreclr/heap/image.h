/* A runtime with its heap held still: in a core, or in a copy of a running process's regions. */
#ifndef GCD_CORECLR_IMAGE_H
#define GCD_CORECLR_IMAGE_H

#include "gcdump/sources/coreclr/heap/objects.h"
#include "gcdump/sources/malloc/blocks.h"

typedef struct gcd_image gcd_image;

/* The first member of a larger struct, which calloc made. */
struct gcd_image {
    gcd_clr *clr;
    gcd_clr_snapshot snapshot; /* Its regions have their bytes. */
    gcd_store store;
    gcd_malloc malloc;
    uint64_t field_bytes;            /* Set aside from its budget. */
    void (*close)(gcd_image *image); /* Releases the rest of that struct. */
};

/* Sets the budget from the options. */
void gcd_image_start(gcd_image *image, const gcd_memory_options *options, void (*close)(gcd_image *));
/* Takes from the budget what is used outside the store, as far as it goes. Returns how much that was. */
uint64_t gcd_image_set_aside(gcd_image *image, uint64_t wanted);
/* Keeps memory aside for what a heap of this size will need outside the store. */
void gcd_image_reserve(gcd_image *image, uint64_t heap_bytes);
/* The source's reads are passed the image. Once the runtime is open, closing it closes the image too. */
bool gcd_image_open_runtime(gcd_image *image, gcd_memory_source source, ep_error *error);
void gcd_image_close(gcd_image *image);

/* Makes the heap, which takes the image over as its reader, on failure too. A heap that is `for_writing` may
 * have its graph on disk, and must stay in place until gcd_image_free_heap. */
bool gcd_image_to_heap(gcd_image *image, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                       ep_error *error);
void gcd_image_drop_reader(gcd_heap *heap);
void gcd_image_free_heap(gcd_heap *heap);
bool gcd_image_write_heap(gcd_heap *heap, const gcd_memory_options *options, const char *output,
                          gcd_conversion *result, ep_error *error);

/* The options with all that a file holds turned on. NULL gives the defaults. */
gcd_memory_options gcd_options_for_writing(const gcd_memory_options *options);

#endif
