/* A runtime with its heap held still: in a core, or in a copy of a running process's regions. */
#ifndef GCD_CORECLR_IMAGE_H
#define GCD_CORECLR_IMAGE_H

#include "gcdump/sources/coreclr/heap/steps.h"

typedef struct gcd_image gcd_image;

/* The first member of a larger struct, which calloc made. */
struct gcd_image {
    gcd_clr *clr;
    gcd_clr_snapshot snapshot; /* Its regions have their bytes. */
    gcd_store store;
    gcd_malloc malloc;
    /* Kept until the nodes have been listed. */
    gcd_objects objects;
    gcd_naming naming;
    gcd_nodes nodes;
    void (*close)(gcd_image *image); /* Releases the rest of that struct. */
};

/* Sets the budget from the options. */
void gcd_image_start(gcd_image *image, const gcd_memory_options *options, void (*close)(gcd_image *));
/* The source's reads are passed the image. Once the runtime is open, closing it closes the image too. */
bool gcd_image_open_runtime(gcd_image *image, gcd_memory_source source, ep_error *error);
void gcd_image_close(gcd_image *image);

/* Makes the heap, which takes the image over as its reader, on failure too. The graph of one that is
 * `for_writing` may lack its nodes and edges, and it must stay in place until it has been written. */
bool gcd_image_to_heap(gcd_image *image, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                       ep_error *error);
void gcd_image_drop_reader(gcd_heap *heap);
bool gcd_image_write_heap(gcd_heap *heap, const gcd_memory_options *options, const char *output,
                          gcd_conversion *result, ep_error *error);

/* The options with all that a file holds turned on. NULL gives the defaults. */
gcd_memory_options gcd_options_for_writing(const gcd_memory_options *options);

#endif
