/* The methods and modules that the host has loaded, under one lock. */
#ifndef GCRT_CODE_REGISTRY_H
#define GCRT_CODE_REGISTRY_H

#include <gcdump/host.h>
#include <stdatomic.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"

/* The one lock over the registries and perf's files. Nothing that waits for a client or calls the host
 * happens under it, and it is never taken while the world is stopped. A fork leaves it usable. */

void gcrt_code_lock(void);
void gcrt_code_unlock(void);

/* Reference counts for the records of the registries. A record is one allocation that starts with its
 * count and never changes, so whoever holds a reference reads it without a lock. That is what keeps a slow
 * client from holding up the host's compiler. */

typedef struct gcrt_record {
    atomic_uint references;
} gcrt_record;

/* A zeroed record of `size` bytes with one reference. *tail is a buffer over `tail_size` more bytes. */
void *gcrt_record_new(size_t size, size_t tail_size, ep_buffer *tail);
void gcrt_record_release(void *record); /* Accepts NULL. */

/* The room that a text takes in a tail, and its copy there. NULL is taken as empty. */
size_t gcrt_record_text_size(const char *text);
const char *gcrt_record_text(ep_buffer *tail, const char *text);

/* References to records. All zero is empty. */
typedef struct gcrt_record_list {
    void **records;
    size_t count, capacity;
    bool incomplete; /* Memory ran out. */
} gcrt_record_list;

/* Takes a reference of its own. */
void gcrt_record_list_add(gcrt_record_list *list, void *record);
/* Of a map whose values are records. The caller keeps the map from changing. */
gcrt_record_list gcrt_record_list_of(const ep_id_map *records);
void gcrt_record_list_free(gcrt_record_list *list);

/* The methods whose code is in memory. No two of them overlap. All but gcrt_method_copy need the code
 * lock. */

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

/* The modules that the host has loaded or that a dump has named. Safe on any thread. */

typedef struct gcrt_module_record {
    gcrt_record head;
    gcrt_module module; /* No text is NULL. */
    bool loaded;        /* These two are guarded by the code lock. */
    bool named_by_dump;
} gcrt_module_record;

/* The caller releases what these two return. NULL: out of memory, and no such module. */
gcrt_module_record *gcrt_modules_add(const gcrt_module *module);
gcrt_module_record *gcrt_modules_remove(uintptr_t id);

/* A dump has types of this module. Readers take its path from the rundown, so it stays listed even if it
 * is unloaded before then. False when out of memory. */
bool gcrt_code_note_module(uintptr_t id, const char *path);

gcrt_record_list gcrt_modules_list(void);

#endif
