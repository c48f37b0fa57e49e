/* The methods whose code is in memory. No two of them overlap. All but gcrt_method_copy need the code
 * lock. */
#ifndef GCRT_CODE_METHODS_H
#define GCRT_CODE_METHODS_H

#include <gcdump/host.h>

#include "runtime/code/record.h"

typedef struct gcrt_method_record {
    gcrt_record head;
    gcrt_method method; /* With its defaults filled in. No name is NULL. */
    uint64_t loaded_ns;
    uint64_t perf_files; /* The features whose file has this method. Guarded by the code lock. */
} gcrt_method_record;

/* The caller releases the record. NULL when out of memory. */
gcrt_method_record *gcrt_method_copy(const gcrt_method *method);

typedef enum gcrt_method_outcome {
    GCRT_METHOD_ADDED,
    GCRT_METHOD_REPEATED,
    GCRT_METHOD_OUT_OF_MEMORY,
} gcrt_method_outcome;

/* Takes a reference of its own, and moves the methods that were in the way to `replaced`. */
gcrt_method_outcome gcrt_methods_add(gcrt_method_record *record, gcrt_record_list *replaced);
/* Moves the methods that overlap the range to `removed`. */
void gcrt_methods_remove(const void *start, size_t size, gcrt_record_list *removed);
/* By address. */
void gcrt_methods_visit(void (*visit)(void *context, gcrt_method_record *record), void *context);

#endif
