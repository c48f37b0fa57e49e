#include "tools/gcdump/leaks_output.h"

#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/report/suspect_lines.h"
#include "tools/gcdump/path_output.h"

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
