/* The tables of a query as a database, with an index for each of their look-ups. SQLite can only write to a
 * file that it opens by name, so the database is made in a temporary file and then copied. */
#include <stdlib.h>
#include <unistd.h>

#include "gcdump/base/files.h"
#include "gcdump/report/export/formats.h"
#include "gcdump/report/query/table.h"

enum {
    LIKELY_BYTES_PER_NODE = 300,
    COPY_SIZE = 1 << 20,
};

static void put_table(ep_buffer *script, const gcd_sql_table *table)
{
    const char *name = table->name;
    ep_buffer_printf(script, "CREATE TABLE main.%s", name);
    gcd_sql_put_columns(script, table, true);
    ep_buffer_printf(script, "; INSERT INTO main.%s SELECT * FROM temp.%s;", name, name);
    for (const gcd_sql_column *column = table->columns; column->name; column++)
        if (column->find && !(column->flags & GCD_SQL_UNIQUE))
            ep_buffer_printf(script, "CREATE INDEX main.%s_by_%s ON %s(%s);", name, column->name, name,
                             column->name);
}

static int fill(sqlite3 *database, gcd_sql_view *view)
{
    ep_buffer text = {0};
    ep_buffer_string(&text, "BEGIN;");
    for (const gcd_sql_table *table = gcd_sql_tables; table->name; table++)
        put_table(&text, table);
    ep_buffer_string(&text, "COMMIT");
    char *script = ep_buffer_take_string(&text);
    int status = script ? sqlite3_exec(database, "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF", NULL,
                                       NULL, NULL)
                        : SQLITE_NOMEM;
    if (status == SQLITE_OK)
        status = gcd_sql_attach(database, "temp", view);
    if (status == SQLITE_OK)
        status = sqlite3_exec(database, script, NULL, NULL, NULL);
    free(script);
    return status;
}

/* Removes the file's name as soon as it is open. */
static bool write_database(gcd_heap *heap, const char *path, ep_error *error)
{
    sqlite3 *database = NULL;
    gcd_sql_view view = gcd_view_of(heap);
    int status = sqlite3_open_v2(path, &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL);
    unlink(path);
    if (status == SQLITE_OK)
        status = fill(database, &view);
    sqlite3_close(database);
    gcd_view_free(&view);
    if (status == SQLITE_NOMEM)
        return ep_fail_memory(error, "the export");
    return status == SQLITE_OK ||
           ep_fail(error, EP_E_SYSTEM, "cannot make the database in %s: %s; set TMPDIR to a folder with room",
                   gcd_folder_of(path).text, sqlite3_errstr(status));
}

static bool copy_out(gcd_export_job *job, int fd, ep_error *error)
{
    while (gcd_export_flush(job) && ep_buffer_reserve(&job->out, COPY_SIZE)) {
        ssize_t count = read(fd, job->out.bytes, COPY_SIZE);
        if (count <= 0)
            return count == 0 || ep_fail_errno(error, "cannot read the database back");
        job->out.size = (size_t)count;
    }
    return true;
}

bool gcd_export_sqlite(gcd_export_job *job, ep_error *error)
{
    gcd_temporary place =
        gcd_temporary_anywhere(NULL, (uint64_t)job->graph->node_count * LIKELY_BYTES_PER_NODE);
    if (place.fd >= 0)
        close(place.fd);
    if (place.fd < 0 || !*place.folder)
        return ep_fail(error, EP_E_SYSTEM, "there is no folder to make the database in; set TMPDIR to one");
    char *path;
    int fd = gcd_open_randomly_named(place.folder, &path);
    if (fd < 0)
        return ep_fail_errno(error, "cannot make the database in %s", place.folder);
    bool written = write_database(job->heap, path, error) && copy_out(job, fd, error);
    free(path);
    close(fd);
    return written;
}
