#include "tools/gcdump/path_output.h"

#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/types.h"
#include "gcdump/report/table/escape.h"
#include "tools/gcdump/console.h"

#define PROSE_WIDTH 80
#define NARROWEST_LABEL 24

gcd_emitter *prose_open(const arguments *arguments, size_t table_rows)
{
    gcd_emitter *emitter = result_open(arguments, table_rows);
    if (emitter && gcd_emit_settings(emitter)->width == 0 && !option_flag(arguments, "wide")) {
        gcd_emit_settings(emitter)->width = PROSE_WIDTH;
        gcd_emit_settings(emitter)->whole_names = true;
    }
    return emitter;
}

/* Prints and frees text that has been broken into lines, the later ones indented already. */
static bool emit_lines(gcd_emitter *emitter, gcd_style style, const char *caption, ep_buffer *buffer)
{
    char *text = ep_buffer_take_string(buffer);
    if (!text)
        return false;
    size_t width = gcd_emit_settings(emitter)->width;
    gcd_emit_settings(emitter)->width = 0; /* A name that sticks out must not be parted from its arrow. */
    for (char *rest = text; rest; caption = "")
        gcd_emit_line(emitter, style, "%s%s", caption, strsep(&rest, "\n"));
    gcd_emit_settings(emitter)->width = width;
    free(text);
    return true;
}

/* Escapes what the buffer holds, so that it has its final width and no line break. NULL when out of memory.
 */
static char *take_escaped(ep_buffer *buffer)
{
    char *raw = ep_buffer_take_string(buffer);
    if (!raw)
        return NULL;
    gcd_escape_for_terminal(buffer, raw);
    free(raw);
    return ep_buffer_take_string(buffer);
}

bool emit_captioned(gcd_emitter *emitter, gcd_style style, const char *caption, ep_buffer *text)
{
    char *escaped = take_escaped(text);
    if (!escaped)
        return false;
    gcd_wrap_text(text, escaped, strlen(caption), gcd_emit_settings(emitter)->width);
    free(escaped);
    return emit_lines(emitter, style, caption, text);
}

typedef struct flow {
    ep_buffer text;
    size_t indent, width, column;
    bool shortens;
} flow;

static void add_piece(flow *f, ep_buffer *piece)
{
    char *escaped = take_escaped(piece);
    if (!escaped) {
        f->text.failed = true;
        return;
    }
    size_t width = gcd_display_width(escaped);
    if (f->column > f->indent && f->width && f->column + 1 + width > f->width) {
        ep_buffer_printf(&f->text, "\n%*s", (int)f->indent, "");
        f->column = f->indent;
    } else if (f->column > f->indent) {
        ep_buffer_u8(&f->text, ' ');
        f->column++;
    }
    ep_buffer_string(&f->text, escaped);
    f->column += width;
    free(escaped);
}

static void add_step(flow *f, const gcd_path *path, size_t index, bool is_first)
{
    const gcd_step *step = &path->steps[index];
    const char *arrow = is_first ? "" : step[-1].weak_key ? "-> [weak table] " : "-> ";
    char count[sizeof(gcd_short_text) + 16] = "";
    if (step->count > 1)
        (void)snprintf(count, sizeof count, " (%s%s)", step->chain ? "chain of " : "",
                       gcd_count_text(step->count).text);
    size_t taken = f->indent + strlen(arrow) + strlen(count);
    size_t room = f->width > taken + NARROWEST_LABEL ? f->width - taken : NARROWEST_LABEL;
    ep_buffer piece = {0};
    ep_buffer_string(&piece, arrow);
    gcd_step_label(&piece, path, index, f->shortens ? room : f->width ? WHOLE_NAME : 0);
    ep_buffer_string(&piece, count);
    add_piece(f, &piece);
}

static void add_words(flow *f, const char *words)
{
    ep_buffer piece = {0};
    ep_buffer_string(&piece, words);
    add_piece(f, &piece);
}

