/* All of a .gcdump but its nodes, and where those lie. */
#ifndef GCD_LAYOUT_H
#define GCD_LAYOUT_H

#include "gcdump/heap/graph.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/scanner.h"

typedef struct gcd_file_type {
    size_t name, module; /* Offsets in the layout's text. */
    int32_t size;        /* The default; -1 if there is none. */
    bool is_deferred;    /* Its name is null, to be found in symbols. */
} gcd_file_type;

typedef struct gcd_layout {
    gcd_scanner scanner;
    gcd_facts facts;
    gcd_node root;
    uint32_t type_count, node_count, blob_size;
    uint64_t offsets_start, blob_start, addresses_start;
    bool is_64_bit;
    gcd_file_type *types;
    ep_buffer text;
    float *multipliers; /* By type; NULL unless the dump is sampled. */

    bool has_extension;
    uint64_t extension_start;
    ep_buffer extension;
    gcd_extras extras;        /* The bytes of edge_fields are only in the file. */
    ep_error extension_fault; /* Why a file that should have an extension lacks one; or EP_OK. */
} gcd_layout;

/* Free the layout after a failure too. */
bool gcd_layout_read(gcd_layout *layout, int fd, ep_error *error);
void gcd_layout_free(gcd_layout *layout);
/* Reads a part of a file that is known to be there. */
bool gcd_file_fetch(int fd, uint64_t start, void *bytes, size_t size, ep_error *error);

static inline bool gcd_layout_fetch(const gcd_layout *layout, uint64_t start, void *bytes, size_t size,
                                    ep_error *error)
{
    return gcd_file_fetch(layout->scanner.file.fd, start, bytes, size, error);
}

static inline const char *gcd_layout_text(const gcd_layout *layout, size_t offset)
{
    return (const char *)layout->text.bytes + offset;
}

/* Where in the file one of the extras starts. */
static inline uint64_t gcd_layout_start_of(const gcd_layout *layout, const ep_buffer *extra)
{
    return layout->extension_start + (uint64_t)(extra->bytes - layout->extension.bytes);
}

/* The graph object, which is the dump's first field. */
bool gcd_layout_read_graph(gcd_layout *layout, ep_error *error);

#endif
