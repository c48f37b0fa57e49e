#include "gcdump/sources/gcdump_file/reader.h"

#include <stdlib.h>

#include "gcdump/heap/limits.h"
#include "gcdump/heap/roots.h"
#include "gcdump/sources/gcdump_file/checksum.h"
#include "gcdump/sources/gcdump_file/loading.h"

/* dotnet-gcdump stops taking objects once its graph has this many nodes. It then adds the roots, and
 * a node for each address that the last object refers to. */
#define STOCK_NODE_CAP 10000000U
#define STOCK_CAP_SLACK 100000U

typedef struct type_sum {
    uint64_t nodes, bytes, edges;
    double objects;
} type_sum;

static void free_loading(gcd_loading *loading)
{
    gcd_layout_free(&loading->layout);
    gcd_type_names_free(&loading->names);
    free(loading->file_types);
    free(loading->stated_types);
}

static type_sum *sum_by_type(const gcd_loading *loading)
{
    type_sum *sums = calloc((size_t)loading->graph->type_count + 1, sizeof *sums);
    for (uint32_t i = 0; sums && i < loading->layout.type_count; i++) {
        const gcd_loaded_type *part = &loading->file_types[i];
        type_sum *sum = &sums[part->type];
        sum->nodes += part->nodes;
        sum->bytes += part->bytes;
        sum->edges += part->edges;
        sum->objects +=
            (double)part->nodes * (loading->layout.multipliers ? loading->layout.multipliers[i] : 1);
    }
    return sums;
}

/* The sums of the records will not do for a dump that is sampled or has sizes past 2 GB. */
static bool recount_bytes(gcd_heap *dump, ep_error *error)
{
    const gcd_graph *graph = &dump->graph;
    uint64_t *bytes = &dump->facts.totals.bytes;
    *bytes = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        double weight = graph->node_multipliers ? graph->node_multipliers[node] : 1;
        if ((double)gcd_node_size(graph, node) * weight + (double)*bytes > (double)GCD_MAX_HEAP_BYTES)
            return ep_fail(error, EP_E_MALFORMED,
                           "the dump is damaged: its sizes add up to more than any heap");
        *bytes += gcd_node_is_object(graph, node) ? gcd_node_bytes(graph, node) : 0;
    }
    return true;
}

/* Sets each type's kind and multiplier, and the dump's totals. */
static bool count_totals(const gcd_loading *loading, gcd_heap *dump, uint64_t *undefined_nodes,
                         ep_error *error)
{
    gcd_graph *graph = &dump->graph;
    gcd_facts *facts = &dump->facts;
    type_sum *sums = sum_by_type(loading);
    if (graph->node_multipliers)
        graph->multipliers = calloc((size_t)graph->type_count + 1, sizeof *graph->multipliers);
    if (!sums || (graph->node_multipliers && !graph->multipliers)) {
        free(sums);
        return ep_fail_memory(error, "the types");
    }
    facts->verdict.unnamed_types = 0;
    for (uint32_t i = 0; i < graph->type_count; i++) {
        gcd_type *type = &graph->types[i];
        const type_sum *sum = &sums[i];
        if (sum->bytes > 0)
            type->kind = GCD_TYPE_OBJECT;
        if (graph->multipliers)
            graph->multipliers[i] = sum->nodes ? (float)(sum->objects / (double)sum->nodes) : 1;
        *undefined_nodes += type->kind == GCD_TYPE_UNDEFINED ? sum->nodes : 0;
        if (type->kind != GCD_TYPE_OBJECT)
            continue;
        facts->totals.objects += (uint64_t)(sum->objects + 0.5);
        facts->totals.bytes += sum->bytes;
        facts->totals.references += sum->edges;
        facts->verdict.unnamed_types += sum->nodes > 0 && gcd_type_is_unnamed(type);
    }
    free(sums);
    bool sums_hold = !graph->multipliers && loading->layout.extras.large_sizes.size == 0 &&
                     facts->totals.bytes <= GCD_MAX_HEAP_BYTES;
    return sums_hold || (!loading->is_survey && recount_bytes(dump, error));
}

static uint64_t count_dangling(const gcd_graph *graph)
{
    uint64_t count = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (!gcd_node_is_object(graph, node))
            continue;
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            count += graph->node_types[graph->edge_targets[edge]] == 0; /* The undefined type is the first. */
    }
    return count;
}

