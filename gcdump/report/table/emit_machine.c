/* The formats for programs. */
#include <stdlib.h>

#include "gcdump/base/packer.h"
#include "gcdump/report/table/emit_format.h"
#include "gcdump/report/table/escape.h"

/* CSV holds one table: the first, or else the facts. */

typedef struct csv_state {
    ep_buffer facts;
    bool table_written;
} csv_state;

static void put_field(ep_buffer *out, gcd_value value)
{
    if (!gcd_value_is_text(value) && value.kind != GCD_VALUE_LIST) {
        gcd_value_plain(out, value);
        return;
    }
    ep_buffer plain = {0};
    gcd_value_plain(&plain, value);
    char *text = ep_buffer_take_string(&plain);
    if (text)
        gcd_escape_for_csv(out, text);
    else
        out->failed = true;
    free(text);
}

static void csv_fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    csv_state *state = emitter->state;
    ep_buffer_printf(&state->facts, "%s,", key);
    put_field(&state->facts, value);
    ep_buffer_u8(&state->facts, '\n');
}

/* NULL cells give the heading. */
static void csv_row(gcd_emitter *emitter, const gcd_value *cells)
{
    const char *separator = "";
    for (size_t i = 0; i < emitter->column_count; i++) {
        if (!emitter->columns[i].key)
            continue;
        ep_buffer_string(&emitter->out, separator);
        put_field(&emitter->out, cells ? cells[i] : GCD_TEXT(emitter->columns[i].key));
        separator = ",";
    }
    ep_buffer_u8(&emitter->out, '\n');
}

static void csv_table_begin(gcd_emitter *emitter, const char *key)
{
    (void)key;
    const csv_state *state = emitter->state;
    emitter->table_hidden = state->table_written;
    if (!emitter->table_hidden)
        csv_row(emitter, NULL);
}

static void csv_table_end(gcd_emitter *emitter)
{
    csv_state *state = emitter->state;
    state->table_written = true;
}

static void csv_finish(gcd_emitter *emitter)
{
    csv_state *state = emitter->state;
    if (!state->table_written) {
        ep_buffer_string(&emitter->out, "key,value\n");
        ep_buffer_put(&emitter->out, state->facts.bytes, state->facts.size);
        emitter->out.failed |= state->facts.failed;
    }
    ep_buffer_free(&state->facts);
}

const gcd_emit_format gcd_csv_format = {
    .state_size = sizeof(csv_state),
    .fact = csv_fact,
    .table_begin = csv_table_begin,
    .row = csv_row,
    .table_end = csv_table_end,
    .finish = csv_finish,
};

/* JSON: one object, with a line for each fact and each row. */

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

static void json_fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    put_key(emitter, key);
    put_value(&emitter->out, value);
}

static void json_row(gcd_emitter *emitter, const gcd_value *cells)
{
    ep_buffer_string(&emitter->out, emitter->rows_shown ? ",\n    " : "[\n    ");
    put_object(&emitter->out, emitter->columns, emitter->column_count, cells);
}

static void json_table_end(gcd_emitter *emitter)
{
    ep_buffer_string(&emitter->out, emitter->rows_shown ? "\n  ]" : "[]");
}

static void json_finish(gcd_emitter *emitter)
{
    const json_state *state = emitter->state;
    ep_buffer_string(&emitter->out, state->opened ? "\n}\n" : "{}\n");
}

const gcd_emit_format gcd_json_format = {
    .state_size = sizeof(json_state),
    .fact = json_fact,
    .table_begin = put_key,
    .row = json_row,
    .table_end = json_table_end,
    .finish = json_finish,
};

/* MessagePack, in the shape of the JSON. Counts come before their items, so the items wait in memory. */

typedef struct msgpack_state {
    ep_buffer members, rows;
    size_t member_count;
} msgpack_state;

static void pack_value(msgpack_packer *packer, gcd_value value);

static void pack_row(msgpack_packer *packer, const gcd_column *columns, size_t count, const gcd_value *cells)
{
    size_t keyed = 0;
    for (size_t i = 0; i < count; i++)
        keyed += columns[i].key != NULL;
    msgpack_pack_map(packer, keyed);
    for (size_t i = 0; i < count; i++) {
        if (columns[i].key) {
            gcd_pack_text(packer, columns[i].key);
            pack_value(packer, cells[i]);
        }
    }
}

static void pack_list(msgpack_packer *packer, const gcd_list *list)
{
    msgpack_pack_array(packer, list->row_count);
    for (size_t row = 0; row < list->row_count; row++) {
        if (gcd_list_is_plain(list))
            pack_value(packer, list->cells[row]);
        else
            pack_row(packer, list->columns, list->column_count, list->cells + row * list->column_count);
    }
}

static void pack_as_text(msgpack_packer *packer, gcd_value address)
{
    char text[32] = {0};
    ep_buffer plain = ep_buffer_over(text, sizeof text);
    gcd_value_plain(&plain, address);
    gcd_pack_text(packer, text);
}

static void pack_value(msgpack_packer *packer, gcd_value value)
{
    switch (gcd_value_is_null(value) ? GCD_VALUE_NULL : value.kind) {
    case GCD_VALUE_NULL:
        msgpack_pack_nil(packer);
        break;
    case GCD_VALUE_BOOL:
        (value.number ? msgpack_pack_true : msgpack_pack_false)(packer);
        break;
    case GCD_VALUE_NUMBER:
    case GCD_VALUE_COUNT:
    case GCD_VALUE_BYTES:
        msgpack_pack_uint64(packer, value.number);
        break;
    case GCD_VALUE_COUNT_CHANGE:
    case GCD_VALUE_BYTES_CHANGE:
        msgpack_pack_int64(packer, value.change);
        break;
    case GCD_VALUE_ADDRESS:
        pack_as_text(packer, value);
        break;
    case GCD_VALUE_REAL:
    case GCD_VALUE_SHARE:
    case GCD_VALUE_SECONDS:
        msgpack_pack_double(packer, value.real);
        break;
    case GCD_VALUE_TEXT:
    case GCD_VALUE_TYPE_NAME:
        gcd_pack_text(packer, value.text);
        break;
    case GCD_VALUE_MAP:
        pack_row(packer, value.list->columns, value.list->column_count, value.list->cells);
        break;
    case GCD_VALUE_LIST:
        pack_list(packer, value.list);
        break;
    }
}

static void move_bytes(ep_buffer *to, ep_buffer *from)
{
    ep_buffer_put(to, from->bytes, from->size);
    to->failed |= from->failed;
    ep_buffer_free(from);
}

static void add_key(gcd_emitter *emitter, const char *key)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->members);
    gcd_pack_text(&packer, key);
    state->member_count++;
}

static void msgpack_fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->members);
    add_key(emitter, key);
    pack_value(&packer, value);
}

static void msgpack_row(gcd_emitter *emitter, const gcd_value *cells)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->rows);
    pack_row(&packer, emitter->columns, emitter->column_count, cells);
}

static void msgpack_table_end(gcd_emitter *emitter)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->members);
    msgpack_pack_array(&packer, emitter->rows_shown);
    move_bytes(&state->members, &state->rows);
}

static void msgpack_finish(gcd_emitter *emitter)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&emitter->out);
    msgpack_pack_map(&packer, state->member_count);
    move_bytes(&emitter->out, &state->members);
}

const gcd_emit_format gcd_msgpack_format = {
    .state_size = sizeof(msgpack_state),
    .fact = msgpack_fact,
    .table_begin = add_key,
    .row = msgpack_row,
    .table_end = msgpack_table_end,
    .finish = msgpack_finish,
};
