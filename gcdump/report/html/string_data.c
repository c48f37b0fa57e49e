/* The duplicated strings that waste most, if the last dump was collected with its values. */
#include "gcdump/report/html/data.h"

static json_t *duplicate_json(const gcd_duplicate *duplicate)
{
    const gcd_json_member members[] = {
        {"text", gcd_encode_text(duplicate->text)},
        {"holder", gcd_encode_text(duplicate->holder)},
        {"copies", gcd_encode_integer(duplicate->copies)},
        {"wasted", gcd_encode_integer(duplicate->wasted)},
        {0},
    };
    return gcd_encode_object(members);
}

json_t *gcd_string_data(gcd_encoder *encoder)
{
    const gcd_duplicates *found = &encoder->findings->duplicates;
    json_t *rows = json_array();
    for (size_t i = 0; i < gcd_at_most(found->row_count, encoder->limits->findings); i++)
        gcd_encode_append(&rows, duplicate_json(&found->rows[i]));
    const gcd_json_member members[] = {
        {"rows", rows},
        {"count", gcd_encode_integer(found->strings)},
        {"compared", gcd_encode_integer(found->compared)},
        {"duplicated", gcd_encode_integer(found->duplicated)},
        {"wasted", gcd_encode_integer(found->wasted)},
        {"isLowerBound", json_boolean(found->is_lower_bound)},
        {0},
    };
    bool has_values = found->row_count > 0;
    const gcd_process_trend *trend = &encoder->findings->fleet->lead->found.trend;
    for (size_t i = 0; i < GCD_MAX_CAUSES; i++)
        has_values |= *trend->causes[i].sample || *trend->large[i].sample;
    for (size_t i = 0; i < encoder->findings->fleet->count; i++)
        has_values |= encoder->findings->fleet->processes[i].last.has_values;
    return json_pack("{so sb}", "strings", gcd_encode_object(members), "hasValues", has_values);
}
