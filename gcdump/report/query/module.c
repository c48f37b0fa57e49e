/* One SQLite virtual table module, which serves any table that table.h can describe. */
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/report/query/table.h"

typedef struct virtual_table {
    sqlite3_vtab base;
    const gcd_sql_table *table;
    gcd_sql_view *view;
} virtual_table;

typedef struct cursor {
    sqlite3_vtab_cursor base;
    const gcd_sql_table *table;
    gcd_sql_view *view;
    gcd_row_set rows;
    uint32_t row;
    unsigned prepared; /* The needs that are known to be met. */
    bool descending, at_end;
} cursor;

/* A plan's number holds 1 more than the column that is looked up, or 0 for a plain scan; then whether the
 * order is descending; and then the operation. */
enum {
    PLAN_COLUMN_MASK = 0x3F,
    PLAN_DESCENDING = 0x40,
    PLAN_OPERATION = 0x80,
};

void gcd_sql_put_columns(ep_buffer *out, const gcd_sql_table *table, bool with_key)
{
    for (const gcd_sql_column *column = table->columns; column->name; column++) {
        bool is_first = column == table->columns;
        bool is_key = with_key && is_first && gcd_sql_has_key(table);
        ep_buffer_printf(out, "%s%s %s%s", is_first ? "(" : ", ", column->name, column->type,
                         is_key ? " PRIMARY KEY" : "");
    }
    ep_buffer_u8(out, ')');
}

/* The third argument is the name of the table. */
static int connect(sqlite3 *database, void *view, int count, const char *const *arguments,
                   sqlite3_vtab **made, char **message)
{
    (void)count;
    (void)message;
    const gcd_sql_table *table = gcd_sql_tables;
    while (table->name && strcmp(table->name, arguments[2]) != 0)
        table++;
    if (!table->name)
        return SQLITE_ERROR;
    ep_buffer text = {0};
    ep_buffer_string(&text, "CREATE TABLE x");
    gcd_sql_put_columns(&text, table, false);
    char *declaration = ep_buffer_take_string(&text);
    virtual_table *result = malloc(sizeof *result);
    int status = declaration && result ? sqlite3_declare_vtab(database, declaration) : SQLITE_NOMEM;
    free(declaration);
    if (status != SQLITE_OK) {
        free(result);
        return status;
    }
    *result = (virtual_table){.table = table, .view = view};
    *made = &result->base;
    return SQLITE_OK;
}

/* Were this the same function as connect, SQLite would offer the module itself as a table. */
static int create(sqlite3 *database, void *view, int count, const char *const *arguments, sqlite3_vtab **made,
                  char **message)
{
    return connect(database, view, count, arguments, made, message);
}

