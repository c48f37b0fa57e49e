#include "tools/gcdump/dump_input.h"

#include "gcdump/report/overview.h"
#include "gcdump/sources/unpack/input.h"
#include "tools/gcdump/console.h"

const option dump_options[] = {
    {"dump", 0, OPTION_COUNT, "N", "Read dump N of a trace that holds several, from 1."},
    {"names-from", 0, OPTION_TEXT, "DUMP",
     "Take missing type names from an earlier dump of the same process."},
    {"symbols", 0, OPTION_TEXT, "FILE", "Name a NativeAOT program's types from its .dbg file."},
    {"sysroot", 0, OPTION_TEXT, "FOLDER",
     "Look under this folder for the files that a core names, for libraries and for PDBs."},
    {0},
};

gcd_load_options dump_load_options(const arguments *arguments, unsigned extras)
{
    uint64_t number = option_number(arguments, "dump", 0);
    return (gcd_load_options){
        .addresses = extras & WITH_ADDRESSES,
        .fields = extras & WITH_FIELDS,
        .contents = extras & WITH_CONTENTS,
        .facts_only = extras & FACTS_ONLY,
        .dump_number = number < UINT32_MAX ? (uint32_t)number : UINT32_MAX,
        .names_from = option_text(arguments, "names-from"),
        .symbols = option_text(arguments, "symbols"),
        .sysroot = option_text(arguments, "sysroot"),
        .observer = &console,
    };
}

exit_status check_dump_options(const arguments *arguments)
{
    return option_number(arguments, "dump", 1) == 0 ? fail_usage(arguments, "--dump counts from 1")
                                                    : EXIT_DONE;
}

exit_status load_dump(const arguments *arguments, const char *path, unsigned extras, gcd_heap *dump)
{
    *dump = (gcd_heap){0};
    exit_status status = check_dump_options(arguments);
    if (status != EXIT_DONE)
        return status;
    gcd_load_options options = dump_load_options(arguments, extras);
    ep_error error;
    if (!gcd_heap_load(dump, path, &options, &error))
        return fail_with(&error);
    gcd_warn_of_verdict(&console, gcd_input_name(path), &dump->facts);
    return EXIT_DONE;
}
