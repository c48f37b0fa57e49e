#include "gcdump/report/query/query.h"

#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/report/query/table.h"

enum {
    STEPS_BETWEEN_CHECKS = 10000
};

struct gcd_query {
    gcd_sql_view view;
    sqlite3 *database;
    sqlite3_stmt *statement;
    const volatile sig_atomic_t *cancelled;
    int status; /* Of the last step. */
    size_t column_count;
    gcd_column *columns; /* They own their keys. */
    gcd_value *cells;
    ep_buffer *texts; /* For each column. */
};

static int is_cancelled(void *context)
{
    const gcd_query *query = context;
    return *query->cancelled != 0;
}

/* SQLite counts ATTACH and most pragmas as reading, though they make files or change settings. */
static int authorize(void *context, int action, const char *name, const char *argument, const char *schema,
                     const char *trigger)
{
    (void)context, (void)argument, (void)schema, (void)trigger;
    if (action == SQLITE_PRAGMA)
        return sqlite3_strlike("table%info", name, 0) == 0 || sqlite3_stricmp("table_list", name) == 0
                   ? SQLITE_OK
                   : SQLITE_DENY;
    bool is_denied = action == SQLITE_ATTACH || action == SQLITE_DETACH || action == SQLITE_TRANSACTION ||
                     action == SQLITE_SAVEPOINT;
    return is_denied ? SQLITE_DENY : SQLITE_OK;
}

static bool fail_read_only(ep_error *error)
{
    return ep_fail(error, EP_E_ARGUMENT, "a query can only read the heap; use SELECT");
}

static void advise_on_tables(ep_error *error)
{
    ep_buffer text = {0};
    for (const gcd_sql_table *table = gcd_sql_tables; table->name; table++)
        for (const gcd_sql_column *column = table->columns; column->name; column++) {
            if (column == table->columns)
                ep_buffer_printf(&text, "%s%s(", table == gcd_sql_tables ? "" : ", ", table->name);
            ep_buffer_printf(&text, "%s%s", column->name, column[1].name ? ", " : ")");
        }
    char *tables = ep_buffer_take_string(&text);
    if (tables)
        ep_error_advise(error, "the tables are %s", tables);
    free(tables);
}

static bool fail_with_status(const gcd_query *query, int status, ep_error *error)
{
    const char *message = sqlite3_errmsg(query->database);
    if (status == SQLITE_NOMEM)
        return ep_fail_memory(error, "the query");
    if (status == SQLITE_INTERRUPT)
        return ep_fail(error, EP_E_CANCELLED, "the query was interrupted");
    if (status == SQLITE_AUTH || status == SQLITE_READONLY || strstr(message, "may not be modified"))
        return fail_read_only(error);
    ep_error_set(error, EP_E_ARGUMENT, "in the query: %s", message);
    if (ep_starts_with(message, "no such table") || ep_starts_with(message, "no such column") ||
        strstr(message, "syntax error"))
        advise_on_tables(error);
    return false;
}

static int open_database(gcd_query *query)
{
    int status =
        sqlite3_open_v2(":memory:", &query->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    if (status == SQLITE_OK)
        status = gcd_sql_attach(query->database, &query->view);
    if (status == SQLITE_OK)
        status = sqlite3_exec(query->database, "PRAGMA temp_store = MEMORY; PRAGMA query_only = ON", NULL,
                              NULL, NULL);
    if (status != SQLITE_OK)
        return status;
    sqlite3_limit(query->database, SQLITE_LIMIT_ATTACHED, 0);
    sqlite3_db_config(query->database, SQLITE_DBCONFIG_ENABLE_FTS3_TOKENIZER, 0, NULL);
    sqlite3_db_config(query->database, SQLITE_DBCONFIG_ENABLE_LOAD_EXTENSION, 0, NULL);
    if (query->cancelled)
        sqlite3_progress_handler(query->database, STEPS_BETWEEN_CHECKS, is_cancelled, query);
    return sqlite3_set_authorizer(query->database, authorize, NULL);
}

static bool prepare(gcd_query *query, const char *sql, ep_error *error)
{
    /* Comments and semicolons compile to no statement. */
    while (*sql) {
        sqlite3_stmt *next = NULL;
        int status = sqlite3_prepare_v2(query->database, sql, -1, &next, &sql);
        if (query->statement && (next || status != SQLITE_OK)) {
            sqlite3_finalize(next);
            return ep_fail(error, EP_E_ARGUMENT,
                           "give one statement; WITH can name the steps of a longer query");
        }
        if (status != SQLITE_OK)
            return fail_with_status(query, status, error);
        query->statement = next ? next : query->statement;
    }
    if (!query->statement)
        return ep_fail(error, EP_E_ARGUMENT, "the query is empty");
    query->column_count = (size_t)sqlite3_column_count(query->statement);
    return (sqlite3_stmt_readonly(query->statement) && query->column_count > 0) || fail_read_only(error);
}

static bool is_key_taken(const gcd_query *query, size_t count, const char *key)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(query->columns[i].key, key) == 0)
            return true;
    return false;
}

