#include "gcdump/analysis/paths/exclusions.h"

#include <stdlib.h>

#include "eventpipe/base/error.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/type_names.h"

#define UNDECIDED 2

/* People copy a retainer from our output or from another tool's, so each spelling of it is tried. */
static char *spellings_of(const gcd_graph *graph, gcd_node node, uint32_t edge)
{
    const gcd_type *type = gcd_node_type(graph, node);
    uint32_t field = gcd_edge_field(graph, edge);
    gcd_step step = {.type = type->name,
                     .field = field > GCD_FIELD_WEAK_TABLE ? graph->field_names[field] : NULL};
    gcd_path path = {
        .steps = &step, .step_count = 1, .root_type = type->kind == GCD_TYPE_OBJECT ? NULL : type};
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s\n%s.%s\n", gcd_stock_name(type), type->name, step.field ? step.field : "");
    gcd_step_label(&text, &path, 0, 0);
    if (!type->field)
        return ep_buffer_take_string(&text);
    /* A static without its class, and without its class's namespace. */
    gcd_type brief = *type;
    const char *owners[] = {NULL, type->owner ? gcd_simple_name(type->owner).start : NULL};
    for (size_t i = 0; i < EP_COUNT_OF(owners); i++) {
        brief.owner = (char *)owners[i];
        ep_buffer_u8(&text, '\n');
        gcd_root_label(&text, &brief, 0);
    }
    ep_buffer_printf(&text, "\n" GCD_STATIC_PREFIX "%s]", type->field);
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

bool gcd_excludes(gcd_exclusions *exclusions, gcd_node node, uint32_t edge, bool may_hold_statics)
{
    gcd_node target = exclusions->graph->edge_targets[edge];
    if (!is_named(exclusions, node, edge))
        return may_hold_statics && ep_id_map_find(&exclusions->static_values, target);
    exclusions->matched = true;
    if (gcd_node_type(exclusions->graph, node)->field &&
        !ep_id_map_add(&exclusions->static_values, target, 0))
        exclusions->failed = true;
    return true;
}

void gcd_exclusions_free(gcd_exclusions *exclusions)
{
    ep_id_map_free(&exclusions->verdicts);
    ep_id_map_free(&exclusions->static_values);
}
