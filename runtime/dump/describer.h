/* What describe.c and describe_roots.c share while they turn the host's tokens into events. */
#ifndef GCRT_DUMP_DESCRIBER_H
#define GCRT_DUMP_DESCRIBER_H

#include "runtime/dump/batch.h"
#include "runtime/dump/snapshot.h"

enum {
    GCRT_LABEL_TEXT_SIZE = 256
};

typedef struct gcrt_root {
    uint64_t object, owner_type;
    size_t name_offset; /* Of a static's name, while the root is deferred. */
    uint32_t label;
    uint8_t kind, flags;
} gcrt_root;

typedef struct gcrt_root_label {
    uint32_t flags;
    uint64_t thread;
    char thread_name[GCRT_LABEL_TEXT_SIZE], name[GCRT_LABEL_TEXT_SIZE];
} gcrt_root_label;

typedef struct gcrt_describer {
    gcrt_snapshot *snapshot;
    const gcrt_heap_walker *walker;
    const struct gcrt_walk *walk;
    bool out_of_memory;

    uint32_t named_fields;
    ep_id_map modules; /* Those that have been described, in a dump to a file. */
    uint64_t live_bytes, generation_bytes[GCRT_MAX_GENERATIONS];

    /* The roots that wait until the objects have been seen, and their names, each with a NUL. */
    gcrt_root *deferred;
    size_t deferred_count, deferred_capacity;
    char *names;
    size_t names_size, names_capacity;

    gcrt_root_label last_label;
    uint32_t label_count;

    gcrt_batch types, roles, fields, labels, roots, statics, weak_table, generations;
    uint8_t read_buffer[GCRT_SPOOL_READ_BUFFER_SIZE];
} gcrt_describer;

/* Describes the type if it is new, and gives its number. */
uint64_t gcrt_describe_type(gcrt_describer *self, uint64_t type);

/* Before the objects are read. It adds the deferred roots to the snapshot's pointers. */
bool gcrt_describe_roots(gcrt_describer *self, ep_error *error);
/* Once those pointers can be resolved. */
void gcrt_describe_deferred_roots(gcrt_describer *self);

#endif
