/* Findings in the words that several outputs share. */
#include "gcdump/report/wording.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/base/units.h"

/* A suspect as people read it: captioned lines, which the terminal and Markdown each lay out in their own
 * way. */

#define LONGEST_SERIES 4

/* "1 -> 2 -> 3", without the middle of a long series. */
static void put_series(ep_buffer *out, const uint64_t *values, size_t count,
                       gcd_short_text (*spell)(uint64_t value))
{
    for (size_t i = 0; i < count; i++) {
        if (count > LONGEST_SERIES && i == 1) {
            ep_buffer_string(out, " -> ...");
            i = count - 2;
        }
        ep_buffer_printf(out, "%s%s", i ? " -> " : "", spell(values[i]).text);
    }
}

static void put_growth(ep_buffer *out, const gcd_suspect *suspect, const gcd_line_writer *writer)
{
    bool by_count = suspect->counts[0] < suspect->count;
    ep_buffer_string(out, gcd_change_text(suspect->growth).text);
    if (suspect->native_growth > 0)
        ep_buffer_printf(out, ", and %s native", gcd_change_text(suspect->native_growth).text);
    if (writer->is_for_ticket && !suspect->spread && suspect->growth_per_hour >= 1)
        ep_buffer_printf(out, ", about %s", gcd_rate_text(suspect->growth_per_hour).text);
    if (!by_count && suspect->growth == 0 && suspect->native_growth > 0)
        return;
    ep_buffer_string(out, ": ");
    const uint64_t *values = by_count ? suspect->counts : suspect->sizes;
    gcd_short_text (*spell)(uint64_t) = by_count ? gcd_count_text : gcd_bytes_text;
    if (writer->is_for_ticket)
        ep_buffer_printf(out, "from %s to %s", spell(values[0]).text,
                         spell(values[suspect->dump_count - 1]).text);
    else
        put_series(out, values, suspect->dump_count, spell);
    ep_buffer_string(out, by_count ? " objects" : "");
}

static void put_size(ep_buffer *out, const gcd_suspect *suspect)
{
    double share = suspect->heap_bytes ? (double)suspect->retained / (double)suspect->heap_bytes : 0;
    ep_buffer_printf(out, "%s, %s of the heap", gcd_bytes_text(suspect->retained).text,
                     gcd_share_text(share).text);
}

static void put_native(ep_buffer *out, const gcd_suspect *suspect)
{
    uint64_t more = suspect->count > suspect->counts[0] ? suspect->count - suspect->counts[0] : 0;
    if (suspect->native_growth > 0 && more > 0)
        ep_buffer_printf(out, "%s more %s %s outside the heap (%s in all)", gcd_count_text(more).text,
                         more == 1 ? "object owns" : "objects own",
                         gcd_bytes_text((uint64_t)suspect->native_growth).text,
                         gcd_bytes_text(suspect->native_bytes).text);
    else
        ep_buffer_printf(out, "they own %s outside the heap", gcd_bytes_text(suspect->native_bytes).text);
}

void gcd_put_suspect_amount(ep_buffer *out, const gcd_suspect *suspect, const gcd_line_writer *writer)
{
    if (suspect->dump_count > 1)
        put_growth(out, suspect, writer);
    else
        put_size(out, suspect);
}

/* The first failure sticks. */
typedef struct writing {
    const gcd_suspect *suspect;
    const gcd_line_writer *writer;
    bool ok;
} writing;

static void write_line(writing *to, gcd_suspect_line line)
{
    to->ok = to->ok && to->writer->write(to->writer->context, to->suspect, &line);
}

/* Nothing for NULL. */
static void write_text(writing *to, const char *caption, gcd_line_kind kind, const char *text)
{
    if (text)
        write_line(to, (gcd_suspect_line){.caption = caption, .kind = kind, .text = text});
}

/* Empties the buffer. Nothing if it is empty already. */
static void write_words(writing *to, const char *caption, ep_buffer *words)
{
    char *text = ep_buffer_take_string(words);
    to->ok &= text != NULL;
    write_text(to, caption, GCD_LINE_WORDS, text && *text ? text : NULL);
    free(text);
}

static void write_figures(writing *to)
{
    const gcd_suspect *suspect = to->suspect;
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s %s ", gcd_count_text(suspect->count).text,
                     suspect->count == 1 ? "object retains" : "objects retain");
    put_size(&text, suspect);
    write_words(to, "Size", &text);
    if (suspect->native_bytes)
        put_native(&text, suspect);
    write_words(to, "Native", &text);
    if (suspect->dump_count > 1)
        put_growth(&text, suspect, to->writer);
    write_words(to, "Growth", &text);
    write_text(to, "Spread", GCD_LINE_WORDS, suspect->spread);
    if (suspect->dump_count > 1 || suspect->spread)
        ep_buffer_printf(&text, "%s confidence: %s", gcd_confidence_name(suspect->confidence),
                         suspect->reason);
    write_words(to, "Evidence", &text);
    if (suspect->part_count > 0)
        write_line(to, (gcd_suspect_line){.caption = "Includes", .kind = GCD_LINE_PARTS});
}

static void write_holders(writing *to)
{
    const gcd_suspect *suspect = to->suspect;
    write_text(to, "Held by", GCD_LINE_HOLDER, suspect->held_by);
    write_line(to, (gcd_suspect_line){"Path", GCD_LINE_PATH, NULL, &suspect->path, suspect->holder});
    for (size_t i = 0; i < suspect->other_path_count; i++)
        write_line(to, (gcd_suspect_line){"And by", GCD_LINE_OTHER_PATH, NULL, &suspect->other_paths[i],
                                          suspect->other_holders[i]});
    if (gcd_library_name(suspect))
        write_line(to, (gcd_suspect_line){.caption = "Library", .kind = GCD_LINE_LIBRARY});
}

bool gcd_write_suspect(const gcd_suspect *suspect, const gcd_line_writer *writer)
{
    writing to = {.suspect = suspect, .writer = writer, .ok = true};
    write_figures(&to);
    write_holders(&to);
    write_text(&to, "State", GCD_LINE_NAMES, suspect->state);
    write_text(&to, "Detail", GCD_LINE_NAMES, suspect->detail);
    if (suspect->sample_count > 0)
        write_line(&to, (gcd_suspect_line){.caption = "Values", .kind = GCD_LINE_SAMPLES});
    if (suspect->pattern) {
        write_text(&to, "Pattern", GCD_LINE_WORDS, suspect->pattern->title);
        write_text(&to, "Fix", GCD_LINE_WORDS, suspect->pattern->advice);
    }
    for (size_t i = 0; i < suspect->code.remark_count; i++)
        write_text(&to, suspect->code.remarks[i].caption, GCD_LINE_NAMES, suspect->code.remarks[i].text);
    return to.ok;
}

/* A fleet's versions side by side, in the words that the terminal, Markdown and the page all show. */

enum {
    PROCESSES_ROW,
    LIVE_HEAP_ROW,
    RSS_ROW,
    GROWTH_ROW,
};

static void put_median_size(ep_buffer *out, uint64_t bytes)
{
    ep_buffer_string(out, bytes ? gcd_bytes_text(bytes).text : "-");
}

static void put_figure(ep_buffer *out, const gcd_fleet_version *version, size_t row)
{
    if (row == PROCESSES_ROW)
        ep_buffer_string(out, gcd_count_text(version->process_count).text);
    else if (row != GROWTH_ROW)
        put_median_size(out, row == RSS_ROW ? version->rss_bytes : version->live_bytes);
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
        put_median_size(out, share->bytes);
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
