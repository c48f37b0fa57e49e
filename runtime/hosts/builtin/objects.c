/* Types and allocation. */
#include <stdlib.h>

#include "runtime/hosts/builtin/internal.h"
#include "runtime/sized_struct.h"

/* A thread charges the shared budget in steps of this size. */
#define BUDGET_STEP ((size_t)64 * 1024)

static bool fields_fit(const gcheap_type_options *options)
{
    if (options->field_count == 0)
        return true;
    if (!options->fields || options->kind == GCHEAP_STRING ||
        options->field_count > options->size / sizeof(void *) || options->field_count >= UINT32_MAX)
        return false;
    if (options->kind == GCHEAP_ARRAY && options->size % sizeof(void *) != 0)
        return false;
    for (size_t i = 0; i < options->field_count; i++) {
        size_t offset = options->fields[i].offset;
        if (offset % sizeof(void *) != 0 || offset > options->size - sizeof(void *))
            return false;
    }
    return true;
}

static size_t room_for(const char *text)
{
    return text ? strlen(text) + 1 : 0;
}

static const char *append(char **end, const char *text)
{
    char *copy = *end;
    *end += room_for(text);
    return text ? memcpy(copy, text, room_for(text)) : NULL;
}

static gcheap_type *copy_type(const gcheap_type_options *options)
{
    size_t text_size = room_for(options->name) + room_for(options->module_path);
    for (size_t i = 0; i < options->field_count; i++)
        text_size += room_for(options->fields[i].name);
    gcheap_type *type = malloc(sizeof *type + options->field_count * sizeof *type->fields + text_size);
    if (!type)
        return NULL;

    char *end = (char *)&type->fields[options->field_count];
    type->kind = options->kind;
    type->role = options->role;
    type->size = options->kind == GCHEAP_STRING ? 1 : options->size;
    type->field_count = options->field_count;
    type->name = append(&end, options->name);
    type->module_path = append(&end, options->module_path);
    for (size_t i = 0; i < options->field_count; i++)
        type->fields[i] = (gcheap_field){append(&end, options->fields[i].name), options->fields[i].offset};
    return type;
}

const gcheap_type *gcheap_define_type(gcheap *heap, const gcheap_type_options *options)
{
    gcheap_type_options copy;
    if (!gcrt_copy_sized(&copy, sizeof copy, options) || !copy.name || (unsigned)copy.kind > GCHEAP_STRING ||
        (unsigned)copy.role > GCRT_ROLE_BOOKKEEPING || !fields_fit(&copy))
        return NULL;
    gcheap_type *type = copy_type(&copy);
    if (!type)
        return NULL;
    pthread_mutex_lock(&heap->lock);
    type->next = heap->types;
    heap->types = type;
    pthread_mutex_unlock(&heap->lock);
    return type;
}

/* Threads that reach the limit meanwhile wait here, so that none ends the program before the file is whole.
 */
static void dump_at_limit(gcheap_thread *thread)
{
    gcheap *heap = thread->heap;
    if (!heap->options.limit_dump_path)
        return;
    gcheap_blocking_begin(thread);
    pthread_mutex_lock(&heap->limit_lock);
    unsigned flags = heap->options.flags & GCHEAP_DUMP_VALUES ? GCRT_DUMP_VALUES : 0;
    if (!heap->dumped_at_limit)
        heap->dumped_at_limit = gcrt_dump_to_file(heap->options.limit_dump_path, flags) != GCRT_E_STATE;
    pthread_mutex_unlock(&heap->limit_lock);
    gcheap_blocking_end(thread);
}

static bool reserve_below_limit(gcheap *heap, size_t size)
{
    uint64_t limit = heap->options.size_limit ? heap->options.size_limit : UINT64_MAX;
    uint64_t held = atomic_load(&heap->held_bytes);
    while (held <= limit && size <= limit - held) {
        if (atomic_compare_exchange_weak(&heap->held_bytes, &held, held + size))
            return true;
    }
    return false;
}

/* Of the threads that allocate past the budget, the first collects. False at the heap's limit. */
static bool charge(gcheap_thread *thread, size_t size)
{
    if (thread->uncounted_bytes + size < BUDGET_STEP && !thread->at_limit) {
        thread->uncounted_bytes += size;
        gcheap_safepoint(thread);
        return true;
    }
    gcheap *heap = thread->heap;
    int64_t spent = (int64_t)(thread->uncounted_bytes + size);
    atomic_fetch_add(&heap->held_bytes, thread->uncounted_bytes);
    thread->uncounted_bytes = 0;
    if (atomic_fetch_sub(&heap->budget, spent) <= spent &&
        !atomic_exchange(&heap->collection_claimed, true)) {
        gcheap_collect(thread);
        atomic_store(&heap->collection_claimed, false);
    } else {
        gcheap_safepoint(thread);
    }
    thread->at_limit =
        !reserve_below_limit(heap, size) && !(gcheap_collect(thread) && reserve_below_limit(heap, size));
    if (thread->at_limit)
        dump_at_limit(thread);
    return !thread->at_limit;
}

static void *allocate(gcheap_thread *thread, const gcheap_type *type, gcheap_kind kind, size_t count)
{
    if (!type || type->kind != kind || (count > 0 && type->size > PTRDIFF_MAX / 2 / count))
        return NULL;
    size_t size = gcheap_total_size(type, count);
    if (!charge(thread, size))
        return NULL;
    char *block = gcheap_block_new(&thread->allocator, size);
    if (!block && gcheap_collect(thread))
        block = gcheap_block_new(&thread->allocator, size);
    if (!block)
        return NULL;

    if (kind != GCHEAP_OBJECT)
        *(uint64_t *)block = count;
    void *object = block + gcheap_prefix_size(type);
    gcheap_header *header = gcheap_header_of(object);
    header->type = type;
    gcheap_list_move(&thread->objects, &(gcheap_list){header, header});
    return object;
}

void *gcheap_new(gcheap_thread *thread, const gcheap_type *type)
{
    return allocate(thread, type, GCHEAP_OBJECT, 1);
}

void *gcheap_new_array(gcheap_thread *thread, const gcheap_type *type, size_t length)
{
    return allocate(thread, type, GCHEAP_ARRAY, length);
}

char *gcheap_new_string(gcheap_thread *thread, const gcheap_type *type, const char *text)
{
    char *string = text ? allocate(thread, type, GCHEAP_STRING, strlen(text)) : NULL;
    return string ? memcpy(string, text, gcheap_length(string)) : NULL;
}

size_t gcheap_length(const void *array)
{
    return gcheap_element_count(gcheap_header_of(array));
}

size_t gcheap_size(const void *object)
{
    const gcheap_header *header = gcheap_header_of(object);
    return gcheap_total_size(header->type, gcheap_element_count(header));
}
