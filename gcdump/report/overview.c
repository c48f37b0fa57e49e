/* Tells whether a dump is whole, where the process's memory is, and where it grew. */
#include "gcdump/report/overview.h"

#include <stdlib.h>

#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/bits.h"

/* Where a process's memory is and where it grew, for people and for programs. */

#define SHOWN_DUMPS 4U
#define TITLE_WIDTH 24

static gcd_value text_or_null(const char *text)
{
    return GCD_TEXT(text && *text ? text : NULL);
}

static void emit_cause_list(gcd_emitter *emitter, const char *key, const gcd_cause *causes, size_t count)
{
    static const gcd_column columns[] = {{.key = "name"},     {.key = "part"},    {.key = "bytes"},
                                         {.key = "can_kill"}, {.key = "finding"}, {.key = "evidence"},
                                         {.key = "risk"},     {.key = "advice"},  {.key = "sample"}};
    gcd_value cells[GCD_MAX_CAUSES][EP_COUNT_OF(columns)];
    for (size_t i = 0; i < count; i++) {
        const gcd_cause *one = &causes[i];
        const gcd_value row[] = {GCD_TEXT(one->name),     GCD_TEXT(one->part),    GCD_BYTES(one->bytes),
                                 GCD_BOOL(one->can_kill), GCD_TEXT(one->finding), text_or_null(one->evidence),
                                 GCD_TEXT(one->risk),     GCD_TEXT(one->advice),  text_or_null(one->sample)};
        memcpy(cells[i], row, sizeof row);
    }
    gcd_list list = {columns, EP_COUNT_OF(columns), count, cells[0]};
    gcd_emit_fact(emitter, key, NULL, GCD_LIST(&list));
}

static void emit_remarks_for_programs(gcd_emitter *emitter, const gcd_process_trend *trend)
{
    emit_cause_list(emitter, "large", trend->large, trend->large_count);
    gcd_emit_fact(emitter, "unmeasured", NULL, text_or_null(trend->unmeasured));
}

static bool emit_trend_for_programs(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error)
{
    static const gcd_column plain = {0},
                            columns[] = {
                                {.key = "name"}, {.key = "values"}, {.key = "growing"}, {.key = "parent"}};
    gcd_value *cells = calloc(trend->row_count, (EP_COUNT_OF(columns) + trend->dump_count) * sizeof *cells);
    gcd_list *lists = calloc(trend->row_count, sizeof *lists);
    bool ok = cells && lists;
    gcd_value *cell = cells;
    for (size_t i = 0; ok && i < trend->row_count; i++) {
        const gcd_process_row *row = &trend->rows[i];
        gcd_value *own = cells + trend->row_count * EP_COUNT_OF(columns) + i * trend->dump_count;
        for (size_t dump = 0; dump < trend->dump_count; dump++)
            own[dump] = row->values[dump] == GCD_UNKNOWN_FIGURE ? GCD_NULL : GCD_NUMBER(row->values[dump]);
        lists[i] = (gcd_list){&plain, 1, trend->dump_count, own};
        *cell++ = GCD_TEXT(row->name);
        *cell++ = GCD_LIST(&lists[i]);
        *cell++ = GCD_BOOL(row->growing);
        *cell++ = GCD_TEXT(row->parent);
    }
    if (ok) {
        gcd_list rows = {columns, EP_COUNT_OF(columns), trend->row_count, cells};
        gcd_emit_fact(emitter, "cause", NULL, GCD_TEXT(trend->cause_count ? trend->causes[0].name : NULL));
        emit_cause_list(emitter, "causes", trend->causes, trend->cause_count);
        emit_remarks_for_programs(emitter, trend);
        gcd_emit_fact(emitter, "process", NULL, GCD_LIST(&rows));
        gcd_emit_fact(emitter, "where", NULL, text_or_null(trend->sentence));
    }
    free(cells);
    free(lists);
    return ok || ep_fail_memory(error, "the result");
}

static gcd_value count_or_null(uint64_t count)
{
    return count ? GCD_COUNT(count) : GCD_NULL;
}

static bool emit_parts_for_programs(gcd_emitter *emitter, const gcd_parts *parts, ep_error *error)
{
    static const gcd_column member_columns[] = {{.key = "name"}, {.key = "bytes"}, {.key = "count"}};
    static const gcd_column columns[] = {
        {.key = "name"},  {.key = "parent"}, {.key = "bytes"},  {.key = "allocated_bytes"},
        {.key = "count"}, {.key = "note"},   {.key = "members"}};
    struct {
        gcd_value parts[GCD_MAX_PARTS][EP_COUNT_OF(columns)];
        gcd_value members[GCD_MAX_PARTS][GCD_MEMBERS_OF_PART][EP_COUNT_OF(member_columns)];
        gcd_list lists[GCD_MAX_PARTS];
    } *cells = malloc(sizeof *cells);
    if (!cells)
        return ep_fail_memory(error, "the result");
    for (size_t i = 0; i < parts->count; i++) {
        const gcd_part *part = &parts->rows[i];
        cells->lists[i] = (gcd_list){member_columns, EP_COUNT_OF(member_columns), gcd_part_member_count(part),
                                     cells->members[i][0]};
        for (size_t j = 0; j < cells->lists[i].row_count; j++) {
            const gcd_part_member *one = &part->members[j];
            const gcd_value member[] = {GCD_TEXT(one->name), GCD_BYTES(one->bytes),
                                        count_or_null(one->count)};
            memcpy(cells->members[i][j], member, sizeof member);
        }
        const gcd_value row[] = {GCD_TEXT(part->name),       text_or_null(part->parent),
                                 GCD_BYTES(part->bytes),     count_or_null(part->allocated_bytes),
                                 count_or_null(part->count), text_or_null(part->note),
                                 GCD_LIST(&cells->lists[i])};
        memcpy(cells->parts[i], row, sizeof row);
    }
    gcd_list rows = {columns, EP_COUNT_OF(columns), parts->count, cells->parts[0]};
    gcd_emit_fact(emitter, "memory", NULL, GCD_LIST(&rows));
    free(cells);
    return true;
}