/* A row is a map, so a repeated name gets a number: id, id:2. */
static bool name_columns(gcd_query *query)
{
    query->columns = calloc(query->column_count, sizeof *query->columns);
    query->cells = calloc(query->column_count, sizeof *query->cells);
    query->texts = calloc(query->column_count, sizeof *query->texts);
    if (!query->columns || !query->cells || !query->texts)
        return false;
    for (size_t i = 0; i < query->column_count; i++) {
        const char *name = sqlite3_column_name(query->statement, (int)i);
        char *key = name ? ep_text_copy(ep_text_of(name)) : NULL;
        for (unsigned number = 2; key && is_key_taken(query, i, key); number++) {
            free(key);
            if (asprintf(&key, "%s:%u", name, number) < 0)
                key = NULL;
        }
        if (!key)
            return false;
        query->columns[i] = (gcd_column){.key = key, .title = key};
    }
    return true;
}

gcd_query *gcd_query_open(gcd_heap *heap, const char *sql, const volatile sig_atomic_t *cancelled,
                          ep_error *error)
{
    gcd_query *query = calloc(1, sizeof *query);
    if (!query) {
        (void)ep_fail_memory(error, "the query");
        return NULL;
    }
    query->view = gcd_view_of(heap);
    query->view.contents = gcd_heap_contents(heap);
    query->cancelled = cancelled;
    int status = open_database(query);
    if ((status == SQLITE_OK || fail_with_status(query, status, error)) && prepare(query, sql, error) &&
        (name_columns(query) || ep_fail_memory(error, "the query")))
        return query;
    gcd_query_close(query);
    return NULL;
}

static bool step(gcd_query *query, ep_error *error)
{
    query->status = sqlite3_step(query->statement);
    return query->status == SQLITE_ROW || query->status == SQLITE_DONE ||
           fail_with_status(query, query->status, error);
}

bool gcd_query_start(gcd_query *query, ep_error *error)
{
    return step(query, error);
}

/* Text may hold a NUL or not be UTF-8. A blob is written in hexadecimal. */
static gcd_value read_text(gcd_query *query, int column, bool is_blob)
{
    ep_buffer *text = &query->texts[column];
    const uint8_t *bytes = sqlite3_column_blob(query->statement, column);
    size_t size = (size_t)sqlite3_column_bytes(query->statement, column);
    text->size = 0;
    for (size_t i = 0; is_blob && i < size; i++)
        ep_buffer_printf(text, "%02x", bytes[i]);
    if (!is_blob)
        ep_buffer_utf8(text, (ep_text){.bytes = bytes, .size = size});
    ep_buffer_u8(text, 0);
    const char *name = query->columns[column].key, *value = text->failed ? NULL : (const char *)text->bytes;
    return strcmp(name, "type") == 0 ? GCD_TYPE_NAME(value) : GCD_TEXT(value);
}

static gcd_value read_cell(gcd_query *query, int column)
{
    int kind = sqlite3_column_type(query->statement, column);
    if (kind == SQLITE_NULL)
        return GCD_NULL;
    if (kind == SQLITE_FLOAT)
        return GCD_REAL(sqlite3_column_double(query->statement, column));
    if (kind != SQLITE_INTEGER)
        return read_text(query, column, kind == SQLITE_BLOB);
    int64_t number = sqlite3_column_int64(query->statement, column);
    return number < 0 ? GCD_COUNT_CHANGE(number) : GCD_NUMBER((uint64_t)number);
}

bool gcd_query_emit(gcd_query *query, gcd_emitter *emitter, ep_error *error)
{
    gcd_emit_table(emitter, "rows", query->columns, query->column_count);
    while (query->status == SQLITE_ROW) {
        for (size_t i = 0; i < query->column_count; i++) {
            query->cells[i] = read_cell(query, (int)i);
            if (query->texts[i].failed)
                return ep_fail_memory(error, "the result");
        }
        gcd_emit_row(emitter, query->cells);
        if (!step(query, error))
            return false;
    }
    return true;
}

size_t gcd_query_column_count(const gcd_query *query)
{
    return query->column_count;
}

void gcd_query_close(gcd_query *query)
{
    if (!query)
        return;
    for (size_t i = 0; query->columns && query->texts && i < query->column_count; i++) {
        free((char *)query->columns[i].key);
        ep_buffer_free(&query->texts[i]);
    }
    free(query->columns);
    free(query->cells);
    free(query->texts);
    sqlite3_finalize(query->statement);
    sqlite3_close(query->database);
    gcd_view_free(&query->view);
    free(query);
}
