/* What a .gcdump cannot hold goes in one MessagePack map, in a blob that stock readers skip.
 * docs/file-format.md describes its keys. */
#ifndef GCD_EXTENSION_H
#define GCD_EXTENSION_H

#include "eventpipe/base/cursor.h"
#include "eventpipe/base/text.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/graph.h"
#include "gcdump/heap/packing.h"
#include "gcdump/heap/type.h"

/* The bulk data, packed as varints. A reader's buffers point into the blob. */
typedef struct gcd_extras {
    ep_buffer large_sizes;   /* Pairs: a node and its size. */
    ep_buffer weak_edges;    /* Pairs: a node and a position among its edges. */
    ep_buffer type_ids;      /* Pairs: the runtime's id and the file's type. */
    ep_buffer field_names;   /* Not varints: each ends in a NUL, from GCD_FIRST_NAMED_FIELD on. */
    ep_buffer edge_fields;   /* One for each edge, in the order in which the records lie in the file. */
    ep_buffer variant_nodes; /* Pairs: a node, and the record in type_facts that is its own. */
    ep_buffer type_facts;    /* See type_facts.h. */
    ep_buffer columns;       /* See packed_columns.h. */
    ep_buffer checksum;      /* See checksum.h. It is written as zeros, which end the blob. */
} gcd_extras;

/* Appends the parts that go with node records to their likes, and empties them. False if memory ran out. */
bool gcd_extras_move(gcd_extras *from, gcd_extras *to);
void gcd_extras_free(gcd_extras *extras);

/* The `fields_size` bytes of edge_fields, most of the blob, are left out. Returns where in `out` they belong.
 */
size_t gcd_extension_write(ep_buffer *out, const gcd_facts *facts, const gcd_extras *extras,
                           uint64_t fields_size, uint32_t node_count);
/* Where the bytes of edge_fields end, if the blob's first `known` bytes show it; otherwise 0. Reading the
 * extension does not touch those bytes, so they need not be fetched. */
size_t gcd_extension_fields_end(const ep_buffer *blob, size_t known);
/* Sets the verdict and overlays the process's facts, or changes nothing. EP_E_NOT_FOUND means that
 * the blob is not ours. */
bool gcd_extension_read(const ep_buffer *blob, uint32_t node_count, gcd_facts *facts, gcd_extras *extras,
                        ep_error *error);

/* The extension's record of each type: what its name in the file does not say. */

void gcd_put_type_facts(ep_buffer *out, uint32_t file_type, const gcd_type *type);

/* Reads one record, and gives the file's type. The texts of `type` point into the input, and are NULL where
 * the record has none. */
uint32_t gcd_get_type_facts(ep_cursor *in, gcd_type *type);

/* A graph's optional columns and attachments, as the extension holds them. */

/* Appends them to those that are there already. Accepts NULL. */
void gcd_pack_columns(ep_buffer *out, const gcd_columns *columns);
/* False when out of memory. Damage fails the cursor. */
bool gcd_unpack_columns(ep_cursor *in, bool with_byte_columns, gcd_graph *graph);

#endif
