#include "gcdump/report/markdown.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "eventpipe/base/thread.h"
#include "eventpipe/base/version.h"
#include "gcdump/base/units.h"
#include "gcdump/report/table/escape.h"
#include "gcdump/report/wording.h"

enum {
    LAST_SECTION_START = 2200, /* In bytes. A section takes about 800. */
    LONGEST_PATH = 8,
    MOST_LINES = 5, /* In a list of lesser findings. */
};

/* Our own wording is written as it is. Whatever quotes a dump goes through one of the escapes. */

/* Nothing for NULL or "". */
static void put_sentence(ep_buffer *out, const char *words)
{
    if (!words || !*words)
        return;
    if (out->size > 0 && out->bytes[out->size - 1] != '\n')
        ep_buffer_u8(out, ' ');
    gcd_escape_for_markdown(out, words);
}

static void end_paragraph(ep_buffer *out)
{
    while (out->size > 0 && out->bytes[out->size - 1] == '\n')
        out->size--;
    ep_buffer_string(out, "\n\n");
}

static void put_rate(ep_buffer *out, double per_hour)
{
    if (per_hour >= 1)
        ep_buffer_printf(out, ", about %s", gcd_rate_text(per_hour).text);
}

/* The process and its memory. */

static void put_time(ep_buffer *out, const char *lead, uint64_t unix_ms)
{
    struct tm date;
    char text[32];
    if (unix_ms && gmtime_r(&(time_t){(time_t)(unix_ms / 1000)}, &date) &&
        strftime(text, sizeof text, "%Y-%m-%d %H:%M:%S", &date))
        ep_buffer_printf(out, "%s%s UTC", lead, text);
}

static void put_process(ep_buffer *out, const gcd_fleet *fleet)
{
    const gcd_fleet_process *lead = fleet->lead;
    const gcd_process_facts *process = &lead->last.facts.process;
    if (fleet->count > 1) {
        ep_buffer_printf(out, "- **Processes:** %zu, with %zu dumps. The next figures are of ", fleet->count,
                         fleet->dump_count);
        gcd_quote_for_markdown(out, lead->name);
        ep_buffer_string(out, fleet->judged_count > 0 ? ", which grew most.\n" : ", the largest.\n");
    }
    ep_buffer_string(out, "- **Process:** ");
    gcd_quote_for_markdown(out, fleet->versions[lead->version].name);
    if (process->pid)
        ep_buffer_printf(out, ", pid %" PRIu64, process->pid);
    if (*process->runtime) {
        ep_buffer_string(out, ", on ");
        gcd_quote_for_markdown(out, process->runtime);
    }
    if (process->age_ms)
        ep_buffer_printf(out, ", up for %s", gcd_rough_time_text(process->age_ms).text);
    ep_buffer_u8(out, '\n');
}

static void put_dumps(ep_buffer *out, const gcd_fleet *fleet)
{
    static const char *const verdicts[] = {
        [GCD_COMPLETENESS_UNKNOWN] = "not known to be complete",
        [GCD_COMPLETE] = "complete",
        [GCD_INCOMPLETE] = "**incomplete, so sizes may be too low and paths wrong**",
    };
    const gcd_fleet_process *lead = fleet->lead;
    const gcd_process_facts *last = &lead->last.facts.process;
    ep_buffer_printf(out, "- **Dumps:** %zu, %s", lead->series.count, verdicts[fleet->completeness]);
    if (*last->method) {
        ep_buffer_string(out, ", by ");
        gcd_escape_for_markdown(out, last->method);
    }
    if (lead->pace.span_ms)
        put_time(out, ", from ", lead->series.dumps->facts.process.time_unix_ms);
    put_time(out, lead->pace.span_ms ? " to " : ", at ", last->time_unix_ms);
    if (lead->pace.span_ms)
        ep_buffer_printf(out, " (%s)", gcd_rough_time_text(lead->pace.span_ms).text);
    ep_buffer_u8(out, '\n');
}

