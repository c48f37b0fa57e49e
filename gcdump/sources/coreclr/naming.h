/* What namer.c and edge_fields.c share. */
#ifndef GCD_CORECLR_NAMING_H
#define GCD_CORECLR_NAMING_H

#include <pthread.h>

#include "gcdump/heap/namer.h"
#include "gcdump/sources/coreclr/assignability.h"

/* What naming needs of one type of the dump. Name numbers are 1 plus an index, or 0 for none. */
typedef struct gcd_type_plan {
    const gcd_clr_type *type;
    const gcd_clr_slot *slots;
    const uint32_t *names; /* For each slot. */
    uint32_t slot_count;
    bool has_one_name; /* All slots have the same. */

    /* Made on first use, under the lock. */
    const gcd_declared_type *_Atomic declared; /* For each slot. */
    const gcd_ancestry *_Atomic ancestry;
} gcd_type_plan;

typedef struct gcd_name_list {
    const char **names;
    size_t count, capacity;
    ep_id_map by_hash;
} gcd_name_list;

typedef struct gcd_clr_naming {
    gcd_clr *clr;
    const gcd_memory_source *memory;
    ep_id_map plans; /* By method table. Unchanged once batches come. */
    gcd_name_list fields;
    bool has_continuations; /* Which have a method even if they have no references. */

    pthread_mutex_t lock; /* For the runtime, and for what follows. */
    gcd_name_list methods;
    ep_id_map array_indexes; /* See array_fields.c. */
} gcd_clr_naming;

/* The references of one object that are in a batch, less the one to a collectible type's allocator. */
typedef struct gcd_edge_span {
    const gcd_naming_batch *batch;
    const gcd_batch_object *object;
    gcd_type_plan *plan;
    size_t first; /* In the batch. */
    uint32_t count, before, total;
} gcd_edge_span;

/* namer.c */

/* NULL for a type that is not known. */
gcd_type_plan *gcd_plan_of(const gcd_clr_naming *naming, uint64_t type_id);
/* These take the lock when they must, and give NULL or 0 for what cannot be told. */
const gcd_declared_type *gcd_declared_types(gcd_clr_naming *naming, gcd_type_plan *plan);
const gcd_ancestry *gcd_target_ancestry(gcd_clr_naming *naming, const gcd_naming_batch *batch, size_t target);
uint32_t gcd_method_number(gcd_clr_naming *naming, uint64_t code);

/* edge_fields.c */
void gcd_name_batch(void *naming, const gcd_naming_batch *batch);

/* array_fields.c: for an array of structs whose references have several names. */
void gcd_name_array(gcd_clr_naming *naming, const gcd_edge_span *span);

#endif
