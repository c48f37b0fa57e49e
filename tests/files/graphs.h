/* Checks on graphs that need no cmocka, so that fuzz targets can use them too. */
#ifndef TESTS_FILES_GRAPHS_H
#define TESTS_FILES_GRAPHS_H

#include "gcdump/heap/parts.h"
#include "gcdump/heap/state.h"
#include "gcdump/sources/load.h"

/* What is wrong with the graph, or NULL if it keeps all that graph.h promises. */
const char *graph_fault(const gcd_graph *graph);
/* How two graphs differ node by node, or NULL. Their types may be in different orders. */
const char *graph_difference(const gcd_graph *one, const gcd_graph *other);

/* Its flags are 0 if the node has none. */
gcd_state gcd_state_of(const gcd_graph *graph, gcd_node node);
uint64_t gcd_native_bytes_of_kind(const gcd_native *native, gcd_native_kind kind);

/* A descriptor of a file in memory with these bytes. */
int memory_file(const void *bytes, size_t size);

/* These put any bytes through all the readers and what lies behind them. They return what went wrong,
 * or NULL; a clean refusal is not wrong. */
const char *exercise_trace(const void *bytes, size_t size);
const char *exercise_gcdump(const void *bytes, size_t size);

#endif
