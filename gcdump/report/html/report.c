/* The report: its data, and the page around it. */
#include "gcdump/report/html/report.h"

#include "eventpipe/base/version.h"
#include "gcdump/report/html/data.h"

/* The findings as the JSON that the page reads. */

/* It comes last, when the other parts have added their names and steps. */
static json_t *shared_data(gcd_encoder *encoder)
{
    const gcd_name_pool *pool = &encoder->names;
    if (encoder->failed || pool->failed)
        return NULL;
    json_t *names = json_array();
    for (uint32_t i = 0; i < pool->texts.count; i++)
        gcd_encode_append(&names, json_string(pool->texts.types[i].name));
    return json_pack("{ss sO so sI}", "version", EP_VERSION, "steps", encoder->steps, "names", names,
                     "shortenedNames", gcd_encode_number(pool->shortened_count));
}

/* "</" would end the script element, and "<!" could keep it from ending. Either can only be in a string. */
static int put_for_script(const char *text, size_t size, void *context)
{
    ep_buffer *out = context;
    for (size_t i = 0; i < size; i++) {
        if ((text[i] == '/' || text[i] == '!') && out->size > 0 && out->bytes[out->size - 1] == '<')
            ep_buffer_printf(out, "\\u%04x", text[i]);
        else
            ep_buffer_u8(out, (uint8_t)text[i]);
    }
    return out->failed ? -1 : 0;
}

/* Appends text that can stand inside a script element. Running out of memory fails the buffer. */
static void data_write(gcd_findings *findings, const gcd_data_limits *limits, ep_buffer *out)
{
    static const struct {
        json_t *(*encode)(gcd_encoder *);
        bool needs_retention;
    } parts[] = {
        {gcd_dump_data, false},   {gcd_process_data, false}, {gcd_fleet_data, false},
        {gcd_string_data, false}, {gcd_suspect_data, false}, {gcd_type_data, false},
        {gcd_change_data, false}, {gcd_async_data, true},    {gcd_map_data, true},
        {shared_data, false},
    };
    gcd_encoder encoder;
    json_t *data = json_object();
    bool ok = gcd_encoder_start(&encoder, findings, limits);
    for (size_t i = 0; ok && i < EP_COUNT_OF(parts); i++)
        ok = (!parts[i].needs_retention || gcd_findings_await_retention(findings)) &&
             json_object_update_new(data, parts[i].encode(&encoder)) == 0;
    if (!ok || json_dump_callback(data, put_for_script, out, JSON_COMPACT) != 0)
        out->failed = true;
    json_decref(data);
    gcd_encoder_free(&encoder);
}

/* The report: one HTML file that needs nothing else. */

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

static void write_data_that_fits(gcd_findings *findings, ep_buffer *data)
{
    gcd_data_limits limits = {
        .types = GCD_HTML_MAX_TYPES, .tree_rows = 16000, .findings = 50, .changes = 500, .name_width = 400};
    data_write(findings, &limits, data);
    while (data->size > DATA_BUDGET && !data->failed && limits.types > 0) {
        tighten(&limits);
        data->size = 0;
        data_write(findings, &limits, data);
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
