#include "gcdump/report/process_rows.h"

#include <stdlib.h>

#include "gcdump/base/units.h"

#define SHOWN_DUMPS 4U

static bool emit_for_programs(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error)
{
    static const gcd_column plain = {0}, columns[] = {{.key = "name"}, {.key = "values"}, {.key = "growing"}};
    gcd_value *values = calloc(trend->dump_count * GCD_FIGURE_COUNT, sizeof *values);
    gcd_value cells[GCD_FIGURE_COUNT * EP_COUNT_OF(columns)], *cell = cells;
    gcd_list lists[GCD_FIGURE_COUNT];
    if (!values)
        return ep_fail_memory(error, "the result");
    for (size_t i = 0; i < GCD_FIGURE_COUNT; i++) {
        const gcd_process_row *row = &trend->rows[i];
        gcd_value *own = values + i * trend->dump_count;
        for (size_t dump = 0; dump < trend->dump_count; dump++)
            own[dump] = row->values[dump] == GCD_UNKNOWN_FIGURE ? GCD_NULL : GCD_NUMBER(row->values[dump]);
        lists[i] = (gcd_list){&plain, 1, trend->dump_count, own};
        *cell++ = GCD_TEXT(row->name);
        *cell++ = GCD_LIST(&lists[i]);
        *cell++ = GCD_BOOL(row->growing);
    }
    gcd_list rows = {columns, EP_COUNT_OF(columns), GCD_FIGURE_COUNT, cells};
    gcd_emit_fact(emitter, "process", NULL, GCD_LIST(&rows));
    gcd_emit_fact(emitter, "where", NULL, GCD_TEXT(*trend->sentence ? trend->sentence : NULL));
    free(values);
    return true;
}

/* Of a long series, dumps that are evenly spread from the first to the last. */
static size_t shown_dump(size_t column, size_t count)
{
    return count <= SHOWN_DUMPS ? column : (column * (count - 1) + (SHOWN_DUMPS - 1) / 2) / (SHOWN_DUMPS - 1);
}

static void emit_line(gcd_emitter *emitter, gcd_style style, const char *title, const gcd_short_text *cells,
                      size_t count, const char *ending)
{
    char line[256] = "";
    ep_buffer out = ep_buffer_over(line, sizeof line - 1);
    for (size_t i = 0; i < count; i++)
        ep_buffer_printf(&out, "%11s", cells[i].text);
    gcd_emit_line(emitter, style, "%-14s%s%s", title, line, ending);
}

static void emit_for_people(gcd_emitter *emitter, const gcd_process_trend *trend)
{
    size_t count = trend->dump_count < SHOWN_DUMPS ? trend->dump_count : SHOWN_DUMPS;
    gcd_short_text cells[SHOWN_DUMPS];
    for (size_t i = 0; i < count; i++)
        cells[i] = gcd_count_text(shown_dump(i, trend->dump_count) + 1);
    if (count > 1)
        emit_line(emitter, GCD_FAINT, "Dump", cells, count, "");
    for (const gcd_process_row *row = trend->rows; row < trend->rows + GCD_FIGURE_COUNT; row++) {
        for (size_t i = 0; i < count; i++) {
            uint64_t value = row->values[shown_dump(i, trend->dump_count)];
            cells[i] = value == GCD_UNKNOWN_FIGURE ? (gcd_short_text){"?"}
                       : row->is_bytes             ? gcd_bytes_text(value)
                                                   : gcd_count_text(value);
        }
        if (row->is_known)
            emit_line(emitter, row->growing ? GCD_STRONG : GCD_PLAIN, row->title, cells, count,
                      row->growing ? "   growing" : "");
    }
    if (*trend->sentence)
        gcd_emit_line(emitter, GCD_PLAIN, "%s", trend->sentence);
}

bool gcd_emit_process_trend(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format == GCD_FORMAT_TABLE)
        emit_for_people(emitter, trend);
    return format == GCD_FORMAT_TABLE || format == GCD_FORMAT_CSV || emit_for_programs(emitter, trend, error);
}
