/* Joins all that one dump knows of its process's memory into one set of parts. */
#ifndef GCD_BREAKDOWN_H
#define GCD_BREAKDOWN_H

#include "gcdump/heap/heap.h"
#include "gcdump/heap/parts.h"

#define GCD_UNKNOWN_FIGURE UINT64_MAX

/* The caller frees the parts. NULL when out of memory. The graph's edges are not needed. */
gcd_parts *gcd_break_down(const gcd_heap *heap);

/* A dump that does not say is taken for .NET's. */
static inline bool gcd_is_of_dotnet(const gcd_facts *facts)
{
    return facts->process.family != GCD_FAMILY_MONO && facts->process.family != GCD_FAMILY_OTHER;
}

/* What the GC has committed or, where it does not tell, its heap's size. 0 if neither is known. */
uint64_t gcd_memory_of_gc(const gcd_gc_facts *gc);
/* The RSS less that, or GCD_UNKNOWN_FIGURE. */
uint64_t gcd_memory_outside_gc(const gcd_facts *facts);

#endif
