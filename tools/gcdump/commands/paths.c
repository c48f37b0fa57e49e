#include <stdlib.h>

#include "gcdump/analysis/paths/paths.h"
#include "gcdump/analysis/sites/sites.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/path_output.h"
#include "tools/gcdump/selection.h"

#define TABLE_PATHS 5

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Where the method stands whose local variable is the root. The evidence is read when it is first needed. */
static bool emit_root_line(gcd_emitter *emitter, const gcd_graph *graph, const char *sysroot,
                           const gcd_path *path, gcd_site_evidence **code)
{
    if (path->root != GCD_ROOT_LOCAL || !path->root_type || !path->root_type->owner)
        return true;
    if (!*code && (!(*code = gcd_site_evidence_take(graph, NULL)) || !gcd_open_program(*code, sysroot, NULL)))
        return false;
    ep_buffer line = {0};
    return !gcd_put_root_line(&line, *code, path->root_type) ||
           emit_captioned(emitter, GCD_FAINT, "  The method stands at ", &line);
}

static bool emit_paragraphs(gcd_emitter *emitter, const gcd_graph *graph, const char *sysroot,
                            const gcd_paths *paths)
{
    size_t all = paths->path_count + paths->omitted_paths;
    if (all > 0)
        gcd_emit_line(emitter, GCD_PLAIN, "%s object%s, %s, on %s path%s.",
                      gcd_count_text(paths->count - paths->released_count).text,
                      plural(paths->count - paths->released_count),
                      gcd_bytes_text(paths->bytes - paths->released_bytes).text, gcd_count_text(all).text,
                      plural(all));
    if (paths->released_count > 0)
        gcd_emit_line(emitter, GCD_STRONG, "Without the excluded retainers, %s object%s (%s) would be freed.",
                      gcd_count_text(paths->released_count).text, plural(paths->released_count),
                      gcd_bytes_text(paths->released_bytes).text);
    gcd_site_evidence *code = NULL;
    bool ok = true;
    for (const gcd_merged_path *path = paths->paths; ok && path < paths->paths + paths->path_count; path++) {
        gcd_emit_blank_line(emitter);
        gcd_emit_line(emitter, GCD_STRONG, "%s object%s, %s (%s)", gcd_count_text(path->count).text,
                      plural(path->count), gcd_bytes_text(path->bytes).text,
                      gcd_share_text(paths->bytes ? (double)path->bytes / (double)paths->bytes : 0).text);
        ok = emit_path(emitter, "  ", &path->path, 0) &&
             emit_root_line(emitter, graph, sysroot, &path->path, &code);
    }
    gcd_site_evidence_free(code);
    gcd_emit_blank_line(emitter);
    if (paths->omitted_paths > 0)
        gcd_emit_line(emitter, GCD_FAINT, "... and %s more (--all shows them)",
                      gcd_count_text(paths->omitted_paths).text);
    return ok;
}

static bool emit_rows(gcd_emitter *emitter, const gcd_heap *dump, const gcd_paths *paths)
{
    static const gcd_column columns[] = {
        {.key = "count"}, {.key = "bytes"}, {.key = "root"}, {.key = "steps"}};
    gcd_emit_fact(emitter, "count", NULL, GCD_COUNT(paths->count));
    gcd_emit_fact(emitter, "bytes", NULL, GCD_BYTES(paths->bytes));
    gcd_emit_fact(emitter, "released_count", NULL, GCD_COUNT(paths->released_count));
    gcd_emit_fact(emitter, "released_bytes", NULL, GCD_BYTES(paths->released_bytes));
    gcd_emit_fact(emitter, "complete", NULL, gcd_complete_value(&dump->facts.verdict));
    gcd_emit_table(emitter, "paths", columns, EP_COUNT_OF(columns));
    bool ok = true;
    for (const gcd_merged_path *path = paths->paths; ok && path < paths->paths + paths->path_count; path++) {
        step_list steps;
        ok = step_list_make(&steps, &path->path, gcd_emit_settings(emitter)->format);
        if (ok)
            gcd_emit_row(emitter,
                         (gcd_value[]){GCD_COUNT(path->count), GCD_BYTES(path->bytes),
                                       GCD_TEXT(gcd_root_kind_name(path->path.root)), GCD_LIST(&steps.list)});
        step_list_free(&steps);
    }
    return ok;
}

