#include "tools/gcdump/leaks_output.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "tools/gcdump/path_output.h"

#define LONGEST_PATH 10 /* In steps. A longer one loses those nearest its root. */
#define LONGEST_SERIES 4
#define CAPTION_WIDTH 12
#define PART_WIDTH 36

/* How much of a line is left for a name; 0 if there is no limit. */
static size_t room_after(gcd_emitter *emitter, size_t taken)
{
    size_t width = gcd_emit_settings(emitter)->width;
    return width == 0 ? 0 : width > taken + PART_WIDTH ? width - taken : PART_WIDTH;
}

void put_series(ep_buffer *out, const uint64_t *values, size_t count, gcd_short_text (*spell)(uint64_t value))
{
    for (size_t i = 0; i < count; i++) {
        if (count > LONGEST_SERIES && i == 1) {
            ep_buffer_string(out, " -> ...");
            i = count - 2;
        }
        ep_buffer_printf(out, "%s%s", i ? " -> " : "", spell(values[i]).text);
    }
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
    bool by_count = suspect->counts[0] < suspect->count;
    ep_buffer_printf(&text, "+%s: ", gcd_bytes_text((uint64_t)suspect->growth).text);
    put_series(&text, by_count ? suspect->counts : suspect->sizes, dump_count,
               by_count ? gcd_count_text : gcd_bytes_text);
    ep_buffer_string(&text, by_count ? " objects" : "");
    return emit_captioned(emitter, GCD_PLAIN, "   Growth   ", &text);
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

/* How the application's own object is reached seldom matters, so a long path resumes just above it. */
static size_t first_shown(gcd_emitter *emitter, const gcd_path *path, size_t holder)
{
    if (!gcd_emit_settings(emitter)->width || path->step_count <= LONGEST_PATH)
        return 0;
    return holder > 0 ? holder - 1 : path->step_count - LONGEST_PATH + 2;
}

/* CoreCLR names a static without its class, so the type of its value helps to find it. */
static void put_holder(ep_buffer *out, const gcd_suspect *suspect, size_t room)
{
    const gcd_path *path = &suspect->path;
    bool is_root = suspect->holder == 0 && path->step_count > 1;
    if (is_root && path->root == GCD_ROOT_NONE) {
        ep_buffer_string(out, "no root: they are garbage, or the dump lacks their roots");
        return;
    }
    if (is_root && gcd_starts_with(path->steps[1].type, "System.Threading.TimerQueue")) {
        ep_buffer_string(out, "the runtime's queue of running timers");
        return;
    }
    gcd_step_label(out, path, suspect->holder, room);
    bool lacks_class = is_root && path->root <= GCD_ROOT_THREAD_STATIC && !out->failed &&
                       !memchr(out->bytes, '.', out->size);
    if (!lacks_class || (room && room < out->size + PART_WIDTH))
        return;
    ep_buffer_string(out, ", of type ");
    gcd_brief_type_name(out, path->steps[1].type, room ? room - out->size : 0);
}

static bool emit_holders(gcd_emitter *emitter, const gcd_suspect *suspect)
{
    ep_buffer text = {0};
    put_holder(&text, suspect, room_after(emitter, CAPTION_WIDTH));
    bool ok = emit_captioned(emitter, GCD_STRONG, "   Held by  ", &text) &&
              emit_path(emitter, "   Path     ", &suspect->path,
                        first_shown(emitter, &suspect->path, suspect->holder));
    for (size_t i = 0; ok && i < suspect->other_path_count; i++)
        ok = emit_path(emitter, "   And by   ", &suspect->other_paths[i],
                       first_shown(emitter, &suspect->other_paths[i], 0));
    return ok;
}

static bool emit_pattern(gcd_emitter *emitter, const gcd_pattern *pattern)
{
    ep_buffer text = {0};
    ep_buffer_string(&text, pattern->title);
    if (!emit_captioned(emitter, GCD_PLAIN, "   Pattern  ", &text))
        return false;
    ep_buffer_string(&text, pattern->advice);
    return emit_captioned(emitter, GCD_PLAIN, "   Fix      ", &text);
}

static bool emit_paragraph(gcd_emitter *emitter, const gcd_leaks *leaks, size_t index, uint64_t heap_bytes)
{
    const gcd_suspect *suspect = &leaks->suspects[index];
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%zu. ", index + 1);
    size_t room = room_after(emitter, text.size);
    gcd_shorten_type_name(&text, suspect->type->name, room ? room : SIZE_MAX);
    gcd_emit_blank_line(emitter);
    return emit_captioned(emitter, GCD_STRONG, "", &text) &&
           emit_figures(emitter, suspect, leaks->dump_count, heap_bytes) && emit_parts(emitter, suspect) &&
           emit_holders(emitter, suspect) && (!suspect->pattern || emit_pattern(emitter, suspect->pattern));
}

static bool emit_paragraphs(gcd_emitter *emitter, const gcd_leaks *leaks, uint64_t heap_bytes)
{
    size_t limit = gcd_emit_settings(emitter)->row_limit;
    size_t shown = limit && limit < leaks->suspect_count ? limit : leaks->suspect_count;
    for (size_t i = 0; i < shown; i++)
        if (!emit_paragraph(emitter, leaks, i, heap_bytes))
            return false;
    gcd_emit_blank_line(emitter);
    if (leaks->suspect_count == 0)
        gcd_emit_line(emitter, GCD_STRONG, "No suspects: %s.",
                      leaks->dump_count == 1 ? "no one structure holds a large part of the heap"
                                             : "nothing keeps growing");
    else if (shown < leaks->suspect_count)
        gcd_emit_line(emitter, GCD_FAINT, "... and %zu more (--all shows them)",
                      leaks->suspect_count - shown);
    return true;
}

/* A suspect's nested values. */
typedef struct suspect_lists {
    step_list steps, other_steps[GCD_SUSPECT_OTHER_PATHS];
    gcd_value other_paths[GCD_SUSPECT_OTHER_PATHS], parts[GCD_SUSPECT_PARTS][3];
    gcd_value *series; /* The counts, then the sizes. */
    char *holder;
} suspect_lists;

static bool make_lists(suspect_lists *lists, const gcd_suspect *suspect, size_t dump_count, gcd_format format)
{
    ep_buffer holder = {0};
    gcd_step_label(&holder, &suspect->path, suspect->holder, 0);
    lists->holder = ep_buffer_take_string(&holder);
    lists->series = calloc(2 * dump_count, sizeof *lists->series);
    bool ok = lists->holder && lists->series && step_list_make(&lists->steps, &suspect->path, format);
    for (size_t i = 0; ok && i < dump_count; i++) {
        lists->series[i] = GCD_COUNT(suspect->counts[i]);
        lists->series[dump_count + i] = GCD_BYTES(suspect->sizes[i]);
    }
    for (size_t i = 0; ok && i < suspect->other_path_count; i++) {
        ok = step_list_make(&lists->other_steps[i], &suspect->other_paths[i], format);
        lists->other_paths[i] = GCD_LIST(&lists->other_steps[i].list);
    }
    for (size_t i = 0; i < suspect->part_count; i++) {
        lists->parts[i][0] = GCD_TYPE_NAME(suspect->parts[i].type);
        lists->parts[i][1] = GCD_COUNT(suspect->parts[i].count);
        lists->parts[i][2] = GCD_BYTES(suspect->parts[i].bytes);
    }
    return ok;
}

static void free_lists(suspect_lists *lists)
{
    step_list_free(&lists->steps);
    for (size_t i = 0; i < GCD_SUSPECT_OTHER_PATHS; i++)
        step_list_free(&lists->other_steps[i]);
    free(lists->series);
    free(lists->holder);
}

static const gcd_column columns[] = {
    {.key = "type"},   {.key = "module"}, {.key = "pattern"}, {.key = "count"},    {.key = "retained"},
    {.key = "growth"}, {.key = "holder"}, {.key = "root"},    {.key = "steps"},    {.key = "other_paths"},
    {.key = "counts"}, {.key = "sizes"},  {.key = "advice"},  {.key = "includes"},
};

static bool emit_row(gcd_emitter *emitter, const gcd_suspect *suspect, size_t dump_count)
{
    static const gcd_column plain = {0},
                            part_columns[] = {{.key = "type"}, {.key = "count"}, {.key = "bytes"}};
    gcd_format format = gcd_emit_settings(emitter)->format;
    suspect_lists lists = {0};
    bool ok = make_lists(&lists, suspect, dump_count, format);
    if (ok) {
        const gcd_list others = {&plain, 1, suspect->other_path_count, lists.other_paths};
        const gcd_list counts = {&plain, 1, dump_count, lists.series};
        const gcd_list sizes = {&plain, 1, dump_count, lists.series + dump_count};
        const gcd_list parts = {part_columns, EP_COUNT_OF(part_columns), suspect->part_count,
                                (const gcd_value *)lists.parts};
        const gcd_value row[EP_COUNT_OF(columns)] = {
            GCD_TYPE_NAME(suspect->type->name),
            GCD_TEXT(suspect->type->module),
            GCD_TEXT(suspect->pattern ? suspect->pattern->name : NULL),
            GCD_COUNT(suspect->count),
            GCD_BYTES(suspect->retained),
            dump_count > 1 ? GCD_BYTES_CHANGE(suspect->growth) : GCD_NULL,
            GCD_TEXT(lists.holder),
            GCD_TEXT(gcd_root_kind_name(suspect->path.root)),
            GCD_LIST(&lists.steps.list),
            GCD_LIST(&others),
            GCD_LIST(&counts),
            GCD_LIST(&sizes),
            GCD_TEXT(suspect->pattern ? suspect->pattern->advice : NULL),
            GCD_LIST(&parts),
        };
        gcd_emit_row(emitter, row);
    }
    free_lists(&lists);
    return ok;
}

bool emit_suspects(gcd_emitter *emitter, const gcd_leaks *leaks, uint64_t heap_bytes, ep_error *error)
{
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format == GCD_FORMAT_TABLE)
        return emit_paragraphs(emitter, leaks, heap_bytes) || ep_fail_memory(error, "the result");
    /* The last column's rows would read as a path in a CSV cell. */
    gcd_emit_table(emitter, "suspects", columns, EP_COUNT_OF(columns) - (format == GCD_FORMAT_CSV));
    for (size_t i = 0; i < leaks->suspect_count; i++)
        if (!emit_row(emitter, &leaks->suspects[i], leaks->dump_count))
            return ep_fail_memory(error, "the result");
    return true;
}
