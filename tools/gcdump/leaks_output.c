/* Leak suspects as the commands print them. */
#include "tools/gcdump/leaks_output.h"

#include <stdlib.h>

#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/report/wording.h"
#include "tools/gcdump/path_output.h"

/* Findings as rows, for scripts. */

/* CSV leaves out the last few, whose nested rows would read as a path in a cell. */
#define NESTED_COLUMNS 6

static const gcd_column columns[] = {
    {.key = "type"},
    {.key = "module"},
    {.key = "pattern"},
    {.key = "count"},
    {.key = "retained"},
    {.key = "growth"},
    {.key = "holder"},
    {.key = "root"},
    {.key = "steps"},
    {.key = "other_paths"},
    {.key = "counts"},
    {.key = "sizes"},
    {.key = "advice"},
    {.key = "confidence"},
    {.key = "reason"},
    {.key = "heading"},
    {.key = "held_by"},
    {.key = "library"},
    {.key = "method"},
    {.key = "detail"},
    {.key = "native_bytes"},
    {.key = "native_growth"},
    {.key = "library_version"},
    {.key = "processes"},
    {.key = "growth_per_hour"},
    {.key = "fullness"},
    {.key = "includes"},
    {.key = "other_holders"},
    {.key = "samples"},
    {.key = "allocated_at"},
    {.key = "state"},
    {.key = "sites"},
};
static const gcd_column plain = {0};
static const gcd_column part_columns[] = {{.key = "type"}, {.key = "count"}, {.key = "bytes"}};
static const gcd_column stack_columns[] = {{.key = "share"}, {.key = "frames"}};
static const gcd_column site_columns[] = {{.key = "method"},   {.key = "file"},    {.key = "line"},
                                          {.key = "evidence"}, {.key = "samples"}, {.key = "finding"},
                                          {.key = "frames"}};

/* A finding's nested values. */
typedef struct cells {
    step_list steps, other_steps[GCD_SUSPECT_OTHER_PATHS];
    gcd_value other_paths[GCD_SUSPECT_OTHER_PATHS], other_holders[GCD_SUSPECT_OTHER_PATHS];
    gcd_value parts[GCD_SUSPECT_PARTS][EP_COUNT_OF(part_columns)], samples[GCD_SUSPECT_SAMPLES];
    gcd_value sites[GCD_MAX_SITES][EP_COUNT_OF(site_columns)], *frames[GCD_MAX_SITES];
    gcd_value stacks[GCD_MAX_SITES][EP_COUNT_OF(stack_columns)], states[GCD_SUSPECT_STATES];
    gcd_column state_columns[GCD_SUSPECT_STATES];
    size_t stack_count;
    gcd_list frame_lists[GCD_MAX_SITES];
    gcd_value *series; /* The counts, then the sizes. */
    char *holder, *other_holder_texts[GCD_SUSPECT_OTHER_PATHS];
} cells;

static char *label_of(const gcd_path *path, size_t step)
{
    ep_buffer label = {0};
    gcd_step_label(&label, path, step, 0);
    return ep_buffer_take_string(&label);
}

static bool fill_paths(cells *c, const gcd_suspect *suspect, gcd_format format)
{
    bool ok = (c->holder = label_of(&suspect->path, suspect->holder)) &&
              step_list_make(&c->steps, &suspect->path, format);
    for (size_t i = 0; ok && i < suspect->other_path_count; i++) {
        ok = step_list_make(&c->other_steps[i], &suspect->other_paths[i], format) &&
             (c->other_holder_texts[i] = label_of(&suspect->other_paths[i], suspect->other_holders[i]));
        c->other_paths[i] = GCD_LIST(&c->other_steps[i].list);
        c->other_holders[i] = GCD_TEXT(c->other_holder_texts[i]);
    }
    return ok;
}

static bool fill_sites(cells *c, const gcd_suspect *suspect)
{
    for (size_t i = 0; i < suspect->code.site_count; i++) {
        const gcd_code_site *site = &suspect->code.sites[i];
        if (!(c->frames[i] = calloc(site->frame_count + 1, sizeof(gcd_value))))
            return false;
        for (size_t frame = 0; frame < site->frame_count; frame++)
            c->frames[i][frame] = GCD_TEXT(site->frames[frame]);
        c->frame_lists[i] = (gcd_list){&plain, 1, site->frame_count, c->frames[i]};
        const gcd_value row[] = {GCD_TEXT(site->method),
                                 GCD_TEXT(site->file),
                                 site->line ? GCD_NUMBER(site->line) : GCD_NULL,
                                 GCD_TEXT(site->evidence),
                                 GCD_COUNT(site->samples),
                                 GCD_BOOL(site->is_finding),
                                 GCD_LIST(&c->frame_lists[i])};
        memcpy(c->sites[i], row, sizeof row);
        c->stacks[c->stack_count][0] = GCD_SHARE(site->share);
        c->stacks[c->stack_count][1] = GCD_LIST(&c->frame_lists[i]);
        c->stack_count += site->samples > 0;
    }
    return true;
}