static void put_figure(ep_buffer *out, const gcd_fleet_process *process, const char *title, uint64_t first,
                       uint64_t last)
{
    if (last == 0)
        return;
    ep_buffer_printf(out, "- **%s:** ", title);
    if (process->series.count > 1 && first > 0)
        ep_buffer_printf(out, "%s to ", gcd_bytes_text(first).text);
    ep_buffer_string(out, gcd_bytes_text(last).text);
    if (first > 0)
        put_rate(out, gcd_per_hour((int64_t)(last - first), process->pace.span_ms));
    ep_buffer_u8(out, '\n');
}

static void put_cause(ep_buffer *out, const char *caption, const gcd_cause *cause, uint64_t span_ms,
                      bool values)
{
    ep_buffer_printf(out, "**%s.**", caption);
    put_sentence(out, cause->finding);
    if (span_ms)
        ep_buffer_printf(out, " That is about %s.",
                         gcd_rate_text(gcd_per_hour((int64_t)cause->bytes, span_ms)).text);
    put_sentence(out, cause->evidence);
    if (values && *cause->sample) {
        ep_buffer_string(out, " One of them starts: ");
        gcd_quote_for_markdown(out, cause->sample);
        ep_buffer_u8(out, '.');
    }
    put_sentence(out, cause->risk);
    put_sentence(out, cause->advice);
    end_paragraph(out);
}

static void put_memory(ep_buffer *out, const gcd_fleet *fleet, bool values)
{
    const gcd_fleet_process *lead = fleet->lead;
    const gcd_process_trend *trend = &lead->found.trend;
    const gcd_facts *first = &lead->series.dumps->facts, *last = &lead->last.facts;
    put_figure(out, lead, "Live heap", first->totals.bytes, last->totals.bytes);
    put_figure(out, lead, "RSS", first->process.rss_bytes, last->process.rss_bytes);
    put_figure(out, lead, "Memory limit", 0, last->process.memory_limit_bytes);
    end_paragraph(out);
    for (size_t i = 0; i < trend->cause_count; i++)
        put_cause(out, i == 0 ? "Cause" : "Also", &trend->causes[i], lead->pace.span_ms, values);
    if (trend->cause_count == 0 && trend->large_count > 0)
        put_cause(out, "Large, though not seen to grow", trend->large, 0, values);
    if (trend->cause_count == 0 && lead->series.count > 1)
        put_sentence(out, trend->sentence);
    put_sentence(out, fleet->cause);
    put_sentence(out, gcd_outlook_text(&lead->pace.outlook).text);
    put_sentence(out, fleet->leaks.verdict);
    end_paragraph(out);
}

/* The findings. */

static void put_step(ep_buffer *out, const gcd_path *path, size_t index)
{
    ep_buffer label = {0};
    gcd_step_label(&label, path, index, 0);
    char *text = ep_buffer_take_string(&label);
    out->failed |= !text;
    gcd_quote_for_markdown(out, text ? text : "");
    free(text);
    if (path->steps[index].count > 1)
        ep_buffer_printf(out, " (%s%s)", path->steps[index].chain ? "chain of " : "",
                         gcd_count_text(path->steps[index].count).text);
}

/* How the holder is reached seldom matters, so a long path leaves out the steps above it. */
static void put_path(ep_buffer *out, const gcd_path *path, size_t holder)
{
    holder = holder < path->step_count ? holder : 0;
    size_t start = gcd_last_singleton(path, holder);
    bool is_long = path->step_count - start > LONGEST_PATH;
    ep_buffer_string(out, start == 0                                      ? ""
                          : path->steps[start].singleton == GCD_SINGLETON ? "the singleton "
                                                                          : "the root scope ");
    put_step(out, path, start);
    for (size_t index = start + 1, shown = 1; index < path->step_count; index++, shown++) {
        size_t next = index + 1 < holder ? holder - 1 : shown >= LONGEST_PATH ? path->step_count - 2 : index;
        if (is_long && next > index + 1) {
            ep_buffer_printf(out, " → (%zu steps)", next - index);
            index = next;
        }
        ep_buffer_string(out, path->steps[index - 1].weak_key ? " → (weak table) " : " → ");
        put_step(out, path, index);
    }
}

