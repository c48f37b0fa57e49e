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

#endif
