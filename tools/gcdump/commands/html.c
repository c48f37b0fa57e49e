#include "gcdump/report/html/report.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/leaks_options.h"
#include "tools/gcdump/viewer_output.h"

static exit_status write_report(const arguments *arguments, const gcd_html_options *options)
{
    gcd_output_file file;
    exit_status status = viewer_output_open(arguments, "html", &file);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    FILE *stream = gcd_output_stream(&file, &error);
    if (stream && gcd_html_report(arguments->operands, arguments->operand_count, options, stream, &error))
        return viewer_output_commit(&file, "open it in any browser");
    gcd_output_abandon(&file);
    return fail_with(&error);
}

static exit_status run(const arguments *arguments)
{
    gcd_html_options options = {.load = dump_load_options(arguments, WITH_FIELDS)};
    exit_status status = check_dump_options(arguments);
    if (status == EXIT_DONE)
        status = leaks_options_read(arguments, &options.leaks);
    if (status == EXIT_DONE)
        status = write_report(arguments, &options);
    leaks_options_free(&options.leaks);
    return status;
}

static const option options[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; '-' is standard output. Default: the last dump's name with .html as its extension."},
    {0},
};

static const example examples[] = {
    {"gcdump html app.gcdump", "Write app.html."},
    {"gcdump html a.gcdump b.gcdump c.gcdump -o report.html", "Show what grew over three dumps."},
    {0},
};

const command html_command = {
    .name = "html",
    .synopsis = "DUMP [DUMP...]",
    .summary = "Write a report that opens in a browser, offline",
    .description =
        "The report says whether the dump is complete, sets the live heap against the process's memory, and "
        "draws the path from a root to each leak suspect. It has a zoomable map of the dominator tree, and a "
        "table of types that shows who holds each and what it holds. Give several dumps of one process, "
        "oldest first, to add a growth chart and the differences.\n"
        "It is one file of at most 4 MB that makes no request. Small things are folded to fit, and the page "
        "says which. It holds the names of types, fields, modules and the process, but no object's contents, "
        "no command line and no host name.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {options, leaks_options, dump_options},
    .examples = examples,
    .run = run,
};
