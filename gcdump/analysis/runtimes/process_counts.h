/* What a .NET heap shows of its process, for dumps whose facts do not say. */
#ifndef GCD_PROCESS_COUNTS_H
#define GCD_PROCESS_COUNTS_H

#include "gcdump/heap/graph.h"

/* Of managed objects, so each may be short of the runtime's own figure. 0 for any other runtime. */
typedef struct gcd_process_counts {
    uint64_t threads, assemblies, load_contexts, dynamic_methods;
} gcd_process_counts;

bool gcd_count_process_objects(const gcd_graph *graph, gcd_process_counts *counts);

#endif
