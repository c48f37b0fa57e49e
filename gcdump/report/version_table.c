#include "gcdump/report/version_table.h"

#include <sys/param.h>

#include "gcdump/base/units.h"

enum {
    PROCESSES_ROW,
    LIVE_HEAP_ROW,
    RSS_ROW,
    GROWTH_ROW,
};

static void put_size(ep_buffer *out, uint64_t bytes)
{
    ep_buffer_string(out, bytes ? gcd_bytes_text(bytes).text : "-");
}

static void put_figure(ep_buffer *out, const gcd_fleet_version *version, size_t row)
{
    if (row == PROCESSES_ROW)
        ep_buffer_string(out, gcd_count_text(version->process_count).text);
    else if (row != GROWTH_ROW)
        put_size(out, row == RSS_ROW ? version->rss_bytes : version->live_bytes);
    else if (version->judged_count == 0)
        ep_buffer_string(out, "-");
    else
        ep_buffer_string(out,
                         version->heap_per_hour >= 1 ? gcd_rate_text(version->heap_per_hour).text : "none");
}

static void put_share(ep_buffer *out, const gcd_fleet *fleet, const gcd_fleet_finding *finding,
                      size_t version)
{
    const gcd_version_share *share = &finding->versions[version];
    size_t judged = fleet->versions[version].judged_count;
    if (finding->evidence != GCD_SEEN_GROWING && finding->evidence != GCD_SEEN_BOUNDED)
        put_size(out, share->bytes);
    else if (judged == 0)
        ep_buffer_string(out, "-");
    else
        ep_buffer_printf(out, "in %zu of %zu", share->process_count, judged);
    if (share->per_hour >= 1)
        ep_buffer_printf(out, ", %s", gcd_rate_text(share->per_hour).text);
}

gcd_version_table gcd_tabulate_versions(const gcd_fleet *fleet)
{
    gcd_version_table table = {
        .rows = {{.title = "Processes"}, {.title = "Live heap"}, {.title = "RSS"}, {.title = "Heap growth"}},
        .column_count = MIN(fleet->version_count, GCD_VERSION_COLUMNS)};
    size_t figure_count = fleet->judged_count > 0 ? GROWTH_ROW + 1 : GROWTH_ROW;
    table.row_count = MIN(figure_count + fleet->finding_count, GCD_VERSION_ROWS);
    for (size_t row = 0; row < table.row_count; row++) {
        const gcd_fleet_finding *finding = row < figure_count ? NULL : &fleet->findings[row - figure_count];
        if (finding)
            table.rows[row].title = gcd_finding_title(finding);
        for (size_t version = 0; version < table.column_count; version++) {
            ep_buffer cell = ep_buffer_over(table.rows[row].cells[version], sizeof *table.rows->cells - 1);
            table.versions[version] = fleet->versions[version].name;
            if (finding)
                put_share(&cell, fleet, finding, version);
            else
                put_figure(&cell, &fleet->versions[version], row);
        }
    }
    return table;
}