static void put_library(ep_buffer *out, const gcd_suspect *suspect)
{
    gcd_quote_for_markdown(out, gcd_library_name(suspect));
    ep_buffer_u8(out, ' ');
    if (suspect->library_version)
        gcd_quote_for_markdown(out, suspect->library_version);
    else
        ep_buffer_string(out, "(version not recorded)");
}

typedef struct section {
    ep_buffer *out;
    bool values;
    const char *caption; /* The last that was not empty. */
} section;

static bool put_item(void *context, const gcd_suspect *suspect, const gcd_suspect_line *line)
{
    section *in = context;
    ep_buffer *out = in->out;
    if (line->kind == GCD_LINE_SAMPLES && !in->values)
        return true;
    in->caption = *line->caption ? line->caption : in->caption;
    ep_buffer_printf(out, "- **%s:** ", in->caption);
    switch (line->kind) {
    case GCD_LINE_WORDS:
    case GCD_LINE_NAMES:
    case GCD_LINE_HOLDER:
        gcd_escape_for_markdown(out, line->text);
        break;
    case GCD_LINE_PATH:
        put_path(out, line->path, line->holder);
        break;
    case GCD_LINE_OTHER_PATH:
        put_step(out, line->path, line->holder < line->path->step_count ? line->holder : 0);
        break;
    case GCD_LINE_PARTS:
        for (size_t i = 0; i < suspect->part_count; i++) {
            ep_buffer_printf(out, "%s%s of ", i ? ", " : "", gcd_bytes_text(suspect->parts[i].bytes).text);
            gcd_quote_for_markdown(out, suspect->parts[i].type);
        }
        break;
    case GCD_LINE_LIBRARY:
        put_library(out, suspect);
        break;
    case GCD_LINE_SAMPLES:
        for (size_t i = 0; i < suspect->sample_count; i++) {
            ep_buffer_string(out, i ? ", " : "");
            gcd_quote_for_markdown(out, suspect->samples[i]);
        }
        break;
    }
    ep_buffer_u8(out, '\n');
    return true;
}

static gcd_line_writer writer_to(section *in)
{
    return (gcd_line_writer){.is_for_ticket = true, .write = put_item, .context = in};
}

static void put_section(ep_buffer *out, const gcd_suspect *suspect, size_t number, bool values)
{
    section in = {.out = out, .values = values, .caption = ""};
    const gcd_line_writer writer = writer_to(&in);
    ep_buffer_printf(out, "### %zu. ", number);
    gcd_quote_for_markdown(out, suspect->heading);
    end_paragraph(out);
    if (!gcd_write_suspect(suspect, &writer))
        out->failed = true;
    end_paragraph(out);
}

static void put_line(ep_buffer *out, const gcd_suspect *suspect)
{
    ep_buffer_string(out, "- ");
    gcd_quote_for_markdown(out, suspect->heading);
    ep_buffer_string(out, ": ");
    const gcd_line_writer writer = writer_to(NULL);
    gcd_put_suspect_amount(out, suspect, &writer);
    ep_buffer_string(out, "; held by");
    put_sentence(out, suspect->held_by);
    if (suspect->library_version && !strstr(suspect->held_by, suspect->library_version)) {
        ep_buffer_string(out, "; ");
        put_library(out, suspect);
    }
    if (suspect->spread) {
        ep_buffer_u8(out, ';');
        put_sentence(out, suspect->spread);
    }
    if (suspect->code.site_count > 0 && suspect->code.remark_count > 0) {
        ep_buffer_printf(out, ". %s", suspect->code.remarks->caption);
        put_sentence(out, suspect->code.remarks->text);
    }
    ep_buffer_u8(out, '\n');
}

