/* Text for people. Facts and rows wait until the widths of their columns are known. */
#include <math.h>
#include <stdlib.h>

#include "gcdump/base/shorten.h"
#include "gcdump/base/units.h"
#include "gcdump/report/table/emit_format.h"
#include "gcdump/report/table/escape.h"

enum {
    MAX_COLUMNS = 24,
    MAX_WAITING_ROWS = 4096, /* A longer table is written in parts, and its columns may widen. */
    GAP = 2,
    BAR_WIDTH = 8,
    INDENT_STEP = 2,
    NARROWEST_TEXT = 12,
    WIDEST_PADDING = 60, /* Where names stay whole, a longer one sticks out and does not widen its column. */
};

typedef struct cell {
    char *text; /* Escaped. */
    gcd_value_kind kind;
    double amount;
} cell;

typedef struct column_layout {
    size_t width;
    bool holds_text;
    double largest;
} column_layout;

typedef struct table_state {
    cell *cells; /* Whole rows; or, outside a table, a title and a value for each fact. */
    size_t cell_count, cell_capacity;
    column_layout layout[MAX_COLUMNS];
    bool heading_written;
    bool wrote_something, blank_line_due;
} table_state;

static double amount_of(gcd_value value)
{
    switch (gcd_value_is_null(value) ? GCD_VALUE_NULL : value.kind) {
    case GCD_VALUE_NUMBER:
    case GCD_VALUE_COUNT:
    case GCD_VALUE_BYTES:
        return (double)value.number;
    case GCD_VALUE_COUNT_CHANGE:
    case GCD_VALUE_BYTES_CHANGE:
        return fabs((double)value.change);
    case GCD_VALUE_REAL:
    case GCD_VALUE_SHARE:
    case GCD_VALUE_SECONDS:
        return fabs(value.real);
    default:
        return 0;
    }
}

/* NULL when out of memory. */
static char *escaped_text(gcd_value value)
{
    ep_buffer buffer = {0};
    gcd_value_readable(&buffer, gcd_value_is_null(value) ? GCD_TEXT("-") : value);
    char *raw = ep_buffer_take_string(&buffer);
    if (!raw)
        return NULL;
    gcd_escape_for_terminal(&buffer, raw);
    free(raw);
    return ep_buffer_take_string(&buffer);
}

static void add_cell(gcd_emitter *emitter, gcd_value value)
{
    table_state *state = emitter->state;
    char *text = escaped_text(value);
    if (text && ep_array_reserve(&state->cells, &state->cell_capacity, state->cell_count + 1, sizeof(cell))) {
        state->cells[state->cell_count++] = (cell){text, value.kind, amount_of(value)};
        return;
    }
    free(text);
    emitter->out.failed = true;
}

static void drop_cells(table_state *state)
{
    while (state->cell_count)
        free(state->cells[--state->cell_count].text);
}

static void pad(ep_buffer *out, size_t count)
{
    ep_buffer_printf(out, "%*s", (int)count, "");
}

/* A blank line is never the first or the last, nor beside another. */
static void begin_line(gcd_emitter *emitter, gcd_style style)
{
    table_state *state = emitter->state;
    if (state->blank_line_due && state->wrote_something)
        ep_buffer_u8(&emitter->out, '\n');
    state->blank_line_due = false;
    state->wrote_something = true;
    if (emitter->options.colour && style != GCD_PLAIN)
        ep_buffer_string(&emitter->out, style == GCD_STRONG ? "\x1b[1m" : "\x1b[2m");
}

static void end_line(gcd_emitter *emitter, gcd_style style)
{
    ep_buffer *out = &emitter->out;
    while (out->size && out->bytes[out->size - 1] == ' ')
        out->size--;
    ep_buffer_string(out, emitter->options.colour && style != GCD_PLAIN ? "\x1b[0m\n" : "\n");
}

static void write_facts(gcd_emitter *emitter)
{
    table_state *state = emitter->state;
    size_t value_column = 0;
    for (size_t i = 0; i < state->cell_count; i += 2)
        if (gcd_display_width(state->cells[i].text) + GAP > value_column)
            value_column = gcd_display_width(state->cells[i].text) + GAP;
    for (size_t i = 0; i + 1 < state->cell_count; i += 2) {
        begin_line(emitter, GCD_PLAIN);
        ep_buffer_string(&emitter->out, state->cells[i].text);
        pad(&emitter->out, value_column - gcd_display_width(state->cells[i].text));
        gcd_wrap_text(&emitter->out, state->cells[i + 1].text, value_column, emitter->options.width);
        end_line(emitter, GCD_PLAIN);
    }
    drop_cells(state);
}

