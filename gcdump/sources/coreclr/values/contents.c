#include "gcdump/sources/coreclr/values/contents.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/sources/coreclr/values/text.h"
#include "gcdump/sources/coreclr/values/value.h"

enum {
    DEEPEST_STRUCT = 6,
    MOST_FIELDS = 4096,
};

static bool is_same_type(gcd_clr *clr, const gcd_clr_type *found, const gcd_type *type)
{
    if (type->id)
        return type->id == found->method_table;
    const char *name = gcd_clr_type_name(clr, found);
    return name && strcmp(name, type->name) == 0;
}

/* The node's object. A running process may have moved it since the dump, so the value is unreadable unless an
 * object of the same type and size is still there. */
static gcd_clr_value clr_node(gcd_clr *clr, const gcd_graph *graph, gcd_node node)
{
    enum {
        ALIGNMENT = 8
    };
    gcd_clr_value value = gcd_clr_object(clr, graph->addresses[node]);
    if (!value.type || !is_same_type(clr, value.type, gcd_node_type(graph, node)))
        return (gcd_clr_value){0};
    uint64_t size = value.type->base_size + (uint64_t)value.type->component_size * gcd_clr_length(clr, value);
    uint64_t recorded = gcd_node_size(graph, node);
    return recorded >= size && recorded - size < ALIGNMENT ? value : (gcd_clr_value){0};
}

static gcd_clr_value value_of(const gcd_heap *heap, gcd_node node)
{
    return clr_node(heap->objects.context, &heap->graph, node);
}

static gcd_outline outline(const gcd_heap *heap, gcd_node node)
{
    gcd_clr_value value = value_of(heap, node);
    gcd_clr_items items = {0};
    if (!value.type)
        return (gcd_outline){0};
    bool has_items = gcd_clr_list_items(heap->objects.context, value, &items);
    return (gcd_outline){
        .is_readable = true, .is_array = value.type->rank > 0, .item_count = has_items ? items.count : 0};
}

static bool put_value(const gcd_heap *heap, gcd_node node, const gcd_value_style *style, ep_buffer *out)
{
    gcd_clr_value value = value_of(heap, node);
    if (value.type)
        gcd_clr_put_value(heap->objects.context, value, style, out);
    return value.type != NULL;
}

static bool read_string(const gcd_heap *heap, gcd_node node, uint64_t offset, void *bytes, size_t capacity,
                        uint64_t *size)
{
    gcd_clr *clr = heap->objects.context;
    gcd_clr_value string = value_of(heap, node);
    if (!string.type || !string.type->is_string)
        return false;
    *size = 2 * (uint64_t)gcd_clr_length(clr, string);
    return offset >= *size || capacity == 0 ||
           gcd_space_read(gcd_clr_space(clr), string.address + GCD_CLR_STRING_DATA + offset, bytes,
                          MIN(capacity, *size - offset));
}

/* Members. */

typedef struct visit {
    gcd_clr *clr;
    const gcd_member_visitor *visitor;
    size_t field_count;
    bool failed;
} visit;

/* Takes the name over, which is NULL after a want of memory. */
static void visit_value(visit *visit, bool is_item, char *name, gcd_clr_value value)
{
    ep_buffer buffer = {0};
    if (value.kind)
        gcd_clr_put_value(visit->clr, value, visit->visitor->style, &buffer);
    char *text = ep_buffer_take_string(&buffer);
    gcd_member_value member = {.is_item = is_item,
                               .name = name,
                               .type = value.type ? gcd_clr_type_name(visit->clr, value.type) : NULL,
                               .value = text,
                               .object = gcd_clr_is_object(value) ? value.address : 0};
    visit->failed |= !name || !text;
    if (!visit->failed)
        visit->visitor->visit(visit->visitor->context, &member);
    free(name);
    free(text);
}