static bool fill_figures(cells *c, const gcd_suspect *suspect)
{
    size_t dump_count = suspect->dump_count;
    if (!(c->series = calloc(2 * dump_count, sizeof *c->series)))
        return false;
    for (size_t i = 0; i < dump_count; i++) {
        c->series[i] = GCD_COUNT(suspect->counts[i]);
        c->series[dump_count + i] = GCD_BYTES(suspect->sizes[i]);
    }
    for (size_t i = 0; i < suspect->part_count; i++) {
        c->parts[i][0] = GCD_TYPE_NAME(suspect->parts[i].type);
        c->parts[i][1] = GCD_COUNT(suspect->parts[i].count);
        c->parts[i][2] = GCD_BYTES(suspect->parts[i].bytes);
    }
    for (size_t i = 0; i < suspect->sample_count; i++)
        c->samples[i] = GCD_TEXT(suspect->samples[i]);
    for (size_t i = 0; i < suspect->state_count; i++) {
        c->state_columns[i].key = suspect->states[i].name;
        c->states[i] = GCD_COUNT(suspect->states[i].count);
    }
    return true;
}

static void free_cells(cells *c)
{
    step_list_free(&c->steps);
    for (size_t i = 0; i < GCD_SUSPECT_OTHER_PATHS; i++) {
        step_list_free(&c->other_steps[i]);
        free(c->other_holder_texts[i]);
    }
    for (size_t i = 0; i < GCD_MAX_SITES; i++)
        free(c->frames[i]);
    free(c->series);
    free(c->holder);
}

static void emit_cells(gcd_emitter *emitter, const cells *c, const gcd_suspect *suspect)
{
    size_t dump_count = suspect->dump_count;
    const gcd_list other_paths = {&plain, 1, suspect->other_path_count, c->other_paths};
    const gcd_list other_holders = {&plain, 1, suspect->other_path_count, c->other_holders};
    const gcd_list counts = {&plain, 1, dump_count, c->series},
                   sizes = {&plain, 1, dump_count, c->series + dump_count};
    const gcd_list parts = {part_columns, EP_COUNT_OF(part_columns), suspect->part_count,
                            (const gcd_value *)c->parts};
    const gcd_list samples = {&plain, 1, suspect->sample_count, c->samples};
    const gcd_list sites = {site_columns, EP_COUNT_OF(site_columns), suspect->code.site_count,
                            (const gcd_value *)c->sites};
    const gcd_list stacks = {stack_columns, EP_COUNT_OF(stack_columns), c->stack_count,
                             (const gcd_value *)c->stacks};
    const gcd_list state = {c->state_columns, suspect->state_count, 1, c->states};
    const gcd_value row[EP_COUNT_OF(columns)] = {
        GCD_TYPE_NAME(suspect->type->name),
        GCD_TEXT(suspect->type->module),
        GCD_TEXT(suspect->pattern ? suspect->pattern->name : NULL),
        GCD_COUNT(suspect->count),
        GCD_BYTES(suspect->retained),
        dump_count > 1 ? GCD_BYTES_CHANGE(suspect->growth) : GCD_NULL,
        GCD_TEXT(c->holder),
        GCD_TEXT(gcd_root_kind_name(suspect->path.root)),
        GCD_LIST(&c->steps.list),
        GCD_LIST(&other_paths),
        GCD_LIST(&counts),
        GCD_LIST(&sizes),
        GCD_TEXT(suspect->pattern ? suspect->pattern->advice : NULL),
        GCD_TEXT(gcd_confidence_name(suspect->confidence)),
        GCD_TEXT(suspect->reason),
        GCD_TEXT(suspect->heading),
        GCD_TEXT(suspect->held_by),
        GCD_TEXT(suspect->library),
        GCD_TEXT(suspect->method),
        GCD_TEXT(suspect->detail),
        suspect->has_native ? GCD_BYTES(suspect->native_bytes) : GCD_NULL,
        suspect->has_native && dump_count > 1 ? GCD_BYTES_CHANGE(suspect->native_growth) : GCD_NULL,
        GCD_TEXT(suspect->library_version),
        GCD_COUNT(suspect->processes),
        suspect->growth_per_hour != 0 ? GCD_BYTES_CHANGE((int64_t)suspect->growth_per_hour) : GCD_NULL,
        suspect->fullness >= 0 ? GCD_SHARE(suspect->fullness) : GCD_NULL,
        GCD_LIST(&parts),
        GCD_LIST(&other_holders),
        GCD_LIST(&samples),
        GCD_LIST(&stacks),
        suspect->state_count ? GCD_MAP(&state) : GCD_NULL,
        GCD_LIST(&sites),
    };
    gcd_emit_row(emitter, row);
}

