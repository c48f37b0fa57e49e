#include "gcdump/report/overview.h"

#include <stdlib.h>

#include "gcdump/base/units.h"
#include "gcdump/heap/bits.h"
#include "gcdump/report/process_rows.h"

/* A whole dump has a few objects that no reported root reaches. */
#define SUSPECT_UNROOTED_SHARE 0.1
#define HIGH_SHARE_OF_LIMIT 0.8

gcd_value gcd_completeness_value(gcd_completeness completeness)
{
    return completeness == GCD_COMPLETENESS_UNKNOWN ? GCD_NULL : GCD_BOOL(completeness == GCD_COMPLETE);
}

static void mark_reached(const gcd_graph *graph, uint64_t *reached, gcd_node *queue)
{
    const uint32_t *first_edge = graph->first_edge;
    const gcd_node *targets = graph->edge_targets;
    size_t queued = 1;
    queue[0] = graph->root;
    gcd_bits_add(reached, graph->root);
    for (size_t i = 0; i < queued; i++) {
        gcd_prefetch_queue(graph, queue + i, queued - i);
        for (uint32_t edge = first_edge[queue[i]], end = first_edge[queue[i] + 1]; edge < end; edge++) {
            gcd_node target = queue[queued] = targets[edge];
            queued += !gcd_bits_has(reached, target);
            gcd_bits_add(reached, target);
        }
    }
}

bool gcd_count_unrooted(const gcd_graph *graph, gcd_totals *unrooted, ep_error *error)
{
    uint64_t *reached = gcd_bits_new(graph->node_count);
    gcd_node *queue = gcd_large_array((size_t)graph->node_count + 1, sizeof *queue);
    bool ok = reached && queue;
    if (ok)
        mark_reached(graph, reached, queue);
    double objects = 0;
    *unrooted = (gcd_totals){0};
    for (gcd_node node = 0; ok && (node = gcd_bits_next_absent(reached, node)) < graph->node_count; node++) {
        if (!gcd_node_is_object(graph, node))
            continue;
        objects += graph->multipliers ? graph->multipliers[graph->node_types[node]] : 1;
        unrooted->bytes += gcd_node_bytes(graph, node);
        unrooted->references += graph->first_edge[node + 1] - graph->first_edge[node];
    }
    unrooted->objects = (uint64_t)(objects + 0.5);
    free(reached);
    free(queue);
    return ok || ep_fail_memory(error, "following the roots");
}

static double share(uint64_t part, uint64_t whole)
{
    return whole ? (double)part / (double)whole : 0;
}

static bool has_values(const gcd_heap *dump)
{
    return gcd_find_text_column(&dump->graph.columns, GCD_COLUMN_VALUE) != NULL;
}

static void emit_for_programs(gcd_emitter *emitter, const gcd_heap *dump, const gcd_totals *unrooted)
{
    const gcd_totals *totals = &dump->facts.totals;
    uint64_t rss = dump->facts.process.rss_bytes, limit = dump->facts.process.memory_limit_bytes;
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&dump->facts.verdict));
    gcd_emit_fact(emitter, "sampled", NULL, GCD_BOOL(dump->graph.multipliers != NULL));
    gcd_emit_fact(emitter, "values", NULL, GCD_BOOL(has_values(dump)));
    gcd_emit_fact(emitter, "unrooted_objects", NULL, GCD_COUNT(unrooted->objects));
    gcd_emit_fact(emitter, "unrooted_bytes", NULL, GCD_BYTES(unrooted->bytes));
    gcd_emit_fact(emitter, "unrooted_share", NULL, GCD_SHARE(share(unrooted->bytes, totals->bytes)));
    gcd_emit_fact(emitter, "rss_bytes", NULL, rss ? GCD_BYTES(rss) : GCD_NULL);
    gcd_emit_fact(emitter, "memory_limit_bytes", NULL, limit ? GCD_BYTES(limit) : GCD_NULL);
    gcd_emit_fact(emitter, "live_share_of_rss", NULL, rss ? GCD_SHARE(share(totals->bytes, rss)) : GCD_NULL);
}

static gcd_value bytes_if(bool is_known, uint64_t bytes)
{
    return is_known ? GCD_BYTES(bytes) : GCD_NULL;
}

