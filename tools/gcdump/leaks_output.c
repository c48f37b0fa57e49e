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
#define CALLERS_SHOWN 1

/* How much of a line is left for a name; 0 if there is no limit. */
static size_t room_after(gcd_emitter *emitter, size_t taken)
{
    size_t width = gcd_emit_settings(emitter)->width;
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

static void put_growth(ep_buffer *out, const gcd_suspect *suspect, size_t dump_count)
{
    bool by_count = suspect->counts[0] < suspect->count;
    ep_buffer_printf(out, "+%s: ", gcd_bytes_text(suspect->growth > 0 ? (uint64_t)suspect->growth : 0).text);
    put_series(out, by_count ? suspect->counts : suspect->sizes, dump_count,
               by_count ? gcd_count_text : gcd_bytes_text);
    ep_buffer_string(out, by_count ? " objects" : "");
}

static bool emit_figures(gcd_emitter *emitter, const gcd_suspect *suspect, size_t dump_count,
                         uint64_t heap_bytes)
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s %s %s, %s of the heap", gcd_count_text(suspect->count).text,
                     suspect->count == 1 ? "object retains" : "objects retain",
                     gcd_bytes_text(suspect->retained).text,
                     gcd_share_text(heap_bytes ? (double)suspect->retained / (double)heap_bytes : 0).text);
    if (!emit_captioned(emitter, GCD_PLAIN, "   Size     ", &text))
        return false;
    if (dump_count == 1)
        return true;
    put_growth(&text, suspect, dump_count);
    if (!emit_captioned(emitter, GCD_PLAIN, "   Growth   ", &text))
        return false;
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
        gcd_brief_type_name(&text, suspect->parts[i].type, room ? PART_WIDTH : 0);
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