static bool emit_table(gcd_emitter *emitter, const char *key, const gcd_suspect *findings, size_t count)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    gcd_emit_table(emitter, key, columns,
                   EP_COUNT_OF(columns) - (format == GCD_FORMAT_CSV ? NESTED_COLUMNS : 0));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        cells c = {0};
        ok = fill_paths(&c, &findings[i], format) && fill_sites(&c, &findings[i]) &&
             fill_figures(&c, &findings[i]);
        if (ok)
            emit_cells(emitter, &c, &findings[i]);
        free_cells(&c);
    }
    return ok;
}

static bool emit_finding_tables(gcd_emitter *emitter, const gcd_leaks *leaks)
{
    gcd_emit_fact(emitter, "verdict", NULL, GCD_TEXT(leaks->verdict));
    gcd_emit_fact(emitter, "limits", NULL, GCD_TEXT(leaks->limits));
    const struct {
        const char *key;
        int64_t bytes;
    } sums[] = {{"heap_growth", leaks->heap_growth},
                {"bounded_growth", leaks->bounded_growth},
                {"minor_growth", leaks->minor_growth},
                {"unexplained", leaks->unexplained},
                {"gated_growth", leaks->gated_growth}};
    for (size_t i = 0; i < EP_COUNT_OF(sums); i++)
        gcd_emit_fact(emitter, sums[i].key, NULL,
                      leaks->dump_count > 1 ? GCD_BYTES_CHANGE(sums[i].bytes) : GCD_NULL);
    return emit_table(emitter, "suspects", leaks->suspects, leaks->suspect_count) &&
           emit_table(emitter, "bounded", leaks->bounded, leaks->bounded_count) &&
           emit_table(emitter, "minor", leaks->minor, leaks->minor_count) &&
           emit_table(emitter, "dropped", leaks->dropped, leaks->dropped_count) &&
           emit_table(emitter, "largest", leaks->largest, leaks->largest_count);
}

/* Leak suspects as the commands print them. */

#define LONGEST_PATH 10 /* In steps. A longer one loses those nearest its root. */
#define CAPTION_WIDTH 12
#define PART_WIDTH 36
#define BRIEF_INDENT 2
#define DROPPED_SHOWN 30
#define LEAST_DROPPED_BYTES 4096

/* How much of a line is left for a name; 0 if there is no limit. */
static size_t room_after(gcd_emitter *emitter, size_t taken)
{
    size_t width = gcd_emit_name_width(emitter);
    return width == 0 ? 0 : width > taken + PART_WIDTH ? width - taken : PART_WIDTH;
}

/* Nothing for NULL. */
static bool emit_text(gcd_emitter *emitter, gcd_style style, const char *caption, const char *words)
{
    ep_buffer text = {0};
    if (words)
        ep_buffer_string(&text, words);
    return !words || emit_captioned(emitter, style, caption, &text);
}

/* As many as fit on one line. */
static bool emit_parts(gcd_emitter *emitter, const char *caption, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    size_t room = room_after(emitter, CAPTION_WIDTH);
    for (size_t i = 0; i < suspect->part_count; i++) {
        size_t before = text.size;
        ep_buffer_printf(&text, "%s%s of ", i ? ", " : "", gcd_bytes_text(suspect->parts[i].bytes).text);
        gcd_brief_type_name(&text, suspect->parts[i].type,
                            room                                ? PART_WIDTH
                            : gcd_emit_settings(emitter)->width ? WHOLE_NAME
                                                                : 0);
        if (i > 0 && room && text.size > room) {
            text.size = before;
            break;
        }
    }
    return emit_captioned(emitter, GCD_PLAIN, caption, &text);
}

