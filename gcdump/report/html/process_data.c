/* Where the process's memory is in each dump, the causes of its growth, and the last dump's generations. */
#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"
#include "gcdump/report/html/data.h"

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
