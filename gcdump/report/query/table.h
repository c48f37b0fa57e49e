/* How a table of the heap is described to SQLite. A row is a number, such as a node or an edge, from which
 * each column is read on demand. */
#ifndef GCD_QUERY_TABLE_H
#define GCD_QUERY_TABLE_H

#include <sqlite3.h>

#include "gcdump/report/query/view.h"

/* The rows that a scan visits: at up to end, or items[at] up to items[end]; then, from `map`, the items of
 * each remaining key. All zero is empty. */
typedef struct gcd_row_set {
    const uint32_t *items;
    uint32_t at, end;
    const uint32_t *jumps; /* If set, the position after `at` is jumps[at]. */
    const gcd_multimap *map;
    uint32_t *keys; /* Owned by the set. */
    uint32_t key_count, next_key;
} gcd_row_set;

/* What a look-up is given. The rows that it finds may be too many, since SQLite checks each again. */
typedef struct gcd_row_search {
    int operation; /* SQLITE_INDEX_CONSTRAINT_EQ, _LIKE or _GLOB; or 0 for all rows, in the column's order. */
    sqlite3_value *key;
    gcd_row_set *rows;
} gcd_row_search;

enum {
    GCD_SQL_UNIQUE = 1,
    GCD_SQL_PATTERNS = 2, /* Its look-up takes LIKE and GLOB too. */
    GCD_SQL_ORDERED = 4,  /* Its look-up can give all rows in order. */
    GCD_SQL_FEW_VALUES = 8,
};

/* A text lasts as long as the view, unless it lies in view->text: then until the next read. */
typedef struct gcd_sql_cell {
    const char *text;
    int64_t number; /* The text's size; or without a text a number, or -1 for NULL. */
} gcd_sql_cell;

typedef struct gcd_sql_column {
    const char *name, *type;
    unsigned read_needs; /* The parts of the view that each function uses. */
    gcd_sql_cell (*read)(gcd_sql_view *view, uint32_t row); /* Out of memory, it fails view->text. */
    unsigned flags, find_needs;
    bool (*find)(gcd_sql_view *view, const gcd_row_search *search); /* Optional. False: out of memory. */
} gcd_sql_column;

typedef struct gcd_sql_table {
    const char *name;
    const gcd_sql_column *columns; /* Up to the first with no name. */
    unsigned scan_needs;
    gcd_row_set (*scan)(const gcd_sql_view *view);
    bool (*has_row)(gcd_sql_view *view, uint32_t row); /* Scans and look-ups skip the others. */
    bool is_small;
} gcd_sql_table;

/* Up to the first with no name. */
extern const gcd_sql_table gcd_sql_tables[];

/* Whether the first column is the row's own number, and so the key of an exported table. */
static inline bool gcd_sql_has_key(const gcd_sql_table *table)
{
    return table->columns->flags & GCD_SQL_UNIQUE;
}

/* Appends "(id INTEGER, ...)". */
void gcd_sql_put_columns(ep_buffer *out, const gcd_sql_table *table, bool with_key);
/* Creates the tables. The view must outlast the connection. Returns SQLite's status. */
int gcd_sql_attach(sqlite3 *database, gcd_sql_view *view);

#endif