static void emit_gc_for_programs(gcd_emitter *emitter, const gcd_facts *facts)
{
    static const gcd_column generation_columns[] = {{.key = "name"},       {.key = "bytes"},
                                                    {.key = "live_bytes"}, {.key = "free_bytes"},
                                                    {.key = "dead_bytes"}, {.key = "committed_bytes"}};
    static const gcd_column columns[] = {{.key = "committed_bytes"},
                                         {.key = "heap_bytes"},
                                         {.key = "free_bytes"},
                                         {.key = "generations"},
                                         {.key = "out_of_memory"}};
    const gcd_gc_facts *gc = &facts->gc;
    gcd_value cells[GCD_MAX_GENERATIONS][EP_COUNT_OF(generation_columns)];
    gcd_list generations = {generation_columns, EP_COUNT_OF(generation_columns), 0, cells[0]};
    for (const gcd_generation *one = gc->generations;
         generations.row_count < GCD_MAX_GENERATIONS && *one->name; one++) {
        const gcd_value row[] = {
            GCD_TEXT(one->name),        GCD_BYTES(one->bytes),
            GCD_BYTES(one->live_bytes), GCD_BYTES(one->free_bytes),
            GCD_BYTES(one->dead_bytes), bytes_if(one->committed_bytes, one->committed_bytes)};
        memcpy(cells[generations.row_count++], row, sizeof row);
    }
    const gcd_value figures[] = {bytes_if(gc->committed_bytes, gc->committed_bytes),
                                 bytes_if(gc->heap_bytes, gc->heap_bytes),
                                 bytes_if(gc->heap_bytes, gc->free_bytes), GCD_LIST(&generations),
                                 GCD_TEXT(*gc->out_of_memory ? gc->out_of_memory : NULL)};
    gcd_list map = {columns, EP_COUNT_OF(columns), 1, figures};
    bool is_known = gc->committed_bytes || gc->heap_bytes || generations.row_count;
    uint64_t outside = gcd_memory_outside_gc(facts);
    gcd_emit_fact(emitter, "outside_gc_bytes", NULL, bytes_if(outside != GCD_UNKNOWN_FIGURE, outside));
    gcd_emit_fact(emitter, "gc", NULL, is_known ? GCD_MAP(&map) : GCD_NULL);
}

static void emit_gc_for_people(gcd_emitter *emitter, const gcd_facts *facts)
{
    const gcd_gc_facts *gc = &facts->gc;
    char text[160], title[sizeof gc->generations->name + 2];
    (void)snprintf(text, sizeof text, "%s, of which %s is free", gcd_bytes_text(gc->heap_bytes).text,
                   gcd_bytes_text(gc->free_bytes).text);
    if (gc->heap_bytes)
        gcd_emit_fact(emitter, NULL, "GC heap", GCD_TEXT(text));
    for (const gcd_generation *one = gc->generations;
         one < gc->generations + GCD_MAX_GENERATIONS && *one->name; one++) {
        (void)snprintf(title, sizeof title, "  %.*s", (int)sizeof one->name - 1, one->name);
        (void)snprintf(text, sizeof text, "%s: %s live, %s%s%s free", gcd_bytes_text(one->bytes).text,
                       gcd_bytes_text(one->live_bytes).text,
                       one->dead_bytes ? gcd_bytes_text(one->dead_bytes).text : "",
                       one->dead_bytes ? " dead, " : "", gcd_bytes_text(one->free_bytes).text);
        if (one->bytes)
            gcd_emit_fact(emitter, NULL, title, GCD_TEXT(text));
    }
    if (gc->committed_bytes)
        gcd_emit_fact(emitter, NULL, "GC committed", GCD_BYTES(gc->committed_bytes));
    if (gcd_memory_outside_gc(facts) != GCD_UNKNOWN_FIGURE)
        gcd_emit_fact(emitter, NULL, "Outside the GC", GCD_BYTES(gcd_memory_outside_gc(facts)));
}

