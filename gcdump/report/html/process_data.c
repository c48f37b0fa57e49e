/* The page's data about the dumps and their processes. */
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"
#include "gcdump/report/html/data.h"
#include "gcdump/report/wording.h"

/* What is known of each dump. The machine's name, folders and the command line are left out: a report gets
 * passed around. */

static json_t *dump_json(gcd_encoder *encoder, size_t index)
{
    static const char *const verdicts[] = {
        [GCD_COMPLETENESS_UNKNOWN] = "unknown", [GCD_COMPLETE] = "complete", [GCD_INCOMPLETE] = "incomplete"};
    const gcd_series_dump *dump = &encoder->findings->series->dumps[index];
    const gcd_facts *facts = &dump->facts;
    const gcd_process_facts *process = &facts->process;
    const gcd_json_member members[] = {
        {"file", json_integer(gcd_encode_name(encoder, basename(dump->name)))},
        {"number", gcd_encode_integer(facts->dump_number)},
        {"dumpsInTrace", gcd_encode_integer(facts->dump_count)},
        {"process", json_integer(gcd_encode_name(encoder, process->name))},
        {"runtime", json_integer(gcd_encode_name(encoder, process->runtime))},
        {"pid", gcd_encode_integer(process->pid ? process->pid : process->runtime_pid)},
        {"time", gcd_encode_integer(process->time_unix_ms)},
        {"rss", gcd_encode_integer(process->rss_bytes)},
        {"memoryLimit", gcd_encode_integer(process->memory_limit_bytes)},
        {"verdict", json_string(verdicts[facts->verdict.completeness])},
        {"reason", gcd_encode_text(facts->verdict.reason)},
        {"advice", gcd_encode_text(facts->verdict.advice)},
        {"unnamedTypes", gcd_encode_integer(facts->verdict.unnamed_types)},
        {"sampled", json_boolean(dump->sampled)},
        {"objects", gcd_encode_integer(facts->totals.objects)},
        {"bytes", gcd_encode_integer(facts->totals.bytes)},
        {"references", gcd_encode_integer(facts->totals.references)},
        {"method", gcd_encode_text(process->method)},
        {0},
    };
    return gcd_encode_object(members);
}

json_t *gcd_dump_data(gcd_encoder *encoder)
{
    const gcd_findings *findings = encoder->findings;
    const gcd_census *census = &findings->summary->census;
    json_t *dumps = json_array();
    for (size_t i = 0; i < findings->series->count; i++)
        gcd_encode_append(&dumps, dump_json(encoder, i));
    return json_pack("{so sI so}", "dumps", dumps, "unreachedBytes",
                     gcd_encode_number(census->unreached_bytes), "remark",
                     gcd_encode_text(findings->heap->facts.process.remark));
}

/* Where the process's memory is in each dump, the causes of its growth, and the last dump's generations. */

/* The part may be NULL. A file goes without its folder. */
static json_t *members_json(const gcd_part *part)
{
    json_t *members = json_array();
    for (size_t i = 0; part && i < gcd_part_member_count(part); i++) {
        const gcd_part_member *one = &part->members[i];
        gcd_encode_append(
            &members, json_pack("[oII]", gcd_encode_text(*one->name == '/' ? basename(one->name) : one->name),
                                gcd_encode_number(one->bytes), gcd_encode_number(one->count)));
    }
    return members;
}

static json_t *row_json(const gcd_series *series, const gcd_process_row *row)
{
    json_t *values = json_array();
    for (size_t dump = 0; dump < series->count; dump++)
        gcd_encode_append(&values, row->values[dump] == GCD_UNKNOWN_FIGURE
                                       ? json_null()
                                       : gcd_encode_integer(row->values[dump]));
    const gcd_part *part = gcd_parts_find(series->dumps[series->count - 1].parts, row->name);
    const gcd_json_member members[] = {
        {"name", gcd_encode_text(row->name)},
        {"title", gcd_encode_text(row->title)},
        {"parent", gcd_encode_text(row->parent)},
        {"values", values},
        {"isBytes", json_boolean(row->is_bytes)},
        {"isShown", json_boolean(row->is_shown)},
        {"growing", json_boolean(row->growing)},
        {"members", members_json(part)},
        {0},
    };
    return gcd_encode_object(members);
}

/* The parts in the order of their trees, and then the counts. */
static json_t *rows_json(const gcd_series *series, const gcd_process_trend *trend)
{
    json_t *rows = json_array();
    for (const gcd_part_wording *wording = gcd_part_wordings; wording->name; wording++) {
        const gcd_process_row *row = gcd_find_process_row(trend, wording->name);
        if (row && row->is_known && row->is_part)
            gcd_encode_append(&rows, row_json(series, row));
    }
    for (const gcd_process_row *row = trend->rows; row < trend->rows + trend->row_count; row++)
        if (row->is_known && !row->is_bytes)
            gcd_encode_append(&rows, row_json(series, row));
    return rows;
}

static json_t *causes_json(const gcd_cause *list, size_t count, uint64_t span_ms)
{
    json_t *causes = json_array();
    for (const gcd_cause *cause = list; cause < list + count; cause++) {
        bool is_of_objects =
            strcmp(cause->part, GCD_PART_LIVE) == 0 || strcmp(cause->part, GCD_PART_NATIVE_OWNED) == 0;
        const gcd_json_member members[] = {
            {"part", gcd_encode_text(cause->part)},
            {"bytes", gcd_encode_integer(cause->bytes)},
            {"rate", gcd_encode_rate(gcd_per_hour((int64_t)cause->bytes, span_ms))},
            {"isOfObjects", json_boolean(is_of_objects)},
            {"finding", gcd_encode_text(cause->finding)},
            {"evidence", gcd_encode_text(cause->evidence)},
            {"sample", gcd_encode_text(cause->sample)},
            {"risk", gcd_encode_text(cause->risk)},
            {"advice", gcd_encode_text(cause->advice)},
            {0},
        };
        gcd_encode_append(&causes, gcd_encode_object(members));
    }
    return causes;
}

