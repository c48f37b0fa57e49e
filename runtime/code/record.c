#include "runtime/code/record.h"

#include <stdlib.h>

void *gcrt_record_new(size_t size, size_t tail_size, ep_buffer *tail)
{
    gcrt_record *record = tail_size <= SIZE_MAX - size ? malloc(size + tail_size) : NULL;
    if (!record)
        return NULL;
    memset(record, 0, size);
    atomic_init(&record->references, 1);
    *tail = ep_buffer_over((uint8_t *)record + size, tail_size);
    return record;
}

void gcrt_record_hold(gcrt_record *record)
{
    atomic_fetch_add(&record->references, 1);
}

void gcrt_record_release(void *record)
{
    gcrt_record *head = record;
    if (head && atomic_fetch_sub(&head->references, 1) == 1)
        free(head);
}

size_t gcrt_record_text_size(const char *text)
{
    return (text ? strlen(text) : 0) + 1;
}

const char *gcrt_record_text(ep_buffer *tail, const char *text)
{
    const char *copy = (const char *)tail->bytes + tail->size;
    ep_buffer_put(tail, text ? text : "", gcrt_record_text_size(text));
    return copy;
}

void gcrt_record_list_add(gcrt_record_list *list, void *record)
{
    if (!ep_array_reserve(&list->records, &list->capacity, list->count + 1, sizeof *list->records)) {
        list->incomplete = true;
        return;
    }
    gcrt_record_hold(record);
    list->records[list->count++] = record;
}

gcrt_record_list gcrt_record_list_of(const ep_id_map *records)
{
    gcrt_record_list list = {0};
    for (size_t i = 0; i < records->capacity; i++)
        if (records->slots[i].used)
            gcrt_record_list_add(&list, (void *)(uintptr_t)records->slots[i].value);
    return list;
}

void gcrt_record_list_free(gcrt_record_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        gcrt_record_release(list->records[i]);
    free(list->records);
    *list = (gcrt_record_list){0};
}