static void emit_for_people(gcd_emitter *emitter, const gcd_facts *facts, const gcd_totals *unrooted)
{
    static const char *const answers[] = {[GCD_COMPLETENESS_UNKNOWN] = "unknown (the file does not say)",
                                          [GCD_COMPLETE] = "yes",
                                          [GCD_INCOMPLETE] = "NO"};
    uint64_t rss = facts->process.rss_bytes, limit = facts->process.memory_limit_bytes;
    char text[160];
    gcd_emit_fact(emitter, NULL, "Complete", GCD_TEXT(answers[facts->verdict.completeness]));
    (void)snprintf(text, sizeof text, "%s object%s, %s (%s of the bytes)",
                   gcd_count_text(unrooted->objects).text, unrooted->objects == 1 ? "" : "s",
                   gcd_bytes_text(unrooted->bytes).text,
                   gcd_share_text(share(unrooted->bytes, facts->totals.bytes)).text);
    gcd_emit_fact(emitter, NULL, "Unrooted", GCD_TEXT(unrooted->objects ? text : "none"));
    emit_gc_for_people(emitter, facts);
    if (rss) {
        (void)snprintf(text, sizeof text, "%s (live objects are %s of it)", gcd_bytes_text(rss).text,
                       gcd_share_text(share(facts->totals.bytes, rss)).text);
        gcd_emit_fact(emitter, NULL, "RSS", GCD_TEXT(text));
    }
    if (limit) {
        (void)snprintf(text, sizeof text, "%s (live objects are %s of it)", gcd_bytes_text(limit).text,
                       gcd_share_text(share(facts->totals.bytes, limit)).text);
        gcd_emit_fact(emitter, NULL, "Memory limit", GCD_TEXT(text));
    }
}

static void emit_remarks(gcd_emitter *emitter, const gcd_heap *dump, const gcd_totals *unrooted)
{
    const gcd_facts *facts = &dump->facts;
    uint64_t live = facts->totals.bytes, rss = facts->process.rss_bytes,
             limit = facts->process.memory_limit_bytes;
    bool is_incomplete = facts->verdict.completeness == GCD_INCOMPLETE;
    if (dump->graph.multipliers)
        gcd_emit_line(
            emitter, GCD_PLAIN,
            "The dump is sampled: its %s nodes are scaled by their multipliers, so counts and sizes are "
            "estimates.",
            gcd_count_text(dump->graph.node_count).text);
    if (facts->process.family == GCD_FAMILY_NATIVEAOT && unrooted->objects)
        gcd_emit_line(emitter, GCD_PLAIN,
                      "NativeAOT reports no stack roots, so what only stacks hold is unrooted here, as are "
                      "the objects built into the program.");
    else if (!is_incomplete && share(unrooted->bytes, live) >= SUSPECT_UNROOTED_SHARE)
        gcd_emit_line(
            emitter, GCD_STRONG,
            "No root reaches much of this heap. Roots or references may be missing from the dump, or it was "
            "taken without a collection.");
    if (*facts->gc.out_of_memory)
        gcd_emit_line(emitter, GCD_STRONG, "The GC's last out-of-memory record: %s", facts->gc.out_of_memory);
    if (has_values(dump))
        gcd_emit_line(
            emitter, GCD_STRONG,
            "The dump holds values from the process, such as parts of strings. Take care where it goes.");
    if (*facts->process.remark)
        gcd_emit_line(emitter, GCD_PLAIN, "Note: %s", facts->process.remark);
    if (share(rss, limit) >= HIGH_SHARE_OF_LIMIT)
        gcd_emit_line(emitter, GCD_STRONG, "The process was using %s of its memory limit.",
                      gcd_share_text(share(rss, limit)).text);
}

bool gcd_emit_summary(gcd_emitter *emitter, const gcd_heap *dump, const gcd_totals *unrooted, ep_error *error)
{
    const gcd_totals *totals = &dump->facts.totals;
    gcd_emit_fact(emitter, "objects", "Objects", GCD_COUNT(totals->objects));
    gcd_emit_fact(emitter, "bytes", "Live bytes", GCD_BYTES(totals->bytes));
    gcd_emit_fact(emitter, "references", "References", GCD_COUNT(totals->references));
    emit_for_programs(emitter, dump, unrooted);
    emit_gc_for_programs(emitter, &dump->facts);
    emit_for_people(emitter, &dump->facts, unrooted);
    emit_remarks(emitter, dump, unrooted);
    return gcd_emit_memory(emitter, dump, error);
}
