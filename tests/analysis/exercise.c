#include "tests/analysis/exercise.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/paths/lookup.h"
#include "gcdump/analysis/paths/paths.h"
#include "gcdump/analysis/paths/tree.h"
#include "tests/files/builder.h"

#define DUMPS 3
#define MAX_LAYERS 48
#define LAYER_BYTES 4

/* Names that the analyses treat specially. Those in brackets are made up. */
static const char *const names[] = {
    "[.NET Roots]",
    "[static vars]",
    "[static var A.f]",
    "[static var ",
    "[local vars]",
    "[finalizer Handles]",
    "[Dependent Handles]",
    "[strong Handles]",
    "A",
    "B",
    "A[]",
    "AppNode",
    "<>c",
    "System.Object[]",
    "System.String",
    "System.Delegate[]",
    "System.Action",
    "System.Collections.Generic.List<A>",
    "System.Threading.TimerQueue",
    "System.Threading.TimerQueueTimer",
    "System.ConditionalWeakTable<A,B>",
    "",
};

static ep_error error;

/* Each four bytes are a layer of nodes: their type, the layer that holds them, their number and growth,
 * and another layer that they refer to. */
static bool build_heap(const uint8_t *bytes, size_t layers, uint32_t round, gcd_graph *graph)
{
    gcd_builder builder = {0};
    struct {
        uint32_t first, count;
    } made[MAX_LAYERS + 1] = {{gcd_builder_group(&builder, GCD_NO_NODE, names[0]), 1}};
    for (size_t layer = 1; layer <= layers; layer++, bytes += LAYER_BYTES) {
        const char *name = names[bytes[0] % 32 % EP_COUNT_OF(names)];
        uint32_t type =
            gcd_builder_type(&builder, name, "", name[0] == '[' ? GCD_TYPE_MADE_UP : GCD_TYPE_OBJECT);
        uint32_t field = bytes[0] / 32 < 6    ? GCD_FIELD_NONE
                         : bytes[0] / 32 == 6 ? GCD_FIELD_WEAK_TABLE
                                              : gcd_builder_field(&builder, "f");
        size_t holders = layer - 1 - bytes[1] % 64 % layer, others = bytes[3] % 64 % (layer + 1);
        bool is_chain = bytes[1] & 64, is_lost = bytes[1] >= 250 - round;
        made[layer].first = (uint32_t)builder.node_count;
        made[layer].count = 1 + (bytes[2] & 15U) * (bytes[2] & 16 ? round : 1) * (bytes[2] & 32 ? 3 : 0);
        for (uint32_t i = 0; i < made[layer].count; i++) {
            gcd_node node = gcd_builder_node(&builder, type,
                                             name[0] == '['   ? 0
                                             : bytes[2] & 128 ? 50000U * round
                                                              : 64,
                                             i);
            if (!is_lost)
                gcd_builder_edge(&builder,
                                 is_chain && i > 0 ? node - 1 : made[holders].first + i % made[holders].count,
                                 node, field);
            if (bytes[3] & 128 && made[others].count > 0)
                gcd_builder_edge(&builder, node, made[others].first + i % made[others].count, GCD_FIELD_NONE);
        }
    }
    return gcd_builder_finish(&builder, graph, &error);
}

static const char *check_tree(const gcd_graph *graph, const gcd_census *census)
{
    gcd_dominators dominators;
    gcd_tree tree = {0};
    bool ok = gcd_dominators_build(graph, &dominators, &error) &&
              gcd_tree_build(graph, &dominators, &(gcd_tree_options){.with_fields = true}, &tree, &error);
    uint64_t bytes = 0;
    for (size_t i = 0; i < tree.row_count; i++)
        bytes += tree.rows[i].depth == 0 ? tree.rows[i].figures.retained : 0;
    gcd_tree_free(&tree);
    gcd_dominators_free(&dominators);
    return !ok ? error.message : bytes != census->bytes ? "the tree does not hold the whole heap" : NULL;
}