bool emit_path_from(gcd_emitter *emitter, const char *caption, const gcd_path *path, size_t start,
                    size_t first_shown)
{
    flow f = {.indent = strlen(caption),
              .width = gcd_emit_settings(emitter)->width,
              .column = strlen(caption),
              .shortens = gcd_emit_name_width(emitter) > 0};
    if (start > 0)
        add_words(&f, path->steps[start].singleton == GCD_ROOT_SCOPE ? "the root scope," : "a singleton");
    add_step(&f, path, start, true);
    size_t index = start + 1;
    if (first_shown > start + 2) {
        char gap[sizeof(gcd_short_text)];
        (void)snprintf(gap, sizeof gap, "-> [%zu steps]", first_shown - index);
        add_words(&f, gap);
        index = first_shown;
    }
    for (; index < path->step_count; index++)
        add_step(&f, path, index, false);
    return emit_lines(emitter, GCD_PLAIN, caption, &f.text);
}

bool emit_path(gcd_emitter *emitter, const char *caption, const gcd_path *path, size_t first_shown)
{
    return emit_path_from(emitter, caption, path, gcd_last_singleton(path, path->step_count - 1),
                          first_shown);
}

bool step_list_make(step_list *steps, const gcd_path *path, gcd_format format)
{
    static const gcd_column columns[] = {
        {.key = "type"},  {.key = "field"},    {.key = "count"},
        {.key = "chain"}, {.key = "weak_key"}, {.key = "singleton"},
    };
    *steps = (step_list){.cells = calloc(path->step_count, sizeof(gcd_value[EP_COUNT_OF(columns)]))};
    if (!steps->cells)
        return false;
    steps->list = (gcd_list){columns, EP_COUNT_OF(columns), path->step_count, steps->cells};
    for (size_t i = 0; i < path->step_count; i++) {
        const gcd_step *step = &path->steps[i];
        const gcd_value row[] = {GCD_TYPE_NAME(step->type), GCD_TEXT(step->field),
                                 GCD_COUNT(step->count),    GCD_BOOL(step->chain),
                                 GCD_BOOL(step->weak_key),  GCD_BOOL(step->singleton == GCD_SINGLETON)};
        memcpy(&steps->cells[i * EP_COUNT_OF(columns)], row, sizeof row);
    }
    const gcd_type *root = path->root_type;
    if (!root || !root->field)
        return true;
    /* CSV joins a step's type and field, which would say a static's name twice. */
    if (format != GCD_FORMAT_CSV)
        steps->cells[1] = GCD_TEXT(root->field);
    if (root->owner || path->root > GCD_ROOT_THREAD_STATIC)
        return true;
    /* In place of a class that it does not know, the dump has the type of the object held. */
    ep_buffer name = {0};
    ep_buffer_printf(&name, GCD_STATIC_PREFIX "%s]", root->field);
    steps->cells[0] = GCD_TYPE_NAME(steps->root_name = ep_buffer_take_string(&name));
    return steps->root_name != NULL;
}

void step_list_free(step_list *steps)
{
    free(steps->cells);
    free(steps->root_name);
}

/* Names of fields and methods in a table. */

#define NARROWEST_CLASS 24

gcd_value member_cell(const char *name, size_t width, member_name *storage)
{
    const char *start = ep_starts_with(name, "static ") ? name + strlen("static ") : name;
    const char *dot = memrchr(start, '.', strcspn(start, " "));
    char *class =
        width > 0 && gcd_display_width(name) > width && dot ? strndup(start, (size_t)(dot - start)) : NULL;
    if (!class)
        return GCD_TEXT(name);
    size_t rest = (size_t)(start - name) + gcd_display_width(dot);
    *storage = (member_name){""};
    ep_buffer out = ep_buffer_over(storage->text, sizeof storage->text - 1);
    ep_buffer_put(&out, name, (size_t)(start - name));
    gcd_shorten_type_name(&out, class, width > rest + NARROWEST_CLASS ? width - rest : NARROWEST_CLASS);
    ep_buffer_string(&out, dot);
    free(class);
    return GCD_TEXT(out.failed ? name : storage->text);
}
