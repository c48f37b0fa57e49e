#include "gcdump/report/html/report.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/viewer_output.h"

static exit_status run(const arguments *arguments)
{
    gcd_output_file file;
    exit_status status = check_dump_options(arguments);
    if (status == EXIT_DONE)
        status = viewer_output_open(arguments, "html", &file);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    gcd_html_options options = {.load = dump_load_options(arguments, WITH_FIELDS),
                                .leaks.min_bytes = option_number(arguments, "min-size", 0)};
    FILE *stream = gcd_output_stream(&file, &error);
    if (stream && gcd_html_report(arguments->operands, arguments->operand_count, &options, stream, &error))
        return viewer_output_commit(&file, "open it in any browser");
    gcd_output_abandon(&file);
    return fail_with(&error);
}

static const option options[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; '-' is standard output. Default: the last dump's name with .html as its extension."},
    {"min-size", 0, OPTION_BYTES, "SIZE",
     "The least growth or size that makes a suspect, as for `gcdump leaks`."},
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
    .options = {options, dump_options},
    .examples = examples,
    .run = run,
};
