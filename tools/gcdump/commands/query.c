#include "gcdump/report/query/query.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"

#define WIDEST_TABLE 24

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = 1;
}

/* A second Ctrl-C ends the program, for the long steps in which SQLite does not look. */
static void catch_interrupt(void)
{
    struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
    (void)sigaction(SIGINT, &action, NULL);
}

static exit_status print_rows(const arguments *arguments, const gcd_heap *heap, gcd_query *query)
{
    if (result_format(arguments) == GCD_FORMAT_TABLE && gcd_query_column_count(query) > WIDEST_TABLE)
        return fail_usage(arguments, "a table has room for %d columns; select fewer, or use --format csv",
                          WIDEST_TABLE);
    ep_error error;
    catch_interrupt();
    if (!gcd_query_start(query, &error))
        return fail_with(&error);
    gcd_emitter *emitter = result_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&heap->facts.verdict));
    if (gcd_query_emit(query, emitter, &error))
        return result_close(emitter, EXIT_DONE);
    gcd_emit_fact(emitter, "error", NULL, GCD_TEXT(error.message));
    result_close(emitter, EXIT_DONE);
    ep_error_advise(&error, "the rows above are only part of the result");
    return fail_with(&error);
}

/* Finds a mistake in the SQL before a large dump is loaded. */
static exit_status check_sql(const char *sql)
{
    gcd_heap empty = {0};
    ep_error error;
    gcd_query *query = gcd_query_open(&empty, sql, NULL, &error);
    gcd_query_close(query);
    return query ? EXIT_DONE : fail_with(&error);
}

static exit_status run(const arguments *arguments)
{
    const char *sql = arguments->operands[1];
    gcd_heap heap;
    exit_status status = check_sql(sql);
    if (status == EXIT_DONE)
        status =
            load_dump(arguments, arguments->operands[0], WITH_FIELDS | WITH_ADDRESSES | WITH_CONTENTS, &heap);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    gcd_query *query = gcd_query_open(&heap, sql, &interrupted, &error);
    status = query ? print_rows(arguments, &heap, query) : fail_with(&error);
    gcd_query_close(query);
    gcd_heap_free(&heap);
    return status;
}

static const example examples[] = {
    {"gcdump query app.gcdump \"SELECT type, count(*) n FROM objects GROUP BY type ORDER BY n DESC LIMIT "
     "10\"",
     "The ten most numerous types."},
    {"gcdump query app.gcdump \"SELECT address, type, size FROM objects WHERE size >= 85000\" --format csv",
     "Every large object, for a spreadsheet."},
    {0},
};

const command query_command = {
    .name = "query",
    .synopsis = "DUMP SQL",
    .summary = "Ask a dump anything, in SQL",
    .description =
        "Runs one SELECT of SQLite's over the loaded heap. It writes nothing, and Ctrl-C stops it. The "
        "tables are:\n"
        "objects(id, type, type_id, size, retained, address, generation, method, native_bytes)\n"
        "types(id, name, module, count, bytes, retained, module_version)\n"
        "refs(source, target, field)\n"
        "roots(object, kind, name, owner, field)\n"
        "dominators(id, dominator)\n"
        "object_values(id, value)\n"
        "memory(name, parent, bytes, allocated_bytes)\n"
        "dump(complete, reason)",
    .min_operands = 2,
    .max_operands = 2,
    .options = {format_options, dump_options},
    .examples = examples,
    .run = run,
};
