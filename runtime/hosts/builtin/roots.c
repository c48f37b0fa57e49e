/* Frames, statics and handles. */
#include <stdlib.h>

#include "runtime/hosts/builtin/internal.h"

void gcheap_push_frame(gcheap_thread *thread, gcheap_frame *frame, const void *references, size_t size)
{
    *frame =
        (gcheap_frame){.outer = thread->frames, .references = references, .count = size / sizeof(void *)};
    thread->frames = frame;
}

void gcheap_pop_frame(gcheap_thread *thread)
{
    if (thread->frames)
        thread->frames = thread->frames->outer;
}

void **gcheap_define_static(gcheap_thread *thread, const gcheap_type *owner, const char *name)
{
    gcheap_static *root = name ? calloc(1, sizeof *root + strlen(name) + 1) : NULL;
    if (!root)
        return NULL;
    root->owner = owner;
    memcpy(root->name, name, strlen(name) + 1);
    gcheap *heap = thread->heap;
    pthread_mutex_lock(&heap->lock);
    root->next = heap->statics;
    heap->statics = root;
    pthread_mutex_unlock(&heap->lock);
    return &root->object;
}

static gcheap_handle *add_handle(gcheap *heap, gcheap_handle contents)
{
    gcheap_handle *handle = malloc(sizeof *handle);
    if (!handle)
        return NULL;
    *handle = contents;
    pthread_mutex_lock(&heap->lock);
    gcheap_link_insert(&heap->handles, &handle->link);
    pthread_mutex_unlock(&heap->lock);
    return handle;
}

gcheap_handle *gcheap_handle_new(gcheap_thread *thread, gcheap_handle_kind kind, void *object)
{
    if ((unsigned)kind > GCHEAP_WEAK)
        return NULL;
    return add_handle(thread->heap, (gcheap_handle){.kind = kind, .object = object});
}

gcheap_handle *gcheap_ephemeron_new(gcheap_thread *thread, void *key, void *value)
{
    return add_handle(thread->heap, (gcheap_handle){.kind = GCHEAP_WEAK, .object = key, .value = value});
}

void *gcheap_handle_object(const gcheap_handle *handle)
{
    return handle->object;
}

void *gcheap_ephemeron_value(const gcheap_handle *ephemeron)
{
    return ephemeron->value;
}

void gcheap_handle_free(gcheap_thread *thread, gcheap_handle *handle)
{
    if (!handle)
        return;
    pthread_mutex_lock(&thread->heap->lock);
    gcheap_link_remove(&handle->link);
    pthread_mutex_unlock(&thread->heap->lock);
    free(handle);
}