/* A struct is opened up, so that each reference in it is a member. */
static void visit_fields(visit *visit, gcd_clr_value owner, const char *prefix, unsigned depth)
{
    const gcd_clr_field *field = NULL;
    while (visit->field_count < MOST_FIELDS && !visit->failed &&
           (field = gcd_clr_next_field(visit->clr, owner.type, field))) {
        gcd_clr_value value = gcd_clr_field_of(visit->clr, owner, field);
        ep_buffer buffer = {0};
        ep_buffer_printf(&buffer, "%s%s%s", prefix, *prefix ? "." : "", field->name);
        char *name = ep_buffer_take_string(&buffer);
        size_t before = visit->field_count;
        if (name && value.kind == GCD_CLR_STRUCT && value.type && depth < DEEPEST_STRUCT &&
            !gcd_clr_reads_whole(visit->clr, value))
            visit_fields(visit, value, name, depth + 1);
        if (visit->field_count > before) {
            free(name);
            continue;
        }
        visit_value(visit, false, name, value);
        visit->field_count++;
    }
}

static char *item_name(const visit *visit, const gcd_clr_items *items, const gcd_clr_item *item)
{
    ep_buffer name = {0};
    ep_buffer_u8(&name, '[');
    if (items->has_keys)
        gcd_clr_put_value(visit->clr, item->key, visit->visitor->style, &name);
    if (name.size <= 1)
        ep_buffer_printf(&name, items->has_keys ? "0x%" PRIx64 : "%" PRIu64,
                         items->has_keys ? item->key.address : item->index);
    ep_buffer_u8(&name, ']');
    return ep_buffer_take_string(&name);
}

/* Returns how many there are. */
static uint64_t visit_items(visit *visit, gcd_clr_value collection)
{
    gcd_clr_items items = {0};
    if (!gcd_clr_list_items(visit->clr, collection, &items) || items.count == 0)
        return 0;
    uint64_t count = items.count;
    items.capacity = MIN(MIN(count, visit->visitor->most_items), GCD_CLR_MOST_STEPS);
    items.items = calloc(items.capacity + 1, sizeof *items.items);
    visit->failed |= !items.items;
    if (items.items)
        gcd_clr_list_items(visit->clr, collection, &items);
    for (size_t i = 0; items.items && i < items.listed; i++)
        visit_value(visit, true, item_name(visit, &items, &items.items[i]), items.items[i].value);
    free(items.items);
    return count;
}

static bool visit_members(const gcd_heap *heap, gcd_node node, const gcd_member_visitor *visitor,
                          uint64_t *item_count)
{
    visit visit = {.clr = heap->objects.context, .visitor = visitor};
    gcd_clr_value object = value_of(heap, node), unboxed = gcd_clr_unbox(object);
    *item_count = 0;
    if (object.type && !object.type->is_string && !gcd_clr_is_scalar(visit.clr, unboxed)) {
        visit_fields(&visit, unboxed, "", 0);
        *item_count = visit_items(&visit, unboxed);
    }
    return !visit.failed;
}

/* The heap's hold on the runtime. */

static bool check(const gcd_heap *heap, ep_error *error)
{
    return gcd_clr_check(heap->objects.context, error);
}

static const gcd_contents contents = {outline, put_value, read_string, visit_members, check};

static void close_runtime(void *clr)
{
    gcd_clr_close(clr);
}

void gcd_heap_keep_runtime(gcd_heap *heap, gcd_clr *clr)
{
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    heap->objects = (gcd_object_reader){.context = clr, .contents = &contents, .close = close_runtime};
}

gcd_clr *gcd_heap_runtime(const gcd_heap *heap)
{
    return gcd_heap_contents(heap) == &contents ? heap->objects.context : NULL;
}

bool gcd_heap_read_process(gcd_heap *heap, pid_t process, ep_error *error)
{
    if (gcd_heap_runtime(heap))
        return true;
    if (process <= 0 || !heap->graph.addresses)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "values can be read only from a core, or from a process on this machine");
    gcd_clr *clr = gcd_clr_open_process(process, error);
    if (clr)
        gcd_heap_keep_runtime(heap, clr);
    else
        ep_error_prefix(error, "cannot read the values of process %d", (int)process);
    return clr != NULL;
}
