#include <string.h>
#include <unistd.h>

#include "gcdump/report/export/export.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/file_output.h"

/* In the order of the choices of --to. */
static const struct {
    const char *extension, *how_to_open;
    unsigned extras;
} formats[] = {
    [GCD_EXPORT_HEAPSNAPSHOT] = {"heapsnapshot", "load it in the Memory panel of Chrome DevTools",
                                 WITH_FIELDS},
    [GCD_EXPORT_FOLDED] = {"folded", "open it with speedscope or flamegraph.pl", 0},
    [GCD_EXPORT_MSGPACK] = {"msgpack", "read it with any MessagePack library", WITH_FIELDS | WITH_ADDRESSES},
    [GCD_EXPORT_SQLITE] = {"sqlite", "open it with sqlite3 or any SQLite library",
                           WITH_FIELDS | WITH_ADDRESSES},
};

static bool choose_format(const arguments *arguments, gcd_export_format *format)
{
    *format = (gcd_export_format)option_number(arguments, "to", 0);
    if (option_given(arguments, "to"))
        return true;
    const char *output = option_text(arguments, "output");
    const char *dot = output ? strrchr(output, '.') : NULL;
    for (size_t i = 0; dot && i < EP_COUNT_OF(formats); i++) {
        *format = (gcd_export_format)i;
        if (strcmp(dot + 1, formats[i].extension) == 0)
            return true;
    }
    *format = GCD_EXPORT_SQLITE;
    return dot && (strcmp(dot, ".db") == 0 || strcmp(dot, ".sqlite3") == 0);
}

static exit_status write_export(const arguments *arguments, gcd_export_format format, gcd_output_file *file)
{
    if ((format == GCD_EXPORT_MSGPACK || format == GCD_EXPORT_SQLITE) && isatty(file->fd))
        return fail_usage(arguments, "%s is binary; send it to a file or a pipe",
                          format == GCD_EXPORT_MSGPACK ? "MessagePack" : "a database");
    gcd_heap dump;
    unsigned extras = formats[format].extras | (option_given(arguments, "fields") ? WITH_FIELDS : 0);
    exit_status status = load_dump(arguments, arguments->operands[0], extras, &dump);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    bool written = gcd_export(&dump, format, file, &error);
    gcd_heap_free(&dump);
    return written ? viewer_output_commit(file, formats[format].how_to_open) : fail_with(&error);
}

static exit_status run(const arguments *arguments)
{
    gcd_export_format format;
    if (!choose_format(arguments, &format))
        return fail_usage(arguments,
                          "choose a format with --to heapsnapshot, --to folded, --to msgpack or --to sqlite");
    gcd_output_file file;
    exit_status status = viewer_output_open(arguments, formats[format].extension, &file);
    if (status != EXIT_DONE)
        return status;
    status = write_export(arguments, format, &file);
    gcd_output_abandon(&file);
    return status;
}

static const option options[] = {
    {"to", 0, OPTION_CHOICE, "heapsnapshot|folded|msgpack|sqlite",
     "The format. Default: the output's extension."},
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; '-' is standard output. Default: the dump's name with the format as its extension."},
    {"fields", 0, OPTION_FLAG, NULL,
     "End each frame of folded stacks with the fields that hold it. The other formats always have fields."},
    {0},
};

static const example examples[] = {
    {"gcdump export app.gcdump --to heapsnapshot", "Write app.heapsnapshot, for Chrome DevTools."},
    {"gcdump export app.gcdump --to folded -o - | flamegraph.pl --countname bytes > heap.svg",
     "Draw what retains the memory."},
    {"gcdump export app.gcdump -o graph.msgpack", "Hand the whole graph to a script."},
    {0},
};

const command export_command = {
    .name = "export",
    .synopsis = "DUMP",
    .summary = "Write a dump for Chrome DevTools, flame graphs, scripts or SQL",
    .description =
        "heapsnapshot holds every object and reference, with field names where the dump has them. The "
        "Memory panel of Chrome DevTools loads it, and shows the same retained sizes as gcdump.\n"
        "folded is the dominator tree, grouped by type, as stacks for speedscope and flamegraph.pl. The "
        "values are bytes, and add up to all that the roots reach.\n"
        "msgpack is the whole graph as columns of numbers, with each node's dominator and retained size. "
        "The manual's page on viewing has the schema.\n"
        "sqlite is a database with the tables of `gcdump query`. It holds values only if the dump was taken "
        "with --values.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {options, dump_options},
    .examples = examples,
    .run = run,
};
