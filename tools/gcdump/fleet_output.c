#include "tools/gcdump/leaks_output.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "eventpipe/base/thread.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "gcdump/report/wording.h"
#include "tools/gcdump/path_output.h"

#define PROCESSES_SHOWN 10

static bool is_for_people(gcd_emitter *emitter)
{
    return gcd_emit_settings(emitter)->format == GCD_FORMAT_TABLE;
}

static gcd_value known_bytes(uint64_t bytes)
{
    return bytes ? GCD_BYTES(bytes) : GCD_NULL;
}

static gcd_value known_seconds(uint64_t milliseconds)
{
    return milliseconds ? GCD_SECONDS((double)milliseconds / 1000) : GCD_NULL;
}

static gcd_value known_rate(double per_hour)
{
    return per_hour != 0 ? GCD_REAL(round(per_hour)) : GCD_NULL;
}

static gcd_value known_text(const char *text)
{
    return GCD_TEXT(*text ? text : NULL);
}

void emit_outlook(gcd_emitter *emitter, const gcd_outlook *outlook, const char *indent)
{
    gcd_emit_fact(emitter, "limit_bytes", NULL, known_bytes(outlook->limit_bytes));
    gcd_emit_fact(emitter, "charged_bytes", NULL, known_bytes(outlook->charged_bytes));
    gcd_emit_fact(emitter, "seconds_to_limit", NULL, known_seconds(outlook->remaining_ms));
    if (outlook->remaining_ms > 0)
        gcd_emit_line(emitter, GCD_PLAIN, "%s%s", indent, gcd_outlook_text(outlook).text);
}

static bool emit_difference_paragraph(gcd_emitter *emitter, const gcd_fleet_finding *finding)
{
    ep_buffer text = {0};
    ep_buffer_string(&text, gcd_finding_title(finding));
    if (finding->example)
        ep_buffer_printf(&text, ", held by %s", finding->example->held_by);
    if (!emit_captioned(emitter, GCD_PLAIN, "  ", &text))
        return false;
    ep_buffer_string(&text, finding->spread);
    return emit_captioned(emitter, GCD_FAINT, "    ", &text);
}

static bool emit_differences(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    static const gcd_column columns[] = {{.key = "type"},
                                         {.key = "held_by"},
                                         {.key = "part"},
                                         {.key = "evidence"},
                                         {.key = "processes"},
                                         {.key = "bytes"},
                                         {.key = "growth_per_hour"},
                                         {.key = "reason"}};
    size_t first = fleet->count > 1 ? fleet->leaks.suspect_count + fleet->leaks.bounded_count : 0;
    size_t count = fleet->finding_count - first, limit = gcd_emit_settings(emitter)->row_limit;
    if (!is_for_people(emitter)) {
        gcd_emit_table(emitter, "differences", columns, EP_COUNT_OF(columns));
    } else if (count > 0) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_STRONG, "Where the processes differ");
    }
    for (size_t i = 0; i < count && (limit == 0 || i < limit); i++) {
        const gcd_fleet_finding *finding = &fleet->findings[first + i];
        const gcd_suspect *holder = finding->example;
        const gcd_value row[EP_COUNT_OF(columns)] = {
            GCD_TYPE_NAME(holder ? holder->type->name : NULL),
            GCD_TEXT(holder ? holder->held_by : NULL),
            GCD_TEXT(finding->part),
            GCD_TEXT(gcd_evidence_name(finding)),
            GCD_COUNT(finding->process_count),
            GCD_BYTES(gcd_whole_amount(finding->growth)),
            known_rate(finding->per_hour),
            GCD_TEXT(finding->spread),
        };
        gcd_emit_row(emitter, row);
        if (is_for_people(emitter) && !emit_difference_paragraph(emitter, finding))
            return false;
    }
    if (limit > 0 && count > limit)
        gcd_emit_line(emitter, GCD_FAINT, "  ... and %zu more (--all shows them)", count - limit);
    return true;
}

static void emit_versions_side_by_side(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    gcd_version_table table = gcd_tabulate_versions(fleet);
    gcd_column columns[1 + GCD_VERSION_COLUMNS] = {{.title = "Medians by version"}};
    for (size_t i = 0; i < table.column_count; i++)
        columns[1 + i].title = table.versions[i];
    gcd_emit_blank_line(emitter);
    gcd_emit_table(emitter, NULL, columns, 1 + table.column_count);
    for (const gcd_version_row *row = table.rows; row < table.rows + table.row_count; row++) {
        gcd_value cells[EP_COUNT_OF(columns)] = {GCD_TYPE_NAME(row->title)};
        for (size_t i = 0; i < table.column_count; i++)
            cells[1 + i] = GCD_TEXT(row->cells[i]);
        gcd_emit_row(emitter, cells);
    }
    if (table.column_count < fleet->version_count)
        gcd_emit_line(emitter, GCD_FAINT, "... and %zu more versions (--format json has them)",
                      fleet->version_count - table.column_count);
    gcd_emit_blank_line(emitter);
}