static bool is_shown(const gcd_column *column)
{
    return column->title && !(column->flags & GCD_COLUMN_INDENT);
}

static bool has_bar(const gcd_emitter *emitter, size_t column)
{
    return emitter->options.bars && (emitter->columns[column].flags & GCD_COLUMN_BAR);
}

static size_t last_shown_column(const gcd_emitter *emitter)
{
    size_t last = 0;
    for (size_t i = 0; i < emitter->column_count; i++)
        if (is_shown(&emitter->columns[i]))
            last = i;
    return last;
}

static size_t indent_of(const gcd_emitter *emitter, const cell *row)
{
    for (size_t i = 0; i < emitter->column_count; i++)
        if (emitter->columns[i].flags & GCD_COLUMN_INDENT)
            return (size_t)row[i].amount * INDENT_STEP;
    return 0;
}

static void measure_row(gcd_emitter *emitter, const cell *row)
{
    table_state *state = emitter->state;
    size_t last = last_shown_column(emitter);
    for (size_t i = 0; i < emitter->column_count; i++) {
        column_layout *layout = &state->layout[i];
        size_t width = gcd_display_width(row[i].text) + (i == last ? indent_of(emitter, row) : 0);
        bool sticks_out = gcd_emit_name_width(emitter) == 0 && width > WIDEST_PADDING;
        if (width > layout->width && !sticks_out)
            layout->width = width;
        layout->largest = fmax(layout->largest, row[i].amount);
        layout->holds_text |= row[i].kind >= GCD_VALUE_TEXT || row[i].kind == GCD_VALUE_BOOL;
    }
}

/* Takes what does not fit from the columns of text, the widest first. The last counts for half its
 * width, since that is where a table puts the name that matters. */