static json_t *generations_json(const gcd_gc_facts *gc)
{
    json_t *generations = json_array();
    for (size_t i = 0; i < GCD_MAX_GENERATIONS && gc->generations[i].name[0]; i++) {
        const gcd_generation *generation = &gc->generations[i];
        const gcd_json_member members[] = {
            {"name", gcd_encode_text(generation->name)},
            {"bytes", gcd_encode_integer(generation->bytes)},
            {"live", gcd_encode_integer(generation->live_bytes)},
            {"dead", gcd_encode_integer(generation->dead_bytes)},
            {"free", gcd_encode_integer(generation->free_bytes)},
            {"committed", gcd_encode_integer(generation->committed_bytes)},
            {0},
        };
        gcd_encode_append(&generations, gcd_encode_object(members));
    }
    return generations;
}

json_t *gcd_process_data(gcd_encoder *encoder)
{
    const gcd_fleet_process *lead = encoder->findings->fleet->lead;
    const gcd_process_trend *trend = &lead->found.trend;
    const gcd_gc_facts *gc = &encoder->findings->heap->facts.gc;
    const gcd_json_member members[] = {
        {"process", rows_json(&lead->series, trend)},
        {"causes", causes_json(trend->causes, trend->cause_count, lead->pace.span_ms)},
        {"large", causes_json(trend->large, trend->large_count, 0)},
        {"where", gcd_encode_text(trend->sentence)},
        {"unmeasured", gcd_encode_text(trend->unmeasured)},
        {"outlook", gcd_encode_text(gcd_outlook_text(&lead->pace.outlook).text)},
        {"generations", generations_json(gc)},
        {"outOfMemory", gcd_encode_text(gc->out_of_memory)},
        {0},
    };
    return gcd_encode_object(members);
}

/* The processes, their versions, and where they differ. One process gives empty lists, and so no host name.
 */

static json_t *process_json(const gcd_fleet *fleet, const gcd_fleet_process *process)
{
    const gcd_facts *facts = &process->last.facts;
    const gcd_json_member members[] = {
        {"name", gcd_encode_text(process->name)},
        {"version", gcd_encode_text(fleet->versions[process->version].name)},
        {"dumps", gcd_encode_integer(process->files->count)},
        {"age", gcd_encode_integer(facts->process.age_ms)},
        {"bytes", gcd_encode_integer(facts->totals.bytes)},
        {"rss", gcd_encode_integer(facts->process.rss_bytes)},
        {"growth", json_integer(process->pace.heap_growth)},
        {"suspects", gcd_encode_integer(process->suspect_count)},
        {"isIncomplete", json_boolean(process->completeness == GCD_INCOMPLETE)},
        {0},
    };
    return gcd_encode_object(members);
}

/* Rows of texts, the heading first. */
static json_t *versions_json(const gcd_fleet *fleet)
{
    gcd_version_table table = gcd_tabulate_versions(fleet);
    json_t *rows = json_array();
    for (size_t row = 0; fleet->version_count > 1 && row <= table.row_count; row++) {
        const char *cells[1 + GCD_VERSION_COLUMNS] = {row == 0 ? "Medians" : table.rows[row - 1].title};
        for (size_t i = 0; i < table.column_count; i++)
            cells[1 + i] = row == 0 ? table.versions[i] : table.rows[row - 1].cells[i];
        gcd_encode_append(&rows, gcd_encode_texts(cells, 1 + table.column_count));
    }
    return rows;
}

static json_t *differences_json(const gcd_fleet *fleet, size_t limit)
{
    json_t *list = json_array();
    for (size_t i = 0; i < fleet->finding_count && json_array_size(list) < limit; i++) {
        const gcd_fleet_finding *finding = &fleet->findings[i];
        if (gcd_is_difference(finding))
            gcd_encode_append(
                &list,
                json_pack("{so so ss so}", "title", gcd_encode_text(gcd_finding_title(finding)), "heldBy",
                          gcd_encode_text(finding->example ? finding->example->held_by : NULL), "evidence",
                          gcd_evidence_name(finding), "spread", gcd_encode_text(finding->spread)));
    }
    return list;
}

json_t *gcd_fleet_data(gcd_encoder *encoder)
{
    const gcd_fleet *fleet = encoder->findings->fleet;
    json_t *processes = json_array();
    for (size_t i = 0; fleet->count > 1 && i < gcd_at_most(fleet->count, encoder->limits->changes + 1); i++)
        gcd_encode_append(&processes, process_json(fleet, fleet->ranked[i]));
    size_t incomplete = 0;
    for (size_t i = 0; i < fleet->count; i++)
        incomplete +=
            &fleet->processes[i] != fleet->lead && fleet->processes[i].completeness == GCD_INCOMPLETE;
    const gcd_json_member members[] = {
        {"processes", processes},
        {"processCount", gcd_encode_integer(fleet->count)},
        {"judgedCount", gcd_encode_integer(fleet->judged_count)},
        {"othersIncomplete", gcd_encode_integer(incomplete)},
        {"commonCause", gcd_encode_text(fleet->cause)},
        {"versions", versions_json(fleet)},
        {"differences", differences_json(fleet, encoder->limits->findings)},
        {0},
    };
    return gcd_encode_object(members);
}
