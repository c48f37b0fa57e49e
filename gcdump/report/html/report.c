#include "gcdump/report/html/report.h"

#include "gcdump/report/html/data.h"

/* tools/embed-page.sh makes this from the files in page/. It defines page_start and page_end, which
 * the data goes between. */
#include "report_page.inc"

#define DATA_BUDGET (GCD_HTML_MAX_SIZE - sizeof page_start - sizeof page_end)
#define NARROWEST_NAME 80

/* Suspects and changes are few, and give way last. */
static void tighten(gcd_data_limits *limits)
{
    limits->types = limits->types * 3 / 4;
    limits->tree_rows = limits->tree_rows * 3 / 4;
    limits->findings = gcd_at_most(limits->findings, limits->types + 1);
    limits->changes = gcd_at_most(limits->changes, limits->types);
    limits->name_width -= (limits->name_width - NARROWEST_NAME) / 4;
}

static void write_data_that_fits(const gcd_findings *findings, ep_buffer *data)
{
    gcd_data_limits limits = {
        .types = GCD_HTML_MAX_TYPES, .tree_rows = 16000, .findings = 50, .changes = 500, .name_width = 400};
    gcd_data_write(findings, &limits, data);
    while (data->size > DATA_BUDGET && !data->failed && limits.types > 0) {
        tighten(&limits);
        data->size = 0;
        gcd_data_write(findings, &limits, data);
    }
}

static bool check_dump_counts(const gcd_dump_files *files, ep_error *error)
{
    for (size_t i = 0; i < files->series_count; i++)
        if (files->series[i].count > GCD_HTML_MAX_DUMPS)
            return ep_fail(error, EP_E_ARGUMENT,
                           "a report takes 1 to %d dumps of a process, not %zu; leave some out",
                           GCD_HTML_MAX_DUMPS, files->series[i].count);
    return true;
}

static bool write_page(const gcd_fleet *fleet, const gcd_series *series, gcd_heap *last,
                       const gcd_leaks_options *options, FILE *stream, ep_error *error)
{
    gcd_findings findings;
    ep_buffer data = {0};
    bool done = gcd_findings_gather(fleet, series, last, options, &findings, error);
    if (done) {
        write_data_that_fits(&findings, &data);
        done = !data.failed || ep_fail_memory(error, "the report");
    }
    gcd_findings_free(&findings);
    if (done) {
        (void)fwrite(page_start, 1, sizeof page_start, stream);
        (void)fwrite(data.bytes, 1, data.size, stream);
        (void)fwrite(page_end, 1, sizeof page_end, stream);
    }
    ep_buffer_free(&data);
    return done;
}

bool gcd_html_report(const gcd_dump_files *files, const gcd_load_options *loading,
                     const gcd_leaks_options *options, FILE *stream, ep_error *error)
{
    gcd_series_options how = {
        .load = *loading, .earlier_detail = GCD_SUMMARY_COUNTS, .last_detail = GCD_SUMMARY_NODES};
    gcd_fleet fleet = {0};
    gcd_series series = {0};
    gcd_heap last = {0};
    bool ok = check_dump_counts(files, error) && gcd_fleet_study(&fleet, files, &how, options, &last, error);
    how.load.observer = NULL; /* It has been heard on these files. */
    ok = ok && (fleet.count == 1 || gcd_series_load_files(&series, fleet.lead->files, &how, &last, error)) &&
         write_page(&fleet, fleet.count == 1 ? &fleet.lead->series : &series, &last, options, stream, error);
    gcd_heap_free(&last);
    gcd_series_free(&series);
    gcd_fleet_free(&fleet);
    return ok;
}