static exit_status print_paths(const arguments *arguments, const gcd_heap *dump, const gcd_paths *paths)
{
    gcd_emitter *emitter = prose_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    ep_error error;
    bool ok = result_format(arguments) == GCD_FORMAT_TABLE
                  ? emit_paragraphs(emitter, &dump->graph, option_text(arguments, "sysroot"), paths)
                  : emit_rows(emitter, dump, paths);
    ok = ok || ep_fail_memory(&error, "the result");
    return result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
}

static bool find_paths(const arguments *arguments, const gcd_graph *graph, gcd_paths *paths, ep_error *error)
{
    const char **excluded = calloc(arguments->given_count + 1, sizeof *excluded);
    if (!excluded)
        return ep_fail_memory(error, "the options");
    size_t excluded_count = 0;
    while ((excluded[excluded_count] = option_text_at(arguments, "exclude", excluded_count)))
        excluded_count++;
    selection asked;
    bool ok = find_selection(arguments, graph, &asked, error);
    gcd_paths_query query = {asked.types, asked.node, excluded, excluded_count,
                             result_row_limit(arguments, TABLE_PATHS)};
    ok = ok && gcd_paths_find(graph, &query, paths, error);
    if (ok && excluded_count > 0 && !paths->excluded_any)
        gcd_notify(&console, GCD_WARNING, "--exclude matches no type, root or field that holds anything");
    free(asked.types);
    free(excluded);
    return ok;
}

static exit_status run(const arguments *arguments)
{
    bool by_address = option_given(arguments, "object");
    if (!by_address && !option_given(arguments, "type"))
        return fail_usage(arguments, "say which objects to explain, with --type or --object");
    gcd_heap dump;
    exit_status status = check_selection(arguments);
    if (status == EXIT_DONE)
        status = load_dump(arguments, arguments->operands[0], WITH_FIELDS | (by_address ? WITH_ADDRESSES : 0),
                           &dump);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    gcd_paths paths = {0};
    status = find_paths(arguments, &dump.graph, &paths, &error) ? print_paths(arguments, &dump, &paths)
                                                                : fail_with(&error);
    gcd_paths_free(&paths);
    gcd_heap_free(&dump);
    return status;
}

static const option options[] = {
    {"type", 0, OPTION_TEXT, "TEXT", "Explain the objects of this type. Part of a name will do."},
    {"object", 0, OPTION_TEXT, "ADDRESS",
     "Show every reference on the way to the object at this hexadecimal address."},
    {"exclude", 0, OPTION_TEXT, "TEXT",
     "Ignore the references of a type, root or Type.field whose name holds this text. May be repeated."},
    {0},
};

static const example examples[] = {
    {"gcdump paths app.gcdump --type Shop.Order", "Why the orders are alive."},
    {"gcdump paths app.gcdump --type Order --exclude 'static Cache'",
     "What else holds them, or whether they would be freed."},
    {0},
};

const command paths_command = {
    .name = "paths",
    .synopsis = "DUMP --type TEXT | --object ADDRESS",
    .summary = "Show the paths from the roots that keep objects alive",
    .description =
        "Each object's shortest path is taken, from a static if one reaches it, and paths that read the "
        "same are merged. A number after a step is how many objects stand there. A linked list or tree "
        "is one step, marked as a chain. The way to a DI container's singleton is left out.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {options, top_options, format_options, dump_options},
    .examples = examples,
    .run = run,
};