/* Without the extension a file can show that it is incomplete, but never that it is whole. */
static void infer_verdict(gcd_heap *dump, uint64_t undefined_nodes)
{
    gcd_verdict *verdict = &dump->facts.verdict;
    const char *writer = dump->facts.writer;
    uint32_t nodes = dump->graph.node_count;
    *verdict = (gcd_verdict){.unnamed_types = verdict->unnamed_types};
    if (undefined_nodes)
        verdict->dangling_references = count_dangling(&dump->graph);
    bool may_be_stock = strcmp(writer, "dotnet-gcdump") == 0 || (!*writer && !dump->facts.process.pid);
    if (may_be_stock && nodes >= STOCK_NODE_CAP &&
        (nodes < STOCK_NODE_CAP + STOCK_CAP_SLACK || verdict->dangling_references))
        gcd_verdict_fault(
            verdict, "take it with 'gcdump collect', or convert the trace with 'gcdump convert'",
            "dotnet-gcdump cut it at its limit of 10 million nodes, and dropped the rest of the heap");
}

static bool load_graph(gcd_loading *loading, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    const gcd_layout *layout = &loading->layout;
    uint64_t undefined_nodes = 0;
    if (!gcd_load_types(loading, options->known_names, error) || !gcd_load_graph(loading, options, error))
        return false;
    bool is_faulty = layout->extension_fault.status != EP_OK;
    if (loading->is_survey && (is_faulty || !loading->stated_count))
        return false;
    heap->facts = layout->facts;
    gcd_type_table_move(&loading->names.table, &heap->graph);
    if (!count_totals(loading, heap, &undefined_nodes, error))
        return false;
    heap->facts.has_unrooted &= !is_faulty;
    if (is_faulty)
        gcd_notify(options->observer, GCD_WARNING,
                   "the dump's extension %s, so the file cannot tell whether it is complete, and may lack "
                   "field names",
                   layout->extension_fault.message);
    if (is_faulty || !layout->has_extension)
        infer_verdict(heap, undefined_nodes);
    return loading->stated_count || gcd_infer_roots(&heap->graph) || ep_fail_memory(error, "the roots");
}

static bool can_survey(const gcd_layout *layout, const gcd_load_options *options)
{
    return options->facts_only && !options->symbols && layout->facts.has_unrooted &&
           layout->extras.checksum.size && !layout->multipliers && !layout->extras.large_sizes.size;
}

static bool load(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    if (options->dump_number > 1)
        return ep_fail(error, EP_E_ARGUMENT, "there is no dump %u: a .gcdump holds one",
                       options->dump_number);
    gcd_loading loading = {.graph = &heap->graph};
    bool ok = gcd_layout_read(&loading.layout, fd, error);
    if (ok) {
        gcd_checksum_check check;
        gcd_checksum_start(&check, &loading.layout);
        loading.is_survey = can_survey(&loading.layout, options);
        ok = load_graph(&loading, options, heap, error);
        ok = gcd_checksum_finish(&check, ok ? error : NULL) && ok;
        if (ok && !check.matches)
            gcd_verdict_fault(&heap->facts.verdict, "copy the file again, or take another dump",
                              "the file was damaged after it was written, since its checksum does not match");
        heap->facts.has_unrooted &= check.matches;
    }
    free_loading(&loading);
    if (!loading.is_survey || (ok && heap->facts.has_unrooted))
        return ok;
    gcd_heap_free(heap);
    gcd_load_options whole = *options;
    whole.facts_only = false;
    return load(fd, &whole, heap, error);
}

static bool peek(int fd, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names, ep_error *error)
{
    (void)dump_number;
    gcd_loading loading = {0};
    bool ok =
        gcd_layout_read(&loading.layout, fd, error) && (!names || gcd_load_types(&loading, NULL, error));
    *facts = loading.layout.facts;
    if (ok && names && loading.layout.extension_fault.status == EP_OK) {
        *names = loading.names;
        loading.names = (gcd_type_names){0};
    }
    free_loading(&loading);
    return ok;
}

const gcd_source gcd_file_source = {.load = load, .peek = peek};
