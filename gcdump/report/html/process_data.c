/* Where the process's memory is in each dump, and the last one's generations. */
#include "gcdump/report/html/data.h"

static json_t *row_json(const gcd_process_row *row, size_t dump_count)
{
    json_t *values = json_array();
    for (size_t dump = 0; dump < dump_count; dump++)
        gcd_encode_append(&values, row->values[dump] == GCD_UNKNOWN_FIGURE
                                       ? json_null()
                                       : gcd_encode_integer(row->values[dump]));
    return json_pack("{ss ss so sb sb}", "name", row->name, "title", row->title, "values", values, "isBytes",
                     row->is_bytes, "growing", row->growing);
}

static json_t *generations_json(const gcd_gc_facts *gc)
{
    json_t *generations = json_array();
    for (size_t i = 0; i < GCD_MAX_GENERATIONS && gc->generations[i].name[0]; i++) {
        const gcd_generation *generation = &gc->generations[i];
        const gcd_member members[] = {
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
    const gcd_process_trend *trend = &encoder->findings->fleet->lead->found.trend;
    json_t *rows = json_array();
    for (size_t i = 0; i < GCD_FIGURE_COUNT; i++)
        if (trend->rows[i].is_known)
            gcd_encode_append(&rows, row_json(&trend->rows[i], trend->dump_count));
    const gcd_gc_facts *gc = &encoder->findings->heap->facts.gc;
    const gcd_member members[] = {
        {"process", rows},
        {"where", gcd_encode_text(trend->sentence)},
        {"generations", generations_json(gc)},
        {"outOfMemory", gcd_encode_text(gc->out_of_memory)},
        {0},
    };
    return gcd_encode_object(members);
}
