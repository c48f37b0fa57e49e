/* A growing list of types in which each stands once. */
#ifndef GCD_TYPES_H
#define GCD_TYPES_H

#include "gcdump/heap/graph.h"

#define GCD_NO_TYPE UINT32_MAX

/* All zero is an empty table. */
typedef struct gcd_type_table {
    gcd_type *types;
    uint32_t count;
    size_t capacity;
    size_t text_size; /* Of all names and modules. */
    ep_id_map by_hash;
} gcd_type_table;

/* The index of the type, which is added as a copy if it is new, or GCD_NO_TYPE when out of memory. Types are
 * the same if their names, module, token and root are; their traits then add up. A NULL module is "". */
uint32_t gcd_type_table_put(gcd_type_table *table, const gcd_type *type);
/* The same for a type of which nothing more is known. */
uint32_t gcd_type_table_add(gcd_type_table *table, const char *name, const char *module, gcd_type_kind kind);
/* Hands the types to the graph, and empties the table. */
void gcd_type_table_move(gcd_type_table *table, gcd_graph *graph);
/* The same for a table that holds the names of fields. False when out of memory. */
bool gcd_type_table_move_to_fields(gcd_type_table *table, gcd_graph *graph);
void gcd_type_table_free(gcd_type_table *table);

#endif