/* Of a long series, dumps that are evenly spread from the first to the last. */
static size_t shown_dump(size_t column, size_t count)
{
    return count <= SHOWN_DUMPS ? column : (column * (count - 1) + (SHOWN_DUMPS - 1) / 2) / (SHOWN_DUMPS - 1);
}

/* Without a row, the dumps' numbers. */
static void emit_row(gcd_emitter *emitter, const gcd_process_trend *trend, const gcd_process_row *row,
                     int indent)
{
    char line[256] = "";
    ep_buffer out = ep_buffer_over(line, sizeof line - 1);
    for (size_t i = 0; i < trend->dump_count && i < SHOWN_DUMPS; i++) {
        size_t dump = shown_dump(i, trend->dump_count);
        uint64_t value = row ? row->values[dump] : dump + 1;
        gcd_short_text cell = row && row->is_bytes ? gcd_bytes_text(value) : gcd_count_text(value);
        ep_buffer_printf(&out, "%11s", value == GCD_UNKNOWN_FIGURE ? "?" : cell.text);
    }
    if (row && trend->limit_bytes && strcmp(row->name, GCD_PART_CONTAINER) == 0)
        ep_buffer_printf(&out, " of %s", gcd_bytes_text(trend->limit_bytes).text);
    gcd_style style = row ? GCD_PLAIN : GCD_FAINT;
    bool grows = row && row->growing;
    gcd_emit_line(emitter, grows ? GCD_STRONG : style, "%*s%-*s%s%s", indent, "", TITLE_WIDTH - indent,
                  row ? row->title : "Dump", line, grows ? "   growing" : "");
}

/* The wordings are in the order of the trees. */
static void emit_table(gcd_emitter *emitter, const gcd_process_trend *trend)
{
    if (trend->dump_count > 1)
        emit_row(emitter, trend, NULL, 0);
    for (const gcd_part_wording *wording = gcd_part_wordings; wording->name; wording++) {
        const gcd_process_row *row = gcd_find_process_row(trend, wording->name);
        int indent = 0;
        for (const gcd_process_row *up = row; up && (up = gcd_find_process_row(trend, up->parent));)
            indent += 2;
        if (row && row->is_shown)
            emit_row(emitter, trend, row, indent);
    }
    for (const gcd_process_row *row = trend->rows; row < trend->rows + GCD_FIGURE_COUNT; row++)
        if (row->is_shown && !row->is_bytes)
            emit_row(emitter, trend, row, 0);
    if (*trend->unmeasured)
        gcd_emit_line(emitter, GCD_FAINT, "%s", trend->unmeasured);
}

static void emit_cause(gcd_emitter *emitter, const gcd_cause *cause, const char *indent)
{
    gcd_emit_line(emitter, GCD_STRONG, "%s%s", indent, cause->finding);
    if (*cause->evidence)
        gcd_emit_line(emitter, GCD_PLAIN, "%s  %s", indent, cause->evidence);
    if (*cause->sample)
        gcd_emit_line(emitter, GCD_PLAIN, "%s  One of them starts: %s", indent, cause->sample);
    gcd_emit_line(emitter, GCD_PLAIN, "%s  %s %s", indent, cause->risk, cause->advice);
}

void gcd_emit_causes(gcd_emitter *emitter, const gcd_process_trend *trend, const char *indent)
{
    for (size_t i = 0; i < trend->cause_count; i++)
        emit_cause(emitter, &trend->causes[i], indent);
    if (!trend->cause_count && trend->dump_count > 1)
        gcd_emit_line(emitter, GCD_PLAIN, "%s%s", indent, trend->sentence);
    for (size_t i = 0; i < trend->large_count; i++)
        emit_cause(emitter, &trend->large[i], indent);
}

bool gcd_emit_process_trend(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format != GCD_FORMAT_TABLE)
        return format == GCD_FORMAT_CSV || emit_trend_for_programs(emitter, trend, error);
    gcd_emit_causes(emitter, trend, "");
    if (*trend->sentence)
        gcd_emit_blank_line(emitter);
    emit_table(emitter, trend);
    return true;
}

/* The same for one dump, with "memory" in place of the trend. */
static bool emit_memory(gcd_emitter *emitter, const gcd_heap *heap, ep_error *error)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format == GCD_FORMAT_CSV)
        return true;
    gcd_series_dump dump = {.facts = heap->facts, .parts = gcd_break_down(heap)};
    gcd_series series = {.count = 1, .dumps = &dump};
    gcd_process_trend trend = {0};
    bool ok = (dump.parts || ep_fail_memory(error, "the parts of the memory")) &&
              gcd_process_trend_build(&series, &trend, error) &&
              gcd_find_causes(&series, NULL, &trend, error);
    if (ok && format != GCD_FORMAT_TABLE) {
        ok = emit_parts_for_programs(emitter, dump.parts, error);
        emit_remarks_for_programs(emitter, &trend);
    } else if (ok && (heap->facts.process.rss_bytes || gcd_memory_of_gc(&heap->facts.gc))) {
        gcd_emit_blank_line(emitter);
        emit_table(emitter, &trend);
        gcd_emit_causes(emitter, &trend, "");
    }
    gcd_process_trend_free(&trend);
    free(dump.parts);
    return ok;
}

/* Tells people whether a dump is whole, and how much of the process's memory it explains. */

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
    return emit_memory(emitter, dump, error);
}
