#include "gcdump/analysis/values/holders.h"

#include "gcdump/analysis/paths/path.h"

enum {
    LONGEST_CLIMB = 12,
    REFERRERS_TRIED = 8,
};

/* An edge to the node; from another type if there is one, since that leads out of a chain. */
static bool edge_above(const gcd_graph *graph, const gcd_multimap *referrers, gcd_node node, uint32_t *edge)
{
    uint32_t first = referrers->first[node], count = referrers->first[node + 1] - first;
    for (uint32_t i = 0; i < count && i < REFERRERS_TRIED; i++) {
        *edge = referrers->items[first + i];
        if (graph->node_types[gcd_edge_source(graph, *edge)] != graph->node_types[node])
            break;
    }
    return count > 0;
}

gcd_holding_field gcd_holding_field_of(const gcd_graph *graph, const gcd_multimap *referrers,
                                       const gcd_meaning *meanings, uint32_t edge)
{
    gcd_node source = gcd_edge_source(graph, edge);
    const gcd_holding_field direct = {graph->node_types[source], gcd_edge_field(graph, edge), GCD_FIELD_NONE};
    for (int step = 0; step < LONGEST_CLIMB; step++) {
        uint32_t type = graph->node_types[source];
        if (!gcd_only_holds(meanings[type]))
            return step == 0 ? direct : (gcd_holding_field){type, gcd_edge_field(graph, edge), direct.field};
        if (!edge_above(graph, referrers, source, &edge))
            break;
        source = gcd_edge_source(graph, edge);
    }
    return direct;
}

void gcd_put_holding_field(ep_buffer *out, const gcd_graph *graph, gcd_holding_field holder)
{
    const gcd_type *type = &graph->types[holder.type];
    if (type->kind == GCD_TYPE_MADE_UP)
        gcd_root_label(out, type, 0);
    else
        ep_buffer_string(out, type->name);
    if (holder.field >= GCD_FIRST_NAMED_FIELD)
        ep_buffer_printf(out, ".%s", graph->field_names[holder.field]);
    if (holder.inner_field >= GCD_FIRST_NAMED_FIELD)
        ep_buffer_printf(out, " (%s)", graph->field_names[holder.inner_field]);
}
