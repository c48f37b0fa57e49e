/* What only some dumps have, by name. Whatever is here is written to a .gcdump and read back, so a new
 * column needs no change between its source and its reader. Each "add" gives the one of that name, made if
 * it is new, or NULL when out of memory; each look-up gives NULL if there is none. The columns own what
 * these return, and it stays in place. */
#ifndef GCD_HEAP_COLUMNS_H
#define GCD_HEAP_COLUMNS_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"

/* Bytes: 1 plus an index into gcd_gc_facts.generations, or 0 if it is not known. */
#define GCD_COLUMN_GENERATION "generation"
/* Texts: an object's contents, which only the user's request may put here; and a delegate's method. */
#define GCD_COLUMN_VALUE "value"
#define GCD_COLUMN_METHOD "method"

typedef struct gcd_text_entry {
    uint32_t node, offset;
} gcd_text_entry;

/* A text for some of the nodes. All zero is empty. */
typedef struct gcd_text_column {
    gcd_text_entry *entries; /* By node, once sorted. */
    size_t count, capacity;
    ep_buffer texts; /* Each stands once, is valid UTF-8, and ends in a NUL. */
    ep_id_map offsets_by_hash;
} gcd_text_column;

typedef enum gcd_column_kind {
    GCD_BYTE_COLUMN,
    GCD_TEXT_COLUMN,
    GCD_ATTACHMENT,
} gcd_column_kind;

typedef struct gcd_heap_column {
    struct gcd_heap_column *next;
    char name[32];
    gcd_column_kind kind;
    ep_buffer bytes;
    ep_buffer runs; /* In place of a byte column's bytes: pairs of a length and a value. */
    gcd_text_column texts;
} gcd_heap_column;

/* All zero has none. */
typedef struct gcd_columns {
    gcd_heap_column *first;
} gcd_columns;

/* A byte for each node, at first zero. */
uint8_t *gcd_add_byte_column(gcd_columns *columns, const char *name, uint32_t node_count);
/* For a column that is only to be written: the next so many nodes have this value. False when out of memory.
 */
bool gcd_add_run(gcd_columns *columns, const char *name, uint32_t length, uint8_t value);
const uint8_t *gcd_find_byte_column(const gcd_columns *columns, const char *name);

gcd_text_column *gcd_add_text_column(gcd_columns *columns, const char *name);
const gcd_text_column *gcd_find_text_column(const gcd_columns *columns, const char *name);
/* Copies the text. Nodes may come in any order; sort the column after the last. False when out of memory. */
bool gcd_text_column_set(gcd_text_column *column, uint32_t node, const char *text);
/* Leaves one text for each node. */
void gcd_text_column_sort(gcd_text_column *column);
/* NULL if the node has none, or the column is NULL. */
const char *gcd_text_at(const gcd_text_column *column, uint32_t node);
void gcd_text_column_free(gcd_text_column *column);

/* Bytes about the whole dump, which their owner packs and must read as untrusted. */
ep_buffer *gcd_add_attachment(gcd_columns *columns, const char *name);
const ep_buffer *gcd_find_attachment(const gcd_columns *columns, const char *name);

void gcd_columns_free(gcd_columns *columns);

#endif
