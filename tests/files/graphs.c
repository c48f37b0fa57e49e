#include "tests/files/graphs.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "eventpipe/base/io.h"

static bool is_valid_utf8(const char *text)
{
    char *copy = ep_text_copy(ep_text_of(text));
    bool is_same = copy && strcmp(copy, text) == 0;
    free(copy);
    return is_same;
}

const char *graph_fault(const gcd_graph *graph)
{
    if (graph->root >= graph->node_count || graph->field_count < GCD_FIRST_NAMED_FIELD)
        return "the root or the fixed fields are missing";
    if (graph->first_edge[0] != 0 || graph->first_edge[graph->node_count] != graph->edge_count)
        return "the edges do not add up";
    for (gcd_node node = 0; node < graph->node_count; node++)
        if (graph->node_types[node] >= graph->type_count ||
            graph->first_edge[node] > graph->first_edge[node + 1])
            return "a node has a bad type or bad edges";
    for (uint32_t edge = 0; edge < graph->edge_count; edge++)
        if (graph->edge_targets[edge] >= graph->node_count ||
            gcd_edge_field(graph, edge) >= graph->field_count)
            return "an edge has a bad target or a bad field";
    for (uint32_t type = 0; type < graph->type_count; type++)
        if (!is_valid_utf8(graph->types[type].name) || !is_valid_utf8(graph->types[type].module))
            return "a type's text is not UTF-8";
    for (uint32_t field = 0; field < graph->field_count; field++)
        if (!is_valid_utf8(graph->field_names[field]))
            return "a field's name is not UTF-8";
    return NULL;
}

const char *graph_difference(const gcd_graph *one, const gcd_graph *other)
{
    if (one->node_count != other->node_count || one->edge_count != other->edge_count ||
        one->root != other->root)
        return "the counts differ";
    for (gcd_node node = 0; node < one->node_count; node++) {
        const gcd_type *type = gcd_node_type(one, node), *other_type = gcd_node_type(other, node);
        if (one->first_edge[node] != other->first_edge[node] ||
            gcd_node_size(one, node) != gcd_node_size(other, node))
            return "a node's size or edge count differs";
        if (one->addresses && other->addresses && one->addresses[node] != other->addresses[node])
            return "an address differs";
        /* A name that ends like a size band loses that ending in a file. */
        if (!strchr(type->name, '(') &&
            (strcmp(type->name, other_type->name) != 0 || strcmp(type->module, other_type->module) != 0))
            return "a node's type differs";
        if (!strchr(type->name, '(') && (type->token != other_type->token || type->root != other_type->root))
            return "the facts of a node's type differ";
    }
    for (uint32_t edge = 0; edge < one->edge_count; edge++)
        if (one->edge_targets[edge] != other->edge_targets[edge] ||
            strcmp(one->field_names[gcd_edge_field(one, edge)],
                   other->field_names[gcd_edge_field(other, edge)]) != 0)
            return "an edge differs";
    return NULL;
}

int memory_file(const void *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || !ep_pwrite_whole(fd, bytes, size, 0))
        abort();
    return fd;
}

gcd_state gcd_state_of(const gcd_graph *graph, gcd_node node)
{
    gcd_state_reader reader = gcd_read_states(graph);
    for (gcd_state state; gcd_next_state(&reader, &state) && state.node <= node;)
        if (state.node == node)
            return state;
    return (gcd_state){.node = node};
}

uint64_t gcd_native_bytes_of_kind(const gcd_native *native, gcd_native_kind kind)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < native->group_count; i++)
        bytes += native->groups[i].kind == kind ? native->groups[i].bytes : 0;
    return bytes;
}
