#include "gcdump/analysis/paths/exclusions.h"

#include <stdlib.h>

#include "eventpipe/base/error.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/runtimes/names.h"

#define UNDECIDED 2

/* People copy a retainer from our output or from a report, so each spelling of it is tried. */
static char *spellings_of(const gcd_graph *graph, gcd_node node, uint32_t edge)
{
    const gcd_type *type = gcd_node_type(graph, node);
    uint32_t field = gcd_edge_field(graph, edge);
    gcd_step steps[] = {
        {.type = type->name, .count = type->kind == GCD_TYPE_OBJECT},
        {.type = gcd_node_type(graph, graph->edge_targets[edge])->name},
    };
    ep_buffer text = {0};
    ep_buffer_string(&text, type->name);
    if (field > GCD_FIELD_WEAK_TABLE) {
        steps[0].field = graph->field_names[field];
        ep_buffer_printf(&text, ".%s", steps[0].field);
    }
    ep_buffer_u8(&text, '\n');
    gcd_step_label(&text,
                   &(gcd_path){.steps = steps,
                               .step_count = EP_COUNT_OF(steps),
                               .has_fields = graph->edge_fields != NULL},
                   0, 0);
    return ep_buffer_take_string(&text);
}

static bool is_named(gcd_exclusions *exclusions, gcd_node node, uint32_t edge)
{
    const gcd_graph *graph = exclusions->graph;
    uint64_t key = (uint64_t)graph->node_types[node] << 32 | gcd_edge_field(graph, edge);
    uint64_t *verdict = ep_id_map_add(&exclusions->verdicts, key, UNDECIDED);
    if (verdict && *verdict != UNDECIDED)
        return *verdict;
    char *spellings = verdict ? spellings_of(graph, node, edge) : NULL;
    if (!spellings) {
        exclusions->failed = true;
        return false;
    }
    *verdict = false;
    for (size_t i = 0; i < exclusions->text_count; i++)
        *verdict |= strcasestr(spellings, exclusions->texts[i]) != NULL;
    free(spellings);
    return *verdict;
}

bool gcd_excludes(gcd_exclusions *exclusions, gcd_node node, uint32_t edge, bool held_by_root)
{
    const char *name = gcd_node_type(exclusions->graph, node)->name;
    gcd_node target = exclusions->graph->edge_targets[edge];
    if (!is_named(exclusions, node, edge))
        return held_by_root && ep_id_map_find(&exclusions->static_values, target) &&
               strcmp(name, "System.Object[]") == 0;
    exclusions->matched = true;
    if (gcd_starts_with(name, GCD_STATIC_PREFIX) && !ep_id_map_add(&exclusions->static_values, target, 0))
        exclusions->failed = true;
    return true;
}

void gcd_exclusions_free(gcd_exclusions *exclusions)
{
    ep_id_map_free(&exclusions->verdicts);
    ep_id_map_free(&exclusions->static_values);
}
