/* All of a .gcdump but its nodes, and where those lie. */
#ifndef GCD_LAYOUT_H
#define GCD_LAYOUT_H

#define XXH_STATIC_LINKING_ONLY
#include <xxhash.h>

#include "eventpipe/base/file_window.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/graph.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/primitives.h"

/* Reads the serializer's values from a file, in order. The first failure sticks, and later reads give
 * zero. */

typedef struct gcd_class {
    uint64_t label;
    uint32_t version, least_reader;
    char name[32];
} gcd_class;

/* Set file.fd, and zero the rest. */
typedef struct gcd_scanner {
    ep_file_window file;
    uint64_t position;
    const char *failed_field; /* It starts at position. */
    gcd_class classes[16];    /* A class is spelled out at its first use only. */
    size_t class_count;
} gcd_scanner;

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

/* A file's checksum is the XXH3 hash of its bytes in the order in which the writer has them: from the node
 * records up to the checksum itself, and then from the file's start up to the node records. */

bool gcd_hash_file(XXH3_state_t *state, int fd, uint64_t start, uint64_t end, ep_error *error);

typedef struct gcd_checksum_check {
    const gcd_layout *layout;
    gcd_side_task task;
    bool matches;
    ep_error error;
} gcd_checksum_check;

/* Reads the file on another thread, beside the caller's decoding. The layout must last until the finish. */
void gcd_checksum_start(gcd_checksum_check *check, const gcd_layout *layout);
/* Sets check->matches, which a file without a checksum does. False if the file could not be read. */
bool gcd_checksum_finish(gcd_checksum_check *check, ep_error *error);

#endif
