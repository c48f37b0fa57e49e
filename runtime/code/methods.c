#include "runtime/code/methods.h"

#include <search.h>

#include "eventpipe/base/io.h"

static void *tree; /* Holds one reference to each record. */

/* Ranges that overlap are equal, so a search finds whatever is in a range's way. */
static int compare_ranges(const void *left, const void *right)
{
    const gcrt_method *a = &((const gcrt_method_record *)left)->method;
    const gcrt_method *b = &((const gcrt_method_record *)right)->method;
    uintptr_t a_start = (uintptr_t)a->code, b_start = (uintptr_t)b->code;
    if (a_start < b_start)
        return b_start - a_start < a->code_size ? 0 : -1;
    return a_start - b_start < b->code_size ? 0 : 1;
}

static gcrt_method_record *find_overlap(const gcrt_method_record *range)
{
    gcrt_method_record *const *node = tfind(range, &tree, compare_ranges);
    return node ? *node : NULL;
}

/* A run of positions in one file shares one copy of its name. */
static bool starts_new_file(const gcrt_code_position *positions, size_t index)
{
    const char *file = positions[index].file, *previous = index ? positions[index - 1].file : NULL;
    return file && (!previous || strcmp(file, previous) != 0);
}

static size_t tail_size_of(const gcrt_method *method)
{
    size_t size = method->position_count * sizeof *method->positions +
                  gcrt_record_text_size(method->type_name) + gcrt_record_text_size(method->name) +
                  gcrt_record_text_size(method->parameters);
    for (size_t i = 0; i < method->position_count; i++)
        if (starts_new_file(method->positions, i))
            size += gcrt_record_text_size(method->positions[i].file);
    return size;
}

/* They come first in the tail, which keeps them aligned. */
static const gcrt_code_position *copy_positions(ep_buffer *tail, const gcrt_method *method)
{
    gcrt_code_position *copies = (void *)tail->bytes;
    ep_buffer_put(tail, method->positions, method->position_count * sizeof *copies);
    const char *file = NULL;
    for (size_t i = 0; i < method->position_count; i++) {
        if (starts_new_file(method->positions, i))
            file = gcrt_record_text(tail, method->positions[i].file);
        if (method->positions[i].file)
            copies[i].file = file;
    }
    return copies;
}

gcrt_method_record *gcrt_method_copy(const gcrt_method *method)
{
    ep_buffer tail;
    gcrt_method_record *record = gcrt_record_new(sizeof *record, tail_size_of(method), &tail);
    if (!record)
        return NULL;
    gcrt_method *copy = &record->method;
    *copy = *method;
    copy->positions = copy_positions(&tail, method);
    copy->type_name = gcrt_record_text(&tail, method->type_name);
    copy->name = gcrt_record_text(&tail, method->name);
    copy->parameters = gcrt_record_text(&tail, method->parameters);
    if (!copy->id)
        copy->id = (uintptr_t)copy->code;
    if (!copy->allocated_size)
        copy->allocated_size = copy->code_size + copy->data_size;
    record->loaded_ns = ep_now_ns();
    return record;
}

gcrt_method_outcome gcrt_methods_add(gcrt_method_record *record, gcrt_record_list *replaced)
{
    const gcrt_method *method = &record->method;
    gcrt_method_record *const *node;
    while ((node = tsearch(record, &tree, compare_ranges)) && *node != record) {
        const gcrt_method *other = &(*node)->method;
        if (other->id == method->id && other->code == method->code && other->code_size == method->code_size)
            return GCRT_METHOD_REPEATED;
        gcrt_methods_remove(method->code, method->code_size, replaced);
    }
    if (!node)
        return GCRT_METHOD_OUT_OF_MEMORY;
    gcrt_record_hold(&record->head);
    return GCRT_METHOD_ADDED;
}

void gcrt_methods_remove(const void *start, size_t size, gcrt_record_list *removed)
{
    const gcrt_method_record range = {.method = {.code = start, .code_size = size}};
    gcrt_method_record *record;
    while (size && (record = find_overlap(&range))) {
        tdelete(record, &tree, compare_ranges);
        gcrt_record_list_add(removed, record);
        gcrt_record_release(record);
    }
}

/* twalk passes no context, and the lock makes one static visitor enough. */
static struct {
    void (*visit)(void *context, gcrt_method_record *record);
    void *context;
} visitor;

static void visit_node(const void *node, VISIT when, int depth)
{
    (void)depth;
    if (when == postorder || when == leaf)
        visitor.visit(visitor.context, *(gcrt_method_record *const *)node);
}

void gcrt_methods_visit(void (*visit)(void *context, gcrt_method_record *record), void *context)
{
    visitor.visit = visit;
    visitor.context = context;
    twalk(tree, visit_node);
    visitor.context = NULL;
}