static void put_lines(ep_buffer *out, const char *title, const gcd_suspect *list, size_t first, size_t count,
                      size_t limit)
{
    if (first >= count)
        return;
    ep_buffer_printf(out, "### %s\n\n", title);
    for (size_t i = first; i < count && i - first < limit; i++)
        put_line(out, &list[i]);
    if (count - first > limit)
        ep_buffer_printf(out, "- and %zu more\n", count - first - limit);
    end_paragraph(out);
}

static void put_differences(ep_buffer *out, const gcd_fleet *fleet, size_t limit)
{
    size_t shown = 0;
    for (size_t i = 0; i < fleet->finding_count && shown < limit; i++) {
        const gcd_fleet_finding *finding = &fleet->findings[i];
        if (!gcd_is_difference(finding))
            continue;
        ep_buffer_string(out, shown++ == 0 ? "### Where the processes differ\n\n- " : "- ");
        gcd_quote_for_markdown(out, gcd_finding_title(finding));
        if (finding->example) {
            ep_buffer_string(out, ", held by");
            put_sentence(out, finding->example->held_by);
        }
        ep_buffer_u8(out, ':');
        put_sentence(out, finding->spread);
        ep_buffer_u8(out, '\n');
    }
    end_paragraph(out);
}

static void put_versions(ep_buffer *out, const gcd_fleet *fleet)
{
    gcd_version_table table = gcd_tabulate_versions(fleet);
    ep_buffer_string(out, "### Versions\n\n| Medians |");
    for (size_t i = 0; i < table.column_count; i++) {
        gcd_quote_for_markdown_cell(out, table.versions[i]);
        ep_buffer_u8(out, '|');
    }
    ep_buffer_string(out, "\n|---|");
    for (size_t i = 0; i < table.column_count; i++)
        ep_buffer_string(out, "---|");
    for (const gcd_version_row *row = table.rows; row < table.rows + table.row_count; row++) {
        ep_buffer_string(out, "\n|");
        gcd_quote_for_markdown_cell(out, row->title);
        ep_buffer_u8(out, '|');
        for (size_t i = 0; i < table.column_count; i++)
            ep_buffer_printf(out, " %s |", row->cells[i]);
    }
    end_paragraph(out);
}

static void put_findings(ep_buffer *out, const gcd_fleet *fleet, const gcd_markdown_options *options,
                         size_t start)
{
    const gcd_leaks *leaks = &fleet->leaks;
    size_t limit = options->suspect_limit, shown = 0, lines = limit > MOST_LINES ? limit : MOST_LINES;
    for (; shown < leaks->suspect_count &&
           (limit ? shown < limit : shown == 0 || out->size - start < LAST_SECTION_START);
         shown++)
        put_section(out, &leaks->suspects[shown], shown + 1, options->values);
    put_lines(out, "More suspects", leaks->suspects, shown, leaks->suspect_count, lines);
    put_lines(out, "Growth that has a limit", leaks->bounded, 0, leaks->bounded_count, lines);
    if (fleet->lead->found.trend.cause_count == 0)
        put_lines(out, "Largest structures", leaks->largest, 0, leaks->largest_count, lines);
    put_differences(out, fleet, lines);
    if (fleet->version_count > 1)
        put_versions(out, fleet);
}

void gcd_write_markdown(ep_buffer *out, const gcd_fleet *fleet, const gcd_markdown_options *options)
{
    const gcd_leaks *leaks = &fleet->leaks;
    const char *program = fleet->lead->last.facts.process.name;
    size_t start = out->size;
    ep_buffer_string(out, *program ? "## Memory of " : "## Memory of a process");
    if (*program)
        gcd_quote_for_markdown(out, program);
    end_paragraph(out);
    put_process(out, fleet);
    put_dumps(out, fleet);
    put_memory(out, fleet, options->values);
    if (options->only)
        put_section(out, options->only, (size_t)(options->only - leaks->suspects) + 1, options->values);
    else
        put_findings(out, fleet, options, start);
    put_sentence(out, fleet->lead->found.trend.unmeasured);
    put_sentence(out, leaks->caveat);
    end_paragraph(out);
    ep_buffer_string(out, "Made by `gcdump leaks` " EP_VERSION ".\n");
}
