/* Makes a graph by hand. Running out of memory sticks, and gcd_builder_finish reports it. */
#ifndef TESTS_FILES_BUILDER_H
#define TESTS_FILES_BUILDER_H

#include "eventpipe/base/error.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/types.h"

/* All zero is an empty builder. */
typedef struct gcd_builder {
    gcd_type_table types, fields;
    struct gcd_built_node *nodes;
    struct gcd_built_edge *edges;
    size_t node_count, node_capacity, edge_count, edge_capacity;
    bool failed;
} gcd_builder;

/* The same name and module give the same type. The module may be NULL. */
uint32_t gcd_builder_type(gcd_builder *builder, const char *name, const char *module, gcd_type_kind kind);
/* The same name gives the same field. */
uint32_t gcd_builder_field(gcd_builder *builder, const char *name);
/* Nodes count up from 0, and the first is the root. */
gcd_node gcd_builder_node(gcd_builder *builder, uint32_t type, uint64_t size, uint64_t address);
/* A made-up node such as "[static vars]", below `parent`, which is GCD_NO_NODE for the root. */
gcd_node gcd_builder_group(gcd_builder *builder, gcd_node parent, const char *name);
/* Edges may come in any order, and keep it within each node. The field is one from
 * gcd_builder_field, GCD_FIELD_NONE or GCD_FIELD_WEAK_TABLE. */
void gcd_builder_edge(gcd_builder *builder, gcd_node from, gcd_node to, uint32_t field);

/* Checks every index and fills the graph, addresses included. The roots' facts follow from their names.
 * Empties the builder either way. */
bool gcd_builder_finish(gcd_builder *builder, gcd_graph *graph, ep_error *error);

/* With its columns. With NULL facts the file says nothing of completeness. */
bool gcd_write_graph(const gcd_graph *graph, const gcd_facts *facts, const char *output, ep_error *error);

#endif
