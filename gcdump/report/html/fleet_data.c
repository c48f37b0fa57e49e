/* The processes, their versions, and where they differ. One process gives empty lists, and so no host name.
 */
#include "gcdump/report/html/data.h"
#include "gcdump/report/version_table.h"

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
