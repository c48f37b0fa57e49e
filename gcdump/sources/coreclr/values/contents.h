/* A heap's way back to the runtime that it was read from, for the contents of its objects. */
#ifndef GCD_CORECLR_CONTENTS_H
#define GCD_CORECLR_CONTENTS_H

#include "gcdump/heap/contents.h"
#include "gcdump/sources/coreclr/values/value.h"

/* Makes the runtime the heap's reader of objects. The heap takes it over. */
void gcd_heap_keep_runtime(gcd_heap *heap, gcd_clr *clr);
/* For a heap that was just dumped from the process: keeps that one's runtime, unless it has one. */
bool gcd_heap_read_process(gcd_heap *heap, pid_t process, ep_error *error);
/* NULL unless the heap has kept one, and has its addresses. */
gcd_clr *gcd_heap_runtime(const gcd_heap *heap);

/* The node's object. A running process may have moved it since the dump, so the value is unreadable unless an
 * object of the same type and size is still there. */
gcd_clr_value gcd_clr_node(gcd_clr *clr, const gcd_graph *graph, gcd_node node);

#endif
