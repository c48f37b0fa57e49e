/* Writes a graph that is in memory as a .gcdump. */
#ifndef GCD_WRITE_GRAPH_H
#define GCD_WRITE_GRAPH_H

#include "gcdump/heap/source.h"

/* With its columns. With NULL facts the file says nothing of completeness. */
bool gcd_write_graph(const gcd_graph *graph, const gcd_facts *facts, const char *output, ep_error *error);
/* The same as a conversion, which takes the options' observer, attachments and limit. */
bool gcd_write_heap(const gcd_heap *heap, const char *output, const gcd_convert_options *options,
                    gcd_conversion *result, ep_error *error);

#endif
