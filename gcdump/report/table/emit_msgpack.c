/* MessagePack, in the shape of the JSON. Counts come before their items, so the items wait in memory. */
#include "gcdump/base/packer.h"
#include "gcdump/report/table/emit_format.h"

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

static void fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->members);
    add_key(emitter, key);
    pack_value(&packer, value);
}

static void row(gcd_emitter *emitter, const gcd_value *cells)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->rows);
    pack_row(&packer, emitter->columns, emitter->column_count, cells);
}

static void table_end(gcd_emitter *emitter)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&state->members);
    msgpack_pack_array(&packer, emitter->rows_shown);
    move_bytes(&state->members, &state->rows);
}

static void finish(gcd_emitter *emitter)
{
    msgpack_state *state = emitter->state;
    msgpack_packer packer = gcd_packer_into(&emitter->out);
    msgpack_pack_map(&packer, state->member_count);
    move_bytes(&emitter->out, &state->members);
}

const gcd_emit_format gcd_msgpack_format = {
    .state_size = sizeof(msgpack_state),
    .fact = fact,
    .table_begin = add_key,
    .row = row,
    .table_end = table_end,
    .finish = finish,
};