static const char *check_paths(const gcd_graph *graph, const gcd_census *census, size_t excluded_count)
{
    bool *types = gcd_find_types(graph, "a", &error);
    if (!types)
        return error.status == EP_E_NOT_FOUND ? NULL : error.message;
    uint64_t count = 0;
    for (uint32_t type = 0; type < graph->type_count; type++)
        count += types[type] ? census->types[type].count : 0;
    gcd_paths paths;
    gcd_paths_query query = {
        .types = types, .excluded = (const char *[]){"A.f"}, .excluded_count = excluded_count};
    bool ok = gcd_paths_find(graph, &query, &paths, &error), is_whole = paths.count == count;
    gcd_paths_free(&paths);
    free(types);
    return !ok ? error.message : !is_whole ? "the paths do not account for every object" : NULL;
}

static const char *check_diff(const gcd_summary summaries[2])
{
    const gcd_summary *before = summaries, *after = summaries + 1;
    gcd_diff diff;
    if (!gcd_diff_build(summaries, NULL, GCD_BY_BYTES, &diff, &error))
        return error.message;
    int64_t by_path = 0, by_type = diff.growth;
    for (size_t i = 0; i < diff.path_count; i++)
        by_path += gcd_difference(diff.paths[i].before.bytes, diff.paths[i].after.bytes);
    gcd_diff_free(&diff);
    bool adds_up = by_path == by_type && by_type == gcd_difference(before->census.bytes, after->census.bytes);
    return adds_up ? NULL : "the changes do not add up to the heap's";
}

static const char *check_leaks(const gcd_summary *summaries, size_t count, size_t *suspects)
{
    gcd_leaks leaks;
    if (!gcd_leaks_find(summaries, count, &(gcd_leaks_options){.min_bytes = 1}, &leaks, &error))
        return error.message;
    const char *fault = NULL;
    uint64_t retained = 0;
    for (size_t i = 0; i < leaks.suspect_count; i++) {
        const gcd_suspect *suspect = &leaks.suspects[i];
        retained = suspect->retained > retained ? suspect->retained : retained;
        if (suspect->type->kind != GCD_TYPE_OBJECT || suspect->count == 0 ||
            suspect->holder >= suspect->path.step_count)
            fault = "a suspect is not made of objects on a path";
        if (count > 1 && suspect->growth <= 0)
            fault = "a suspect did not grow";
    }
    if (leaks.gated_growth < leaks.growth)
        fault = "the gate sees less than the suspects gained";
    *suspects += leaks.suspect_count;
    gcd_leaks_free(&leaks);
    return retained > summaries[count - 1].census.bytes ? "a suspect retains more than the heap" : fault;
}

static const char *summarize_round(const uint8_t *bytes, size_t layers, uint32_t round, gcd_summary *summary)
{
    gcd_heap heap = {0};
    if (!build_heap(bytes, layers, round, &heap.graph))
        return error.message;
    const char *fault = gcd_summarise(&heap, GCD_SUMMARY_FULL, summary, &error) ? NULL : error.message;
    if (!fault)
        fault = round == 1 ? check_tree(&heap.graph, &summary->census)
                           : check_paths(&heap.graph, &summary->census, round - 2);
    gcd_heap_free(&heap);
    return fault;
}

const char *exercise_analyses(const uint8_t *bytes, size_t size, size_t *suspects)
{
    size_t layers = size / LAYER_BYTES < MAX_LAYERS ? size / LAYER_BYTES : MAX_LAYERS;
    gcd_summary summaries[DUMPS] = {0};
    const char *fault = NULL;
    for (uint32_t i = 0; !fault && i < DUMPS; i++)
        fault = summarize_round(bytes, layers, i + 1, &summaries[i]);
    for (size_t count = 1; !fault && count <= DUMPS; count++)
        fault = check_leaks(summaries, count, suspects);
    if (!fault)
        fault = check_diff(summaries + DUMPS - 2);
    for (size_t i = 0; i < DUMPS; i++)
        gcd_summary_free(&summaries[i]);
    return fault;
}