static int disconnect(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* How many rows a look-up by this constraint should give; 0 if there is no such look-up. */
static double rows_found(const gcd_sql_table *table, sqlite3_index_info *info, int index, double all_rows)
{
    const struct sqlite3_index_constraint *constraint = &info->aConstraint[index];
    const gcd_sql_column *column = constraint->iColumn >= 0 ? &table->columns[constraint->iColumn] : NULL;
    if (!constraint->usable || !column || !column->find)
        return 0;
    if (constraint->op == SQLITE_INDEX_CONSTRAINT_LIKE || constraint->op == SQLITE_INDEX_CONSTRAINT_GLOB)
        return column->flags & GCD_SQL_PATTERNS ? 5 + all_rows / 20 : 0;
    if (constraint->op != SQLITE_INDEX_CONSTRAINT_EQ ||
        sqlite3_stricmp(sqlite3_vtab_collation(info, index), "BINARY") != 0)
        return 0;
    return column->flags & GCD_SQL_UNIQUE ? 1 : column->flags & GCD_SQL_FEW_VALUES ? 4 + all_rows / 100 : 3;
}

static int choose_plan(sqlite3_vtab *base, sqlite3_index_info *info)
{
    const virtual_table *virtual = (virtual_table *)base;
    const gcd_sql_table *table = virtual->table;
    const gcd_graph *graph = virtual->view->graph;
    const double all_rows = 10.0 + (table->is_small ? graph->type_count : graph->node_count);
    double rows = all_rows;
    int chosen = -1, column = -1;
    for (int i = 0; i < info->nConstraint; i++) {
        double found = rows_found(table, info, i, all_rows);
        if (found > 0 && found < rows) {
            rows = found;
            chosen = i;
        }
    }
    if (chosen >= 0) {
        column = info->aConstraint[chosen].iColumn;
        info->aConstraintUsage[chosen].argvIndex = 1;
        info->idxNum = info->aConstraint[chosen].op * PLAN_OPERATION + column + 1;
    }
    /* GROUP BY asks for an order too, and takes its direction from ORDER BY. */
    int ordered = info->nOrderBy == 1 ? info->aOrderBy->iColumn : -1;
    if (ordered >= 0 && (table->columns[ordered].flags & GCD_SQL_ORDERED) &&
        (chosen < 0 || column == ordered)) {
        info->orderByConsumed = 1;
        info->idxNum |= (ordered + 1) | (info->aOrderBy->desc ? PLAN_DESCENDING : 0);
    }
    info->estimatedCost = rows;
    info->estimatedRows = (sqlite3_int64)rows;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *base, sqlite3_vtab_cursor **made)
{
    const virtual_table *virtual = (virtual_table *)base;
    cursor *opened = malloc(sizeof *opened);
    if (!opened)
        return SQLITE_NOMEM;
    *opened = (cursor){.table = virtual->table, .view = virtual->view};
    *made = &opened->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    free(((cursor *)base)->rows.keys);
    free(base);
    return SQLITE_OK;
}

static bool take_row(gcd_row_set *rows, bool descending, uint32_t *row)
{
    while (rows->at >= rows->end) {
        if (rows->next_key == rows->key_count)
            return false;
        uint32_t key = rows->keys[descending ? --rows->key_count : rows->next_key++];
        rows->items = rows->map->items;
        rows->at = rows->map->first[key];
        rows->end = rows->map->first[key + 1];
    }
    uint32_t at = descending ? --rows->end : rows->at;
    *row = rows->items ? rows->items[at] : at;
    if (!descending)
        rows->at = rows->jumps ? rows->jumps[at] : at + 1;
    return true;
}

static int advance(sqlite3_vtab_cursor *base)
{
    cursor *scan = (cursor *)base;
    do
        scan->at_end = !take_row(&scan->rows, scan->descending, &scan->row);
    while (!scan->at_end && !scan->table->has_row(scan->view, scan->row));
    return SQLITE_OK;
}

static bool prepare(cursor *scan, unsigned needs)
{
    if ((needs & ~scan->prepared) && !gcd_view_prepare(scan->view, needs))
        return false;
    scan->prepared |= needs;
    return true;
}

static int start_scan(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count,
                      sqlite3_value **keys)
{
    (void)plan_text;
    cursor *scan = (cursor *)base;
    free(scan->rows.keys);
    scan->rows = (gcd_row_set){0};
    scan->descending = plan & PLAN_DESCENDING;
    if (plan == 0) {
        if (!prepare(scan, scan->table->scan_needs))
            return SQLITE_NOMEM;
        scan->rows = scan->table->scan(scan->view);
        return advance(base);
    }
    const gcd_sql_column *column = &scan->table->columns[(plan & PLAN_COLUMN_MASK) - 1];
    gcd_row_search search = {plan / PLAN_OPERATION, count > 0 ? keys[0] : NULL, &scan->rows};
    return prepare(scan, column->find_needs) && column->find(scan->view, &search) ? advance(base)
                                                                                  : SQLITE_NOMEM;
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return ((cursor *)base)->at_end;
}

static int read_column(sqlite3_vtab_cursor *base, sqlite3_context *result, int index)
{
    cursor *scan = (cursor *)base;
    const gcd_sql_column *column = &scan->table->columns[index];
    if (!prepare(scan, column->read_needs))
        return SQLITE_NOMEM;
    gcd_sql_cell cell = column->read(scan->view, scan->row);
    const ep_buffer *made = &scan->view->text;
    if (cell.text)
        sqlite3_result_text(result, cell.text, (int)cell.number,
                            cell.text == (const char *)made->bytes ? SQLITE_TRANSIENT : SQLITE_STATIC);
    else if (cell.number >= 0)
        sqlite3_result_int64(result, cell.number);
    return made->failed ? SQLITE_NOMEM : SQLITE_OK;
}

static int read_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    *id = ((cursor *)base)->row;
    return SQLITE_OK;
}

int gcd_sql_attach(sqlite3 *database, gcd_sql_view *view)
{
    static const sqlite3_module module = {
        .xCreate = create,
        .xConnect = connect,
        .xBestIndex = choose_plan,
        .xDisconnect = disconnect,
        .xDestroy = disconnect,
        .xOpen = open_cursor,
        .xClose = close_cursor,
        .xFilter = start_scan,
        .xNext = advance,
        .xEof = is_at_end,
        .xColumn = read_column,
        .xRowid = read_row_id,
    };
    int status = sqlite3_create_module(database, "heap", &module, view);
    for (const gcd_sql_table *table = gcd_sql_tables; status == SQLITE_OK && table->name; table++) {
        char statement[128];
        (void)snprintf(statement, sizeof statement, "CREATE VIRTUAL TABLE %s USING heap", table->name);
        status = sqlite3_exec(database, statement, NULL, NULL, NULL);
    }
    return status;
}
