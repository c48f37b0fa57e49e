#include "gcdump/report/html/report.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/file_output.h"
#include "tools/gcdump/selection.h"
#include "tools/gcdump/series_input.h"

static exit_status write_report(const arguments *arguments, const gcd_leaks_options *options,
                                gcd_output_file *file)
{
    gcd_series_options how = {0};
    gcd_dump_files files;
    exit_status status = list_dumps(arguments, &how, &files);
    if (status == EXIT_DONE) {
        ep_error error;
        FILE *stream = gcd_output_stream(file, &error);
        if (!stream || !gcd_html_report(&files, &how.load, options, stream, &error))
            status = fail_with(&error);
    }
    console_clear_progress();
    gcd_dump_files_free(&files);
    return status;
}

/* The output is opened first, so that a bad name is refused before the dumps are read. */
static exit_status make_report(const arguments *arguments, const gcd_leaks_options *options)
{
    gcd_output_file file;
    exit_status status = viewer_output_open(arguments, "html", &file);
    if (status != EXIT_DONE)
        return status;
    status = write_report(arguments, options, &file);
    if (status == EXIT_DONE)
        return viewer_output_commit(&file, "open it in any browser");
    gcd_output_abandon(&file);
    return status;
}

static exit_status run(const arguments *arguments)
{
    gcd_leaks_options options;
    exit_status status = leaks_options_read(arguments, &options);
    if (status == EXIT_DONE)
        status = make_report(arguments, &options);
    leaks_options_free(&options);
    return status;
}

static const option options[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; '-' is standard output. Default: the last dump's or folder's name with .html as its "
     "extension."},
    {0},
};

static const example examples[] = {
    {"gcdump html app.gcdump", "Write app.html."},
    {"gcdump html a.gcdump b.gcdump c.gcdump -o report.html", "Show what grew over three dumps."},
    {"gcdump html dumps/", "The same for a folder, such as one that `gcdump watch` fills."},
    {0},
};

const command html_command = {
    .name = "html",
    .synopsis = "DUMP... | FOLDER",
    .summary = "Write a report that opens in a browser, offline",
    .description =
        "The report says whether the dumps are complete and where the process's memory is, and draws the "
        "path "
        "from a root to each leak suspect. It has a zoomable map of the dominator tree, the waiting async "
        "methods, and a table of types that shows who holds each. Give several dumps of one process, or "
        "their "
        "folder, to add what grew between any two.\n"
        "It is one file of at most 4 MB that makes no request. Small things are folded to fit, and the page "
        "says which. It holds names and sizes, but no command line and no host name. It quotes objects' "
        "contents only from a dump that was collected with --values.",
    .min_operands = 1,
    .max_operands = ANY_NUMBER,
    .options = {options, leaks_options, dump_options},
    .examples = examples,
    .run = run,
};