/* Nothing for NULL. */
static bool emit_text(gcd_emitter *emitter, gcd_style style, const char *caption, const char *words)
{
    ep_buffer text = {0};
    if (words)
        ep_buffer_string(&text, words);
    return !words || emit_captioned(emitter, style, caption, &text);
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

static bool emit_site(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    if (suspect->site_count == 0 || suspect->sites[0].frame_count == 0)
        return true;
    const gcd_suspect_site *site = &suspect->sites[0];
    ep_buffer text = {0};
    for (size_t i = 0; i < site->frame_count && i <= CALLERS_SHOWN && (i == 0 || i < site->own_count); i++) {
        ep_buffer_string(&text, i ? ", from " : "Allocated at ");
        put_fitted(&text, site->frames[i], room_after(emitter, CAPTION_WIDTH + 1));
    }
    ep_buffer_printf(&text, " (%s sampled, %s of the samples of all allocations of its types)",
                     gcd_count_text(site->samples).text, gcd_share_text(site->share).text);
    return emit_captioned(emitter, GCD_PLAIN, "   Source   ", &text);
}

static bool emit_paragraph(gcd_emitter *emitter, const gcd_leaks *leaks, size_t index, uint64_t heap_bytes)
{
    const gcd_suspect *suspect = &leaks->suspects[index];
    const gcd_pattern *pattern = suspect->pattern;
    char number[sizeof(gcd_short_text)];
    (void)snprintf(number, sizeof number, "%zu. ", index + 1);
    gcd_emit_blank_line(emitter);
    return emit_fitted(emitter, GCD_STRONG, number, suspect->heading) &&
           emit_figures(emitter, suspect, leaks->dump_count, heap_bytes) && emit_parts(emitter, suspect) &&
           emit_holders(emitter, suspect) &&
           emit_fitted(emitter, GCD_PLAIN, "   Detail   ", suspect->detail) &&
           emit_samples(emitter, suspect) && emit_site(emitter, suspect) &&
           emit_text(emitter, GCD_PLAIN, "   Pattern  ", pattern ? pattern->title : NULL) &&
           emit_text(emitter, GCD_PLAIN, "   Fix      ", pattern ? pattern->advice : NULL);
}

static bool emit_brief(gcd_emitter *emitter, const gcd_suspect *finding, size_t dump_count,
                       uint64_t heap_bytes, bool gives_reason)
{
    ep_buffer text = {0};
    size_t room = room_after(emitter, 2 * BRIEF_INDENT + 1);
    put_fitted(&text, finding->heading, room);
    ep_buffer_string(&text, ", ");
    if (dump_count > 1)
        put_growth(&text, finding, dump_count);
    else
        ep_buffer_printf(
            &text, "%s, %s of the heap", gcd_bytes_text(finding->retained).text,
            gcd_share_text(heap_bytes ? (double)finding->retained / (double)heap_bytes : 0).text);
    if (!emit_captioned(emitter, GCD_PLAIN, "  ", &text))
        return false;
    ep_buffer_string(&text, "held by ");
    put_fitted(&text, finding->held_by, room);
    if (gives_reason) {
        ep_buffer_string(&text, "; ");
        put_fitted(&text, finding->reason, room);
    }
    return emit_captioned(emitter, GCD_FAINT, "    ", &text);
}

static void emit_rest(gcd_emitter *emitter, size_t count, size_t shown, const char *indent)
{
    if (shown < count)
        gcd_emit_line(emitter, GCD_FAINT, "%s... and %zu more (--all shows them)", indent, count - shown);
}

/* A limit of 0 shows all. */
static bool emit_briefs(gcd_emitter *emitter, const char *title, const gcd_leaks *leaks,
                        const gcd_suspect *findings, size_t count, size_t limit, uint64_t heap_bytes)
{
    if (count == 0)
        return true;
    bool by_size = findings == leaks->largest;
    size_t shown = limit && limit < count ? limit : count;
    gcd_emit_blank_line(emitter);
    gcd_emit_line(emitter, GCD_STRONG, "%s", title);
    for (size_t i = 0; i < shown; i++)
        if (!emit_brief(emitter, &findings[i], by_size ? 1 : leaks->dump_count, heap_bytes, !by_size))
            return false;
    emit_rest(emitter, count, shown, "  ");
    return true;
}

static bool emit_paragraphs(gcd_emitter *emitter, const gcd_leaks *leaks, uint64_t heap_bytes)
{
    size_t limit = gcd_emit_settings(emitter)->row_limit;
    size_t shown = limit && limit < leaks->suspect_count ? limit : leaks->suspect_count;
    gcd_emit_blank_line(emitter);
    gcd_emit_line(emitter, GCD_STRONG, "%s", leaks->verdict);
    for (size_t i = 0; i < shown; i++)
        if (!emit_paragraph(emitter, leaks, i, heap_bytes))
            return false;
    gcd_emit_blank_line(emitter);
    emit_rest(emitter, leaks->suspect_count, shown, "");
    /* Beside a suspect, minor growth would only distract. */
    bool shows_minor = leaks->suspect_count == 0 || limit == 0 || leaks->is_explained;
    if (!shows_minor && leaks->minor_count > 0)
        gcd_emit_line(emitter, GCD_FAINT, "Minor growth in %zu more %s (--all shows it).", leaks->minor_count,
                      leaks->minor_count == 1 ? "place" : "places");
    bool ok = emit_briefs(emitter, "Minor growth", leaks, leaks->minor, shows_minor ? leaks->minor_count : 0,
                          leaks->is_explained ? 0 : limit, heap_bytes) &&
              emit_briefs(emitter, "Dropped", leaks, leaks->dropped, leaks->dropped_count,
                          limit ? DROPPED_SHOWN : 0, heap_bytes) &&
              emit_briefs(emitter, "Largest structures", leaks, leaks->largest, leaks->largest_count, limit,
                          heap_bytes);
    if (leaks->suspect_count == 0 || leaks->is_explained) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_FAINT, "%s --min-size replaces these limits.", leaks->limits);
    }
    return ok;
}

bool emit_suspects(gcd_emitter *emitter, const gcd_leaks *leaks, uint64_t heap_bytes, ep_error *error)
{
    bool ok = gcd_emit_settings(emitter)->format == GCD_FORMAT_TABLE
                  ? emit_paragraphs(emitter, leaks, heap_bytes)
                  : emit_finding_tables(emitter, leaks);
    return ok || ep_fail_memory(error, "the result");
}
