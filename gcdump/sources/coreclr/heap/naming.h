/* The names and the made-up nodes of a graph, which come before its objects are filled in. */
#ifndef GCD_CORECLR_HEAP_NAMING_H
#define GCD_CORECLR_HEAP_NAMING_H

#include "gcdump/sources/coreclr/heap/objects.h"

typedef struct gcd_root_edge {
    gcd_node from;
    gcd_node to;      /* If it leads to another made-up node. */
    uint64_t address; /* Otherwise that of a live object. */
} gcd_root_edge;

/* All zero is empty. */
typedef struct gcd_naming {
    gcd_type_names types;
    gcd_type_table fields;
    ep_id_map static_fields; /* By the slot of a collectible type's static, the graph's field. */
    uint64_t unnamed_types;

    uint32_t *group_types; /* The made-up nodes come first in the graph, from the root on. */
    size_t group_count, group_capacity;
    gcd_root_edge *edges; /* By the node that they leave. None stands twice. */
    size_t edge_count, edge_capacity;
} gcd_naming;

/* Gives each shape that has live objects its type, and its fields if the options ask for them. */
bool gcd_name_shapes(gcd_naming *naming, gcd_objects *objects, ep_error *error);
/* Hangs the roots from made-up nodes with dotnet-gcdump's names. Needs the shapes' types. */
bool gcd_name_roots(gcd_naming *naming, gcd_objects *objects, ep_error *error);
void gcd_naming_free(gcd_naming *naming);

void gcd_objects_verdict(const gcd_objects *objects, gcd_verdict *verdict);
/* Sets what the walk, the marking and the live bytes of each generation tell. */
void gcd_objects_facts(const gcd_objects *objects, const uint64_t live_bytes[GCD_CLR_GENERATIONS],
                       gcd_facts *facts);

#endif
