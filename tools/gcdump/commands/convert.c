#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "gcdump/analysis/values/sample.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/file_output.h"

static size_t without_suffix(const char *path, size_t length, const char *suffix)
{
    size_t size = strlen(suffix);
    return length > size && strncasecmp(path + length - size, suffix, size) == 0 ? length - size : length;
}

/* The trace's own path with another extension, as dotnet-gcdump has it. The pid in "core.1234" is none. For a
 * member of an archive, it is in the current folder. */
static char *path_beside(const char *trace)
{
    static const char *const packings[] = {".gz", ".zst", ".xz", ".lz4", ".tar", ".zip"};
    if (access(trace, F_OK) != 0 && errno == ENOTDIR)
        trace = strrchr(trace, '/') + 1;
    size_t length = strlen(trace);
    for (size_t i = 0; i < EP_COUNT_OF(packings); i++)
        length = without_suffix(trace, length, packings[i]);
    const char *dot = memrchr(trace, '.', length), *slash = strrchr(trace, '/');
    if (dot && dot > (slash ? slash + 1 : trace) && !isdigit((unsigned char)dot[1]))
        length = (size_t)(dot - trace);
    char *path;
    return asprintf(&path, "%.*s.gcdump", (int)length, trace) < 0 ? NULL : path;
}

static bool convert_with_values(const arguments *arguments, const char *input, const char *output,
                                const gcd_convert_options *options, gcd_conversion *result, ep_error *error)
{
    if (strcmp(output, "-") != 0 && gcd_same_file(input, output))
        return ep_fail(error, EP_E_ARGUMENT, "%s would overwrite its own core; choose another name with -o",
                       output);
    gcd_heap heap;
    gcd_load_options everything = dump_load_options(arguments, WITH_ADDRESSES | WITH_FIELDS | WITH_CONTENTS);
    bool ok = gcd_heap_load(&heap, input, &everything, error) && gcd_sample_values(&heap, error) &&
              gcd_write_heap(&heap, output, options, result, error);
    gcd_heap_free(&heap);
    return ok;
}

static exit_status convert(const arguments *arguments, const char *trace, const char *output)
{
    gcd_load_options shared = dump_load_options(arguments, 0);
    gcd_convert_options options = {.dump_number = shared.dump_number,
                                   .symbols = shared.symbols,
                                   .sysroot = shared.sysroot,
                                   .names_from = shared.names_from,
                                   .observer = &console,
                                   .threads = (unsigned)option_number(arguments, "threads", 0)};
    gcd_conversion result = {0};
    ep_error error;
    if (!(option_flag(arguments, "values")
              ? convert_with_values(arguments, trace, output, &options, &result, &error)
              : gcd_convert(trace, output, &options, &result, &error))) {
        if (result.too_large)
            ep_error_advise(&error,
                            "keep the trace, which 'gcdump report' and the other commands read as it is");
        return fail_with(&error);
    }
    const gcd_facts *facts = &result.facts;
    const char *name = strcmp(output, "-") == 0 ? "the dump" : output;
    gcd_notify(&console, GCD_NOTICE, "wrote %s (%s): %s objects, %s", name,
               gcd_bytes_text(result.file_size).text, gcd_count_text(facts->totals.objects).text,
               gcd_bytes_text(facts->totals.bytes).text);
    gcd_warn_of_verdict(&console, name, facts);
    return facts->verdict.completeness == GCD_INCOMPLETE ? EXIT_INCOMPLETE : EXIT_DONE;
}

static exit_status run(const arguments *arguments)
{
    const char *trace = arguments->operands[0];
    const char *given = option_text(arguments, "output");
    if (check_dump_options(arguments) != EXIT_DONE)
        return EXIT_USAGE;
    if (!given && strcmp(trace, "-") == 0)
        return fail_usage(arguments, "standard input has no name; give -o FILE, or -o - for standard output");
    if (given && strcmp(given, "-") == 0 && isatty(STDOUT_FILENO))
        return fail_usage(arguments, "standard output is a terminal; redirect it, or give -o FILE");

    char *output = given ? dump_output_path(given) : path_beside(trace);
    ep_error error;
    ep_fail_memory(&error, "a file's name");
    exit_status status = output ? convert(arguments, trace, output) : fail_with(&error);
    free(output);
    return status;
}

static const option convert_options[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; - is standard output. By default, beside the input."},
    {"values", 0, OPTION_FLAG, NULL,
     "Keep a sample of a core's strings and numbers. The file may then hold secrets."},
    {"threads", 0, OPTION_COUNT, "N", "Use N threads, up to 4. The file is the same for any number."},
    {"verbose", 'v', OPTION_FLAG, NULL, "Accepted, as dotnet-gcdump has it."},
    {0},
};

const command convert_command = {
    .name = "convert",
    .synopsis = "TRACE|CORE",
    .summary = "Turn a core, or a trace with a heap dump, into a .gcdump",
    .description =
        "Writes a .gcdump that PerfView, Visual Studio and dotnet-gcdump can open. The other commands "
        "read a trace or a core as it is, but the .gcdump is far smaller, and holds none of a core's "
        "values unless you ask.\n"
        "The input is a .nettrace or a .NET core, plain or packed, or - for standard input. If part "
        "of the heap is missing, what is sound is still written, the file is marked incomplete, and the exit "
        "status is 3.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {convert_options, dump_options},
    .examples =
        (const example[]){
            {"gcdump convert app.nettrace", "Write app.gcdump."},
            {"gcdump convert app.nettrace.gz --dump 2 -o second",
             "Write the trace's second dump to second.gcdump."},
            {0},
        },
    .run = run,
};
