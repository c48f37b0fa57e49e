/* Gives a batch's references their fields: from the trace, from the statics that are no roots, and from the
 * namer. Those of the namer are numbered after all the others. */
#ifndef GCD_EDGE_NAMES_H
#define GCD_EDGE_NAMES_H

#include "gcdump/sources/trace/replay.h"

/* One thread's working memory. */
typedef struct gcd_naming_space {
    gcd_batch_object objects[GCD_BATCH_NODES + 1];
    gcd_node nodes[GCD_BATCH_NODES + 1];
    uint32_t methods[GCD_BATCH_NODES + 1];
    size_t count;
    uint32_t fields[GCD_BATCH_EDGES];
    uint64_t targets[GCD_BATCH_EDGES];
} gcd_naming_space;

/* Whether a replay can give any edge a field. */
bool gcd_assembly_has_fields(const gcd_assembly *assembly);
/* Gets the namer's calls ready, if there is one. */
bool gcd_begin_naming(gcd_assembly *assembly, ep_error *error);
/* Thread-safe. The batch's first object is `first` among the columns. */
void gcd_name_edges(const gcd_assembly *assembly, const gcd_node_columns *columns, size_t first,
                    const gcd_batch *batch, gcd_edge_columns *edges, gcd_naming_space *space);
/* Keeps the batch's delegates. One thread at a time. False when out of memory. */
bool gcd_keep_methods(gcd_assembly *assembly, const gcd_naming_space *space);
/* After the replay: appends every field's name with a NUL, and completes the column of methods. */
bool gcd_end_naming(gcd_assembly *assembly, ep_buffer *field_names, ep_error *error);

#endif
