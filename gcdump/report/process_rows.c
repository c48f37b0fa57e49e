#include "gcdump/report/process_rows.h"

#include <stdlib.h>

#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"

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

bool gcd_emit_memory(gcd_emitter *emitter, const gcd_heap *heap, ep_error *error)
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
