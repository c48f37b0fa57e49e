/* JSON: one object, with a line for each fact and each row. */
#include "gcdump/report/table/emit_format.h"
#include "gcdump/report/table/escape.h"

typedef struct json_state {
    bool opened;
} json_state;

static void put_value(ep_buffer *out, gcd_value value);

static void put_object(ep_buffer *out, const gcd_column *columns, size_t column_count, const gcd_value *cells)
{
    const char *separator = "";
    ep_buffer_u8(out, '{');
    for (size_t i = 0; i < column_count; i++) {
        if (!columns[i].key)
            continue;
        ep_buffer_string(out, separator);
        gcd_escape_for_json(out, columns[i].key);
        ep_buffer_string(out, ": ");
        put_value(out, cells[i]);
        separator = ", ";
    }
    ep_buffer_u8(out, '}');
}

static void put_list(ep_buffer *out, const gcd_list *list)
{
    ep_buffer_u8(out, '[');
    for (size_t row = 0; row < list->row_count; row++) {
        ep_buffer_string(out, row ? ", " : "");
        if (gcd_list_is_plain(list))
            put_value(out, list->cells[row]);
        else
            put_object(out, list->columns, list->column_count, list->cells + row * list->column_count);
    }
    ep_buffer_u8(out, ']');
}

static void put_value(ep_buffer *out, gcd_value value)
{
    if (gcd_value_is_null(value)) {
        ep_buffer_string(out, "null");
    } else if (gcd_value_is_text(value)) {
        gcd_escape_for_json(out, value.text);
    } else if (value.kind == GCD_VALUE_LIST) {
        put_list(out, value.list);
    } else if (value.kind == GCD_VALUE_MAP) {
        put_object(out, value.list->columns, value.list->column_count, value.list->cells);
    } else {
        const char *quote = value.kind == GCD_VALUE_ADDRESS ? "\"" : "";
        ep_buffer_string(out, quote);
        gcd_value_plain(out, value);
        ep_buffer_string(out, quote);
    }
}

static void put_key(gcd_emitter *emitter, const char *key)
{
    json_state *state = emitter->state;
    ep_buffer_string(&emitter->out, state->opened ? ",\n  " : "{\n  ");
    state->opened = true;
    gcd_escape_for_json(&emitter->out, key);
    ep_buffer_string(&emitter->out, ": ");
}

static void fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    put_key(emitter, key);
    put_value(&emitter->out, value);
}

static void row(gcd_emitter *emitter, const gcd_value *cells)
{
    ep_buffer_string(&emitter->out, emitter->rows_shown ? ",\n    " : "[\n    ");
    put_object(&emitter->out, emitter->columns, emitter->column_count, cells);
}

static void table_end(gcd_emitter *emitter)
{
    ep_buffer_string(&emitter->out, emitter->rows_shown ? "\n  ]" : "[]");
}

static void finish(gcd_emitter *emitter)
{
    const json_state *state = emitter->state;
    ep_buffer_string(&emitter->out, state->opened ? "\n}\n" : "{}\n");
}

const gcd_emit_format gcd_json_format = {
    .state_size = sizeof(json_state),
    .fact = fact,
    .table_begin = put_key,
    .row = row,
    .table_end = table_end,
    .finish = finish,
};
