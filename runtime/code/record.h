/* Reference counts for the records of the registries. A record is one allocation that starts with its
 * count and never changes, so whoever holds a reference reads it without a lock. That is what keeps a slow
 * client from holding up the host's compiler. */
#ifndef GCRT_CODE_RECORD_H
#define GCRT_CODE_RECORD_H

#include <stdatomic.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"

typedef struct gcrt_record {
    atomic_uint references;
} gcrt_record;

/* A zeroed record of `size` bytes with one reference. *tail is a buffer over `tail_size` more bytes. */
void *gcrt_record_new(size_t size, size_t tail_size, ep_buffer *tail);
void gcrt_record_hold(gcrt_record *record);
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

#endif