static bool emit_version_rows(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    static const gcd_column columns[] = {
        {.key = "name"},      {.key = "processes"},       {.key = "bytes"},
        {.key = "rss_bytes"}, {.key = "growth_per_hour"}, {.key = "findings"}};
    static const gcd_column share_columns[] = {{.key = "heading"},  {.key = "held_by"},
                                               {.key = "evidence"}, {.key = "processes"},
                                               {.key = "bytes"},    {.key = "growth_per_hour"}};
    gcd_value *cells = calloc(fleet->finding_count + 1, sizeof(gcd_value[EP_COUNT_OF(share_columns)]));
    if (!cells)
        return false;
    gcd_emit_table(emitter, "versions", columns, EP_COUNT_OF(columns));
    for (size_t number = 0; number < fleet->version_count; number++) {
        const gcd_fleet_version *version = &fleet->versions[number];
        for (size_t i = 0; i < fleet->finding_count; i++) {
            const gcd_fleet_finding *finding = &fleet->findings[i];
            const gcd_version_share *share = &finding->versions[number];
            const gcd_value row[EP_COUNT_OF(share_columns)] = {
                GCD_TEXT(gcd_finding_title(finding)),
                GCD_TEXT(finding->example ? finding->example->held_by : NULL),
                GCD_TEXT(gcd_evidence_name(finding)),
                GCD_COUNT(share->process_count),
                known_bytes(share->bytes),
                known_rate(share->per_hour)};
            memcpy(&cells[i * EP_COUNT_OF(row)], row, sizeof row);
        }
        const gcd_list shares = {share_columns, EP_COUNT_OF(share_columns), fleet->finding_count, cells};
        gcd_emit_row(emitter,
                     (const gcd_value[]){GCD_TEXT(version->name), GCD_COUNT(version->process_count),
                                         GCD_BYTES(version->live_bytes), known_bytes(version->rss_bytes),
                                         known_rate(version->heap_per_hour), GCD_LIST(&shares)});
    }
    free(cells);
    return true;
}

static void emit_processes(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    bool has_series = fleet->judged_count > 0;
    const gcd_column columns[] = {
        {"name", "Process", 0},
        {.key = "host"},
        {.key = "pid"},
        {"version", fleet->version_count > 1 ? "Version" : NULL, 0},
        {"dumps", has_series ? "Dumps" : NULL, 0},
        {"age_seconds", "Age", 0},
        {"bytes", "Live heap", 0},
        {"rss_bytes", "RSS", 0},
        {"heap_growth", has_series ? "Heap growth" : NULL, 0},
        {"suspects", has_series ? "Suspects" : NULL, 0},
        {.key = "cause"},
        {.key = "complete"},
        {.key = "file"},
    };
    gcd_emit_blank_line(emitter);
    gcd_emit_table(emitter, "by_process", columns, EP_COUNT_OF(columns));
    for (size_t rank = 0; rank < fleet->count; rank++) {
        const gcd_fleet_process *process = fleet->ranked[rank];
        const gcd_facts *facts = &process->last.facts;
        size_t dumps = process->files->count;
        const gcd_value row[EP_COUNT_OF(columns)] = {
            GCD_TEXT(process->name),
            known_text(facts->process.machine),
            facts->process.pid ? GCD_NUMBER(facts->process.pid) : GCD_NULL,
            GCD_TEXT(fleet->versions[process->version].name),
            GCD_COUNT(dumps),
            known_seconds(facts->process.age_ms),
            GCD_BYTES(facts->totals.bytes),
            known_bytes(facts->process.rss_bytes),
            dumps > 1 ? GCD_BYTES_CHANGE(process->pace.heap_growth) : GCD_NULL,
            dumps > 1 ? GCD_COUNT(process->suspect_count) : GCD_NULL,
            GCD_TEXT(process->pace.cause),
            gcd_completeness_value(process->completeness),
            GCD_TEXT(process->files->items[dumps - 1].path),
        };
        gcd_emit_row(emitter, row);
    }
    gcd_emit_blank_line(emitter);
}

bool emit_fleet(gcd_emitter *emitter, const gcd_fleet *fleet)
{
    if (is_for_people(emitter) && fleet->count == 1)
        return true;
    if (!emit_differences(emitter, fleet))
        return false;
    gcd_emit_options *settings = gcd_emit_settings(emitter);
    size_t limit = settings->row_limit;
    settings->row_limit = 0;
    if (!is_for_people(emitter) && !emit_version_rows(emitter, fleet))
        return false;
    if (is_for_people(emitter) && fleet->version_count > 1)
        emit_versions_side_by_side(emitter, fleet);
    settings->row_limit = limit && is_for_people(emitter) ? MAX(limit, PROCESSES_SHOWN) : limit;
    emit_processes(emitter, fleet);
    return true;
}