/* How the holder is reached seldom matters, so a long path resumes just above it. */
static bool emit_way(gcd_emitter *emitter, const char *caption, const gcd_path *path, size_t holder)
{
    bool is_long = gcd_emit_settings(emitter)->width && path->step_count > LONGEST_PATH;
    size_t first_shown = !is_long ? 0 : holder > 0 ? holder - 1 : path->step_count - LONGEST_PATH + 2;
    return emit_path_from(emitter, caption, path, gcd_last_singleton(path, holder), first_shown);
}

/* A name with no space in it cannot be wrapped, so each word is shortened as a type's name would be. */
static void put_fitted(ep_buffer *out, const char *words, size_t room)
{
    while (*words) {
        size_t size = strcspn(words, " ");
        ep_buffer word = {0};
        ep_buffer_put(&word, words, size);
        ep_buffer_u8(&word, 0);
        out->failed |= word.failed;
        if (!word.failed)
            gcd_shorten_type_name(out, (const char *)word.bytes, room ? room : SIZE_MAX);
        ep_buffer_free(&word);
        words += size;
        ep_buffer_put(out, words, *words == ' ');
        words += *words == ' ';
    }
}

static bool emit_fitted(gcd_emitter *emitter, gcd_style style, const char *caption, const char *words)
{
    ep_buffer text = {0};
    if (words)
        put_fitted(&text, words, room_after(emitter, strlen(caption)));
    return !words || emit_captioned(emitter, style, caption, &text);
}

static bool emit_samples(gcd_emitter *emitter, const char *caption, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    size_t room = room_after(emitter, CAPTION_WIDTH + strlen("``,"));
    for (size_t i = 0; i < suspect->sample_count; i++) {
        ep_buffer_string(&text, i ? ", `" : "such as `");
        gcd_shorten_text(&text, suspect->samples[i], room ? room : SIZE_MAX);
        ep_buffer_u8(&text, '`');
    }
    return emit_captioned(emitter, GCD_PLAIN, caption, &text);
}

static bool emit_line(void *emitter, const gcd_suspect *suspect, const gcd_suspect_line *line)
{
    char caption[CAPTION_WIDTH + 1];
    (void)snprintf(caption, sizeof caption, "   %-8.8s ", line->caption);
    switch (line->kind) {
    case GCD_LINE_WORDS:
        return emit_text(emitter, GCD_PLAIN, caption, line->text);
    case GCD_LINE_NAMES:
        return emit_fitted(emitter, GCD_PLAIN, caption, line->text);
    case GCD_LINE_HOLDER:
        return emit_fitted(emitter, GCD_STRONG, caption, line->text);
    case GCD_LINE_PATH:
    case GCD_LINE_OTHER_PATH:
        return emit_way(emitter, caption, line->path, line->holder);
    case GCD_LINE_PARTS:
        return emit_parts(emitter, caption, suspect);
    case GCD_LINE_SAMPLES:
        return emit_samples(emitter, caption, suspect);
    case GCD_LINE_LIBRARY: /* The holder's line names it. */
        break;
    }
    return true;
}

static gcd_line_writer writer_to(gcd_emitter *emitter)
{
    return (gcd_line_writer){.write = emit_line, .context = emitter};
}

static bool emit_paragraph(gcd_emitter *emitter, const gcd_suspect *suspect, size_t index)
{
    const gcd_line_writer writer = writer_to(emitter);
    char number[sizeof(gcd_short_text)];
    (void)snprintf(number, sizeof number, "%zu. ", index + 1);
    gcd_emit_blank_line(emitter);
    return emit_fitted(emitter, GCD_STRONG, number, suspect->heading) && gcd_write_suspect(suspect, &writer);
}

/* A list of findings in two lines each. */
typedef struct briefs {
    const char *title;
    const gcd_suspect *findings;
    size_t count, limit; /* A limit of 0 shows all. */
    bool gives_reasons, gives_patterns;
} briefs;

static bool emit_brief(gcd_emitter *emitter, const briefs *list, const gcd_suspect *finding)
{
    ep_buffer text = {0};
    size_t room = room_after(emitter, 2 * BRIEF_INDENT + 1);
    put_fitted(&text, finding->heading, room);
    ep_buffer_string(&text, ", ");
    const gcd_line_writer writer = writer_to(emitter);
    gcd_put_suspect_amount(&text, finding, &writer);
    if (!emit_captioned(emitter, GCD_PLAIN, "  ", &text))
        return false;
    ep_buffer_string(&text, "held by ");
    put_fitted(&text, finding->held_by, room);
    if (list->gives_reasons) {
        ep_buffer_string(&text, "; ");
        put_fitted(&text, finding->reason, room);
    }
    if (!emit_captioned(emitter, GCD_FAINT, "    ", &text))
        return false;
    if (!list->gives_patterns || !finding->pattern || !finding->pattern->advice)
        return true;
    ep_buffer_printf(&text, "These are %s. %s", finding->pattern->title, finding->pattern->advice);
    return emit_captioned(emitter, GCD_PLAIN, "    ", &text);
}

