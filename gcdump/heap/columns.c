#include "gcdump/heap/columns.h"

#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/heap/facts.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/packing.h"

static gcd_heap_column *find(const gcd_columns *columns, const char *name, gcd_column_kind kind)
{
    gcd_heap_column *column = columns->first;
    while (column && (column->kind != kind || strcmp(column->name, name) != 0))
        column = column->next;
    return column;
}

static gcd_heap_column *add(gcd_columns *columns, const char *name, gcd_column_kind kind)
{
    gcd_heap_column *column = find(columns, name, kind), **last = &columns->first;
    if (column)
        return column;
    while (*last)
        last = &(*last)->next;
    column = *last = calloc(1, sizeof *column);
    if (column) {
        column->kind = kind;
        GCD_SET_TEXT(column->name, ep_text_of(name));
    }
    return column;
}

uint8_t *gcd_add_byte_column(gcd_columns *columns, const char *name, uint32_t node_count)
{
    gcd_heap_column *column = add(columns, name, GCD_BYTE_COLUMN);
    if (column && !column->bytes.bytes) {
        column->bytes.bytes = gcd_large_array(node_count, 1);
        column->bytes.size = column->bytes.capacity = column->bytes.bytes ? node_count : 0;
    }
    return column ? column->bytes.bytes : NULL;
}

bool gcd_add_run(gcd_columns *columns, const char *name, uint32_t length, uint8_t value)
{
    gcd_heap_column *column = add(columns, name, GCD_BYTE_COLUMN);
    if (column)
        gcd_put_pair(&column->runs, length, value);
    return column && !column->runs.failed;
}

const uint8_t *gcd_find_byte_column(const gcd_columns *columns, const char *name)
{
    const gcd_heap_column *column = find(columns, name, GCD_BYTE_COLUMN);
    return column ? column->bytes.bytes : NULL;
}

gcd_text_column *gcd_add_text_column(gcd_columns *columns, const char *name)
{
    gcd_heap_column *column = add(columns, name, GCD_TEXT_COLUMN);
    return column ? &column->texts : NULL;
}

const gcd_text_column *gcd_find_text_column(const gcd_columns *columns, const char *name)
{
    const gcd_heap_column *column = find(columns, name, GCD_TEXT_COLUMN);
    return column && column->texts.count ? &column->texts : NULL;
}

/* A text whose hash is taken by another is simply stored again. */
bool gcd_text_column_set(gcd_text_column *column, uint32_t node, const char *text)
{
    size_t offset = column->texts.size;
    const uint64_t *known = ep_id_map_add(&column->offsets_by_hash, XXH3_64bits(text, strlen(text)), offset);
    if (!known || offset > UINT32_MAX || column->texts.failed)
        return false;
    if (*known < offset && strcmp((const char *)column->texts.bytes + *known, text) == 0) {
        offset = *known;
    } else {
        ep_buffer_utf8(&column->texts, ep_text_of(text));
        ep_buffer_u8(&column->texts, 0);
    }
    if (column->texts.failed ||
        !ep_array_reserve(&column->entries, &column->capacity, column->count + 1, sizeof *column->entries))
        return false;
    column->entries[column->count++] = (gcd_text_entry){node, (uint32_t)offset};
    return true;
}

static int by_node(const void *left, const void *right)
{
    const gcd_text_entry *a = left, *b = right;
    return (a->node > b->node) - (a->node < b->node);
}

void gcd_text_column_sort(gcd_text_column *column)
{
    gcd_text_entry *entries = column->entries;
    size_t kept = 1;
    while (kept < column->count && entries[kept - 1].node < entries[kept].node)
        kept++;
    if (kept >= column->count)
        return;
    qsort(entries, column->count, sizeof *entries, by_node);
    kept = 1;
    for (size_t i = 1; i < column->count; i++)
        if (entries[i].node != entries[kept - 1].node)
            entries[kept++] = entries[i];
    column->count = kept;
}

const char *gcd_text_at(const gcd_text_column *column, uint32_t node)
{
    const gcd_text_entry wanted = {.node = node}, *entry = NULL;
    if (column && column->count)
        entry = bsearch(&wanted, column->entries, column->count, sizeof wanted, by_node);
    return entry ? (const char *)column->texts.bytes + entry->offset : NULL;
}

void gcd_text_column_free(gcd_text_column *column)
{
    free(column->entries);
    ep_buffer_free(&column->texts);
    ep_id_map_free(&column->offsets_by_hash);
    *column = (gcd_text_column){0};
}

ep_buffer *gcd_add_attachment(gcd_columns *columns, const char *name)
{
    gcd_heap_column *column = add(columns, name, GCD_ATTACHMENT);
    return column ? &column->bytes : NULL;
}

const ep_buffer *gcd_find_attachment(const gcd_columns *columns, const char *name)
{
    const gcd_heap_column *column = find(columns, name, GCD_ATTACHMENT);
    return column ? &column->bytes : NULL;
}

void gcd_columns_free(gcd_columns *columns)
{
    while (columns->first) {
        gcd_heap_column *column = columns->first;
        columns->first = column->next;
        ep_buffer_free(&column->bytes);
        ep_buffer_free(&column->runs);
        gcd_text_column_free(&column->texts);
        free(column);
    }
}