static void fit_columns(gcd_emitter *emitter)
{
    table_state *state = emitter->state;
    size_t line_width = gcd_emit_name_width(emitter), last = last_shown_column(emitter), total = 0;
    for (size_t i = 0; line_width && i < emitter->column_count; i++) {
        if (state->layout[i].holds_text && state->layout[i].width > line_width)
            state->layout[i].width = line_width;
        if (is_shown(&emitter->columns[i]))
            total +=
                state->layout[i].width + (i == last ? 0 : GAP) + (has_bar(emitter, i) ? BAR_WIDTH + 1 : 0);
    }
    for (; total > line_width; total--) {
        column_layout *widest = NULL;
        size_t widest_weight = 0;
        for (size_t i = 0; i < emitter->column_count; i++) {
            column_layout *layout = &state->layout[i];
            size_t weight = i == last ? layout->width / 2 : layout->width;
            if (is_shown(&emitter->columns[i]) && layout->holds_text && layout->width > NARROWEST_TEXT &&
                weight > widest_weight) {
                widest = layout;
                widest_weight = weight;
            }
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static void write_bar(ep_buffer *out, double amount, double largest)
{
    enum {
        FULL_BLOCK = 0x2588, /* The seven characters after it are each an eighth narrower. */
        EIGHTHS = 8,
    };
    size_t left = largest > 0 ? (size_t)lround(amount / largest * BAR_WIDTH * EIGHTHS) : 0;
    ep_buffer_u8(out, ' ');
    for (size_t i = 0; i < BAR_WIDTH; i++) {
        size_t here = left < EIGHTHS ? left : EIGHTHS;
        ep_buffer_utf8_character(out, here ? (uint32_t)(FULL_BLOCK + EIGHTHS - here) : ' ');
        left -= here;
    }
}

static void write_cell(ep_buffer *out, const cell *shown, size_t width, bool left_aligned)
{
    ep_buffer fitted = {0};
    (shown->kind == GCD_VALUE_TYPE_NAME ? gcd_shorten_type_name : gcd_shorten_text)(&fitted, shown->text,
                                                                                    width);
    char *text = ep_buffer_take_string(&fitted);
    if (!text) {
        out->failed = true;
        return;
    }
    size_t padding = width - gcd_display_width(text);
    pad(out, left_aligned ? 0 : padding);
    ep_buffer_string(out, text);
    pad(out, left_aligned ? padding : 0);
    free(text);
}

static void write_row(gcd_emitter *emitter, const cell *row, gcd_style style)
{
    const table_state *state = emitter->state;
    size_t last = last_shown_column(emitter);
    begin_line(emitter, style);
    for (size_t i = 0; i < emitter->column_count; i++) {
        const column_layout *layout = &state->layout[i];
        if (!is_shown(&emitter->columns[i]))
            continue;
        size_t indent = i == last ? indent_of(emitter, row) : 0;
        size_t needed = indent + gcd_display_width(row[i].text);
        size_t width = needed > layout->width && gcd_emit_name_width(emitter) == 0 ? needed : layout->width;
        if (needed > width && indent > width / 2)
            indent = width / 2;
        pad(&emitter->out, indent);
        write_cell(&emitter->out, &row[i], width - indent, layout->holds_text);
        if (has_bar(emitter, i))
            write_bar(&emitter->out, row[i].amount, layout->largest);
        pad(&emitter->out, GAP);
    }
    end_line(emitter, style);
}

/* The heading waits as the first row. */
static void write_rows(gcd_emitter *emitter)
{
    table_state *state = emitter->state;
    size_t stride = emitter->column_count;
    for (size_t at = 0; at + stride <= state->cell_count; at += stride)
        measure_row(emitter, state->cells + at);
    fit_columns(emitter);
    for (size_t at = 0; at + stride <= state->cell_count; at += stride) {
        write_row(emitter, state->cells + at, state->heading_written ? GCD_PLAIN : GCD_STRONG);
        state->heading_written = true;
    }
    drop_cells(state);
}

static void fact(gcd_emitter *emitter, const char *title, gcd_value value)
{
    add_cell(emitter, GCD_TEXT(title));
    add_cell(emitter, value);
}

static void table_begin(gcd_emitter *emitter, const char *key)
{
    (void)key;
    table_state *state = emitter->state;
    bool follows_facts = state->cell_count > 0;
    write_facts(emitter);
    state->blank_line_due |= follows_facts;

    if (emitter->column_count > MAX_COLUMNS)
        emitter->column_count = MAX_COLUMNS;
    bool shows_a_column = is_shown(&emitter->columns[last_shown_column(emitter)]);
    emitter->table_hidden = !shows_a_column;
    memset(state->layout, 0, sizeof state->layout);
    state->heading_written = false;
    for (size_t i = 0; shows_a_column && i < emitter->column_count; i++) {
        add_cell(emitter, GCD_TEXT(emitter->columns[i].title));
        /* A title is aligned as its column's values are. */
        if (state->cell_count)
            state->cells[state->cell_count - 1].kind = GCD_VALUE_NULL;
    }
}

static void row(gcd_emitter *emitter, const gcd_value *cells)
{
    const table_state *state = emitter->state;
    for (size_t i = 0; i < emitter->column_count; i++) {
        bool needed = emitter->columns[i].title || (emitter->columns[i].flags & GCD_COLUMN_INDENT);
        add_cell(emitter, needed ? cells[i] : GCD_NULL);
    }
    if (state->cell_count >= MAX_WAITING_ROWS * emitter->column_count)
        write_rows(emitter);
}

static void table_end(gcd_emitter *emitter)
{
    table_state *state = emitter->state;
    write_rows(emitter);
    if (emitter->rows_dropped) {
        begin_line(emitter, GCD_FAINT);
        ep_buffer_printf(&emitter->out, "... and %s more (--all shows them)",
                         gcd_count_text(emitter->rows_dropped).text);
        end_line(emitter, GCD_FAINT);
    }
    state->blank_line_due = true;
}

static void line(gcd_emitter *emitter, gcd_style style, const char *raw)
{
    table_state *state = emitter->state;
    write_facts(emitter);
    if (!*raw) {
        state->blank_line_due = true;
        return;
    }
    char *text = escaped_text(GCD_TEXT(raw));
    if (!text) {
        emitter->out.failed = true;
        return;
    }
    size_t indent = strspn(text, " ");
    begin_line(emitter, style);
    pad(&emitter->out, indent);
    gcd_wrap_text(&emitter->out, text + indent, indent, emitter->options.width);
    end_line(emitter, style);
    free(text);
}

static void finish(gcd_emitter *emitter)
{
    table_state *state = emitter->state;
    write_facts(emitter);
    free(state->cells);
}

const gcd_emit_format gcd_table_format = {
    .state_size = sizeof(table_state),
    .fact = fact,
    .table_begin = table_begin,
    .row = row,
    .table_end = table_end,
    .line = line,
    .finish = finish,
};

size_t gcd_emit_name_width(const gcd_emitter *emitter)
{
    return emitter->options.whole_names ? 0 : emitter->options.width;
}
