/* What a dump will cost, from what can be known of a heap without pausing it. */
#ifndef GCD_ESTIMATE_H
#define GCD_ESTIMATE_H

#include <stdint.h>

#include "gcdump/base/units.h"
#include "gcdump/collect/runtime_table.h"
#include "gcdump/sources/coreclr/memory_source.h"

typedef enum gcd_basis {
    GCD_BASIS_NONE,
    GCD_BASIS_PROCESS,  /* Its private memory, taken for small objects. */
    GCD_BASIS_EARLIER,  /* An earlier dump, and the growth since. */
    GCD_BASIS_COUNTERS, /* The sizes of the generations, from the runtime's counters. */
    GCD_BASIS_SURVEY,   /* The generations and the large objects, read from its memory. */
} gcd_basis;

/* Each figure is an upper bound. All zero if nothing is known. */
typedef struct gcd_heap_size {
    gcd_basis basis;
    uint64_t bytes;
    uint64_t dense_bytes;                 /* Those that may be small objects or references, not plain data. */
    uint64_t most_references;             /* In any one object. */
    uint64_t young_bytes;                 /* In generations 0 and 1, where that is known. */
    uint64_t copied_bytes;                /* What the memory method copies, where that is known. */
    uint64_t native_bytes;                /* What it reads of malloc's blocks meanwhile. */
    uint64_t small_bytes;                 /* Those that may be small objects. */
    uint64_t private_bytes, mapped_bytes; /* Of the process: in use, and all that a core would hold. */
} gcd_heap_size;

/* What one dump by events has shown of the process. */
typedef struct gcd_earlier_dump {
    uint64_t private_bytes; /* Before it; 0 if there was none. */
    uint64_t trace_bytes, references;
} gcd_earlier_dump;

/* The runtime's counters. The generations are as of the last collection. */
typedef struct gcd_gc_counters {
    uint64_t heap_bytes; /* Now, without free space. */
    uint64_t small_generations_bytes, large_generations_bytes;
    double free_share;    /* Of those two together. */
    uint64_t young_bytes; /* The part of the small ones that is generations 0 and 1. */
    uint64_t working_set_bytes;
} gcd_gc_counters;

/* `largest_range` may be 0 for not known. */
gcd_heap_size gcd_size_by_process(uint64_t private_bytes, uint64_t largest_range);
/* These tighten the bounds of the first. */
void gcd_size_by_earlier_dump(gcd_heap_size *size, const gcd_earlier_dump *earlier, uint64_t private_bytes);
void gcd_size_by_counters(gcd_heap_size *size, const gcd_gc_counters *counters);
/* The whole of it, from the process's memory. */
gcd_heap_size gcd_size_by_survey(const gcd_heap_survey *survey);
uint64_t gcd_likely_objects(const gcd_heap_size *size);
/* In words that follow "the estimates go by". */
const char *gcd_basis_text(gcd_basis basis);

typedef struct gcd_estimate {
    uint64_t trace_bytes, dump_bytes;
    uint64_t pause_ns;         /* Of one walk by the runtime, with processors to spare. */
    uint64_t reference_bytes;  /* The runtime's copy of the largest object's references. */
    uint64_t host_spool_bytes; /* Of a runtime that spools the dump itself. */
} gcd_estimate;

gcd_estimate gcd_estimate_dump(const gcd_behaviour *behaviour, const gcd_heap_size *size);

/* The memory that turning a trace into a .gcdump takes. `trace_bytes` is 0 unless the .gcdump goes
 * to memory too, as on tmpfs. */
uint64_t gcd_estimate_conversion(uint64_t objects, uint64_t trace_bytes);
/* What names add to a conversion or an analysis. */
uint64_t gcd_estimate_naming(const gcd_process_runtime *runtime, uint64_t objects);
/* The memory that loading and analysing a dump takes. */
uint64_t gcd_estimate_analysis(uint64_t objects);

static inline uint64_t gcd_scaled(uint64_t value, double factor)
{
    return (uint64_t)((double)value * factor);
}

#endif