static void emit_rest(gcd_emitter *emitter, size_t count, size_t shown, const char *indent)
{
    if (shown < count)
        gcd_emit_line(emitter, GCD_FAINT, "%s... and %zu more (--all shows them)", indent, count - shown);
}

static bool emit_briefs(gcd_emitter *emitter, briefs list)
{
    if (list.count == 0)
        return true;
    size_t shown = list.limit && list.limit < list.count ? list.limit : list.count;
    gcd_emit_blank_line(emitter);
    gcd_emit_line(emitter, GCD_STRONG, "%s", list.title);
    for (size_t i = 0; i < shown; i++)
        if (!emit_brief(emitter, &list, &list.findings[i]))
            return false;
    emit_rest(emitter, list.count, shown, "  ");
    return true;
}

/* The tiny ones are only counted. */
static size_t dropped_to_show(const gcd_leaks *leaks)
{
    size_t shown = 1;
    for (size_t i = 0; i < leaks->dropped_count && i < DROPPED_SHOWN; i++)
        if (leaks->dropped[i].growth >= LEAST_DROPPED_BYTES || leaks->dump_count == 1 || !leaks->is_explained)
            shown = i + 1;
    return shown;
}

static bool emit_sum(gcd_emitter *emitter, const gcd_leaks *leaks)
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "Live heap %s: suspects %s, bounded %s, minor %s, unexplained %s.",
                     gcd_change_text(leaks->heap_growth).text, gcd_change_text(leaks->growth).text,
                     gcd_change_text(leaks->bounded_growth).text, gcd_change_text(leaks->minor_growth).text,
                     gcd_change_text(leaks->unexplained).text);
    gcd_emit_blank_line(emitter);
    return emit_captioned(emitter, GCD_FAINT, "", &text);
}

static bool emit_paragraphs(gcd_emitter *emitter, const gcd_leaks *leaks)
{
    size_t limit = gcd_emit_settings(emitter)->row_limit;
    size_t shown = limit && limit < leaks->suspect_count ? limit : leaks->suspect_count;
    gcd_emit_blank_line(emitter);
    bool ok = emit_text(emitter, GCD_STRONG, "", leaks->verdict);
    for (size_t i = 0; ok && i < shown; i++)
        ok = emit_paragraph(emitter, &leaks->suspects[i], i);
    gcd_emit_blank_line(emitter);
    emit_rest(emitter, leaks->suspect_count, shown, "");
    ok = ok &&
         emit_briefs(emitter, (briefs){"Bounded", leaks->bounded, leaks->bounded_count, limit, true, true});
    /* Beside a suspect, minor growth would only distract. */
    bool shows_minor = leaks->suspect_count == 0 || limit == 0 || leaks->is_explained;
    if (!shows_minor && leaks->minor_count > 0) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_FAINT, "Minor growth in %zu more %s (--all shows it).", leaks->minor_count,
                      leaks->minor_count == 1 ? "place" : "places");
    }
    ok = ok &&
         emit_briefs(emitter, (briefs){"Minor growth", leaks->minor, shows_minor ? leaks->minor_count : 0,
                                       leaks->is_explained ? 0 : limit, true, false}) &&
         emit_briefs(emitter, (briefs){"Dropped", leaks->dropped, leaks->dropped_count,
                                       limit ? dropped_to_show(leaks) : 0, true, false}) &&
         emit_briefs(emitter, (briefs){"Largest structures", leaks->largest, leaks->largest_count, limit,
                                       false, false}) &&
         (leaks->heap_growth == 0 || !shows_minor || emit_sum(emitter, leaks));
    if (leaks->suspect_count == 0 || leaks->is_explained) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_FAINT, "%s --min-size replaces these limits.", leaks->limits);
    }
    return ok;
}

bool emit_leaks(gcd_emitter *emitter, const gcd_leaks *leaks, ep_error *error)
{
    bool ok = gcd_emit_settings(emitter)->format == GCD_FORMAT_TABLE ? emit_paragraphs(emitter, leaks)
                                                                     : emit_finding_tables(emitter, leaks);
    return ok || ep_fail_memory(error, "the result");
}
