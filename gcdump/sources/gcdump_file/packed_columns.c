#include "gcdump/sources/gcdump_file/packed_columns.h"

#include "gcdump/heap/limits.h"
#include "gcdump/sources/gcdump_file/extension.h"

static void pack_runs(ep_buffer *out, const ep_buffer *bytes)
{
    for (size_t start = 0, end; start < bytes->size; start = end) {
        for (end = start + 1; end < bytes->size && bytes->bytes[end] == bytes->bytes[start];)
            end++;
        gcd_put_pair(out, end - start, bytes->bytes[start]);
    }
}

static void pack_texts(ep_buffer *out, const gcd_text_column *column)
{
    ep_buffer_varint(out, column->texts.size);
    ep_buffer_put(out, column->texts.bytes, column->texts.size);
    gcd_node next = 0;
    for (size_t i = 0; i < column->count; i++) {
        gcd_put_pair(out, column->entries[i].node - next, column->entries[i].offset);
        next = column->entries[i].node + 1;
    }
}

void gcd_pack_columns(ep_buffer *out, const gcd_columns *columns)
{
    ep_buffer body = {0};
    for (const gcd_heap_column *column = columns ? columns->first : NULL; column; column = column->next) {
        body.size = 0;
        if (column->runs.size)
            ep_buffer_put(&body, column->runs.bytes, column->runs.size);
        else if (column->kind == GCD_BYTE_COLUMN)
            pack_runs(&body, &column->bytes);
        else if (column->kind == GCD_TEXT_COLUMN)
            pack_texts(&body, &column->texts);
        else
            ep_buffer_put(&body, column->bytes.bytes, column->bytes.size);
        gcd_put_text(out, column->name);
        gcd_put_pair(out, column->kind, body.size);
        ep_buffer_put(out, body.bytes, body.size);
        out->failed |= body.failed || column->bytes.failed;
    }
    ep_buffer_free(&body);
}

static bool unpack_runs(ep_cursor *in, uint8_t *bytes, uint32_t node_count)
{
    for (uint64_t done = 0; bytes && ep_cursor_left(in) > 0;) {
        uint64_t length = ep_cursor_varint(in, "length"), value = ep_cursor_varint(in, "value");
        if (length > node_count - done || value > UINT8_MAX) {
            ep_cursor_reject(in, "run");
        } else {
            memset(bytes + done, (int)value, length);
            done += length;
        }
    }
    return bytes != NULL;
}

static bool unpack_texts(ep_cursor *in, gcd_text_column *column, uint32_t node_count)
{
    if (!column)
        return false;
    gcd_text_column_free(column);
    ep_cursor texts = ep_cursor_part(in, ep_cursor_varint(in, "size"), "texts");
    while (ep_cursor_left(&texts) > 0)
        gcd_get_text(&texts);
    if (!ep_cursor_ok(&texts))
        ep_cursor_reject(in, "texts");
    ep_buffer_put(&column->texts, texts.bytes, texts.size);
    for (uint64_t next = 0; ep_cursor_left(in) > 0 && !column->texts.failed;) {
        uint64_t skipped = ep_cursor_varint(in, "node"), offset = ep_cursor_varint(in, "offset");
        if (skipped >= node_count - next || offset >= texts.size || (offset && texts.bytes[offset - 1])) {
            ep_cursor_reject(in, "entry");
            break;
        }
        if (!ep_array_reserve(&column->entries, &column->capacity, column->count + 1,
                              sizeof *column->entries))
            return false;
        next += skipped;
        column->entries[column->count++] = (gcd_text_entry){(gcd_node)next++, (uint32_t)offset};
    }
    return !column->texts.failed;
}

static bool unpack_attachment(const ep_cursor *in, ep_buffer *attachment)
{
    if (attachment)
        ep_buffer_put(attachment, in->bytes, in->size);
    return attachment && !attachment->failed;
}

/* A kind that a later release adds is passed over. */
bool gcd_unpack_columns(ep_cursor *in, bool with_byte_columns, gcd_graph *graph)
{
    gcd_columns *columns = &graph->columns;
    bool ok = true;
    for (unsigned count = 0; ok && ep_cursor_left(in) > 0; count++) {
        const char *name = gcd_get_text(in);
        uint64_t kind = ep_cursor_varint(in, "kind");
        ep_cursor body = ep_cursor_part(in, ep_cursor_varint(in, "size"), "column");
        if (count == GCD_MAX_COLUMNS || !ep_cursor_ok(in))
            ep_cursor_reject(&body, "column");
        else if (kind == GCD_BYTE_COLUMN && with_byte_columns)
            ok = unpack_runs(&body, gcd_add_byte_column(columns, name, graph->node_count), graph->node_count);
        else if (kind == GCD_TEXT_COLUMN)
            ok = unpack_texts(&body, gcd_add_text_column(columns, name), graph->node_count);
        else if (kind == GCD_ATTACHMENT)
            ok = unpack_attachment(&body, gcd_add_attachment(columns, name));
        if (!ep_cursor_ok(&body))
            ep_cursor_reject(in, "column");
    }
    return ok;
}
