/* CSV holds one table: the first, or else the facts. */
#include <stdlib.h>

#include "gcdump/report/table/emit_format.h"
#include "gcdump/report/table/escape.h"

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

static void fact(gcd_emitter *emitter, const char *key, gcd_value value)
{
    csv_state *state = emitter->state;
    ep_buffer_printf(&state->facts, "%s,", key);
    put_field(&state->facts, value);
    ep_buffer_u8(&state->facts, '\n');
}

/* NULL cells give the heading. */
static void row(gcd_emitter *emitter, const gcd_value *cells)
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

static void table_begin(gcd_emitter *emitter, const char *key)
{
    (void)key;
    const csv_state *state = emitter->state;
    emitter->table_hidden = state->table_written;
    if (!emitter->table_hidden)
        row(emitter, NULL);
}

static void table_end(gcd_emitter *emitter)
{
    csv_state *state = emitter->state;
    state->table_written = true;
}

static void finish(gcd_emitter *emitter)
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
    .fact = fact,
    .table_begin = table_begin,
    .row = row,
    .table_end = table_end,
    .finish = finish,
};
