#include "gcdump/sources/coreclr/values/contents.h"

static void close_runtime(void *clr)
{
    gcd_clr_close(clr);
}

void gcd_heap_keep_runtime(gcd_heap *heap, gcd_clr *clr)
{
    if (heap->objects.close)
        heap->objects.close(heap->objects.context);
    heap->objects = (gcd_object_reader){.context = clr, .close = close_runtime};
}

gcd_clr *gcd_heap_runtime(const gcd_heap *heap)
{
    return heap->objects.close == close_runtime && heap->graph.addresses ? heap->objects.context : NULL;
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

static bool is_same_type(gcd_clr *clr, const gcd_clr_type *found, const gcd_type *type)
{
    if (type->id)
        return type->id == found->method_table;
    const char *name = gcd_clr_type_name(clr, found);
    return name && strcmp(name, type->name) == 0;
}

gcd_clr_value gcd_clr_node(gcd_clr *clr, const gcd_graph *graph, gcd_node node)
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
