#include "tools/gcdump/leaks_output.h"

#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "tools/gcdump/path_output.h"

#define LONGEST_PATH 10 /* In steps. A longer one loses those nearest its root. */
#define LONGEST_SERIES 4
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

static gcd_short_text change_text(int64_t bytes)
{
    gcd_short_text text;
    (void)snprintf(text.text, sizeof text.text, "%c%.30s", bytes < 0 ? '-' : '+',
                   gcd_bytes_text(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes).text);
    return text;
}

static void put_growth(ep_buffer *out, const gcd_suspect *suspect)
{
    bool by_count = suspect->counts[0] < suspect->count;
    ep_buffer_string(out, change_text(suspect->growth).text);
    if (suspect->native_growth > 0)
        ep_buffer_printf(out, ", and %s native", change_text(suspect->native_growth).text);
    if (!by_count && suspect->growth == 0 && suspect->native_growth > 0)
        return;
    ep_buffer_string(out, ": ");
    put_series(out, by_count ? suspect->counts : suspect->sizes, suspect->dump_count,
               by_count ? gcd_count_text : gcd_bytes_text);
    ep_buffer_string(out, by_count ? " objects" : "");
}

static void put_size(ep_buffer *out, const gcd_suspect *suspect)
{
    double share = suspect->heap_bytes ? (double)suspect->retained / (double)suspect->heap_bytes : 0;
    ep_buffer_printf(out, "%s, %s of the heap", gcd_bytes_text(suspect->retained).text,
                     gcd_share_text(share).text);
}

/* Nothing for NULL. */
static bool emit_text(gcd_emitter *emitter, gcd_style style, const char *caption, const char *words)
{
    ep_buffer text = {0};
    if (words)
        ep_buffer_string(&text, words);
    return !words || emit_captioned(emitter, style, caption, &text);
}

static bool emit_native(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    uint64_t more = suspect->count > suspect->counts[0] ? suspect->count - suspect->counts[0] : 0;
    if (suspect->native_growth > 0 && more > 0)
        ep_buffer_printf(&text, "%s more %s %s outside the heap (%s in all)", gcd_count_text(more).text,
                         more == 1 ? "object owns" : "objects own",
                         gcd_bytes_text((uint64_t)suspect->native_growth).text,
                         gcd_bytes_text(suspect->native_bytes).text);
    else
        ep_buffer_printf(&text, "they own %s outside the heap", gcd_bytes_text(suspect->native_bytes).text);

    return emit_captioned(emitter, GCD_PLAIN, "   Native   ", &text);
}

static bool emit_figures(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s %s ", gcd_count_text(suspect->count).text,
                     suspect->count == 1 ? "object retains" : "objects retain");
    put_size(&text, suspect);
    if (!emit_captioned(emitter, GCD_PLAIN, "   Size     ", &text) ||
        (suspect->native_bytes && !emit_native(emitter, suspect)))
        return false;
    if (suspect->dump_count > 1) {
        put_growth(&text, suspect);
        if (!emit_captioned(emitter, GCD_PLAIN, "   Growth   ", &text))
            return false;
    }
    if (!emit_text(emitter, GCD_PLAIN, "   Spread   ", suspect->spread))
        return false;
    if (suspect->dump_count == 1 && !suspect->spread)
        return true;
    ep_buffer_printf(&text, "%s confidence: %s", gcd_confidence_name(suspect->confidence), suspect->reason);
    return emit_captioned(emitter, GCD_PLAIN, "   Evidence ", &text);
}

/* As many as fit on one line. */
static bool emit_parts(gcd_emitter *emitter, const gcd_suspect *suspect)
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
    return suspect->part_count == 0 || emit_captioned(emitter, GCD_PLAIN, "   Includes ", &text);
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

static bool emit_holders(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    bool ok = emit_fitted(emitter, GCD_STRONG, "   Held by  ", suspect->held_by) &&
              emit_way(emitter, "   Path     ", &suspect->path, suspect->holder);
    for (size_t i = 0; ok && i < suspect->other_path_count; i++)
        ok = emit_way(emitter, "   And by   ", &suspect->other_paths[i], suspect->other_holders[i]);
    return ok;
}

static bool emit_samples(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    size_t room = room_after(emitter, CAPTION_WIDTH + strlen("``,"));
    for (size_t i = 0; i < suspect->sample_count; i++) {
        ep_buffer_string(&text, i ? ", `" : "such as `");
        gcd_shorten_text(&text, suspect->samples[i], room ? room : SIZE_MAX);
        ep_buffer_u8(&text, '`');
    }
    return suspect->sample_count == 0 || emit_captioned(emitter, GCD_PLAIN, "   Values   ", &text);
}

static bool emit_sites(gcd_emitter *emitter, const gcd_sites *code)
{
    for (const gcd_site_remark *remark = code->remarks; remark < code->remarks + code->remark_count;
         remark++) {
        char caption[CAPTION_WIDTH + 1];
        (void)snprintf(caption, sizeof caption, "   %-8.8s ", remark->caption);
        if (!emit_fitted(emitter, GCD_PLAIN, caption, remark->text))
            return false;
    }
    return true;
}

static bool emit_paragraph(gcd_emitter *emitter, const gcd_suspect *suspect, size_t index)
{
    const gcd_pattern *pattern = suspect->pattern;
    char number[sizeof(gcd_short_text)];
    (void)snprintf(number, sizeof number, "%zu. ", index + 1);
    gcd_emit_blank_line(emitter);
    return emit_fitted(emitter, GCD_STRONG, number, suspect->heading) && emit_figures(emitter, suspect) &&
           emit_parts(emitter, suspect) && emit_holders(emitter, suspect) &&
           emit_fitted(emitter, GCD_PLAIN, "   State    ", suspect->state) &&
           emit_fitted(emitter, GCD_PLAIN, "   Detail   ", suspect->detail) &&
           emit_samples(emitter, suspect) &&
           emit_text(emitter, GCD_PLAIN, "   Pattern  ", pattern ? pattern->title : NULL) &&
           emit_text(emitter, GCD_PLAIN, "   Fix      ", pattern ? pattern->advice : NULL) &&
           emit_sites(emitter, &suspect->code);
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
    (finding->dump_count > 1 ? put_growth : put_size)(&text, finding);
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
                     change_text(leaks->heap_growth).text, change_text(leaks->growth).text,
                     change_text(leaks->bounded_growth).text, change_text(leaks->minor_growth).text,
                     change_text(leaks->unexplained).text);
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
