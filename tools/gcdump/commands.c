#include "tools/gcdump/commands.h"

#include <string.h>

extern const command ps_command, collect_command, convert_command, info_command, report_command, tree_command,
    paths_command, diff_command, leaks_command, watch_command, html_command, export_command, events_command,
    inspect_command, strings_command, async_command, query_command, run_command;

static const command *const commands[] = {
    &ps_command,    &collect_command, &convert_command, &info_command,   &report_command,  &tree_command,
    &paths_command, &diff_command,    &leaks_command,   &watch_command,  &inspect_command, &strings_command,
    &async_command, &query_command,   &html_command,    &export_command, &events_command,  &run_command,
};

const command *command_at(size_t index)
{
    return index < EP_COUNT_OF(commands) ? commands[index] : NULL;
}

const command *command_named(const char *name)
{
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        if (strcmp(subcommand->name, name) == 0)
            return subcommand;
    return NULL;
}

const char program_notes[] =
    "A DUMP is a .gcdump, a .nettrace or the core of a .NET process, plain or in gzip, zstd or zip form; '-' "
    "is standard input. Sizes and durations are typed like 500MB, 1.5g, 90s or 5m, and a KB is 1,024 bytes.\n"
    "Results go to standard output, and notices to standard error. A table is fitted to the terminal, or to "
    "COLUMNS; NO_COLOR turns off colour and bars.\n"
    "Exit status: 0 done; 1 failed; 2 wrong usage; 3 the dump is incomplete (from collect or convert, or "
    "when a threshold is set); 4 a threshold was passed.";

const example program_examples[] = {
    {"gcdump collect -p 1234 -o a.gcdump", "Take a dump; take b and c some minutes later."},
    {"gcdump leaks a.gcdump b.gcdump c.gcdump", "Name what keeps growing, and what holds it."},
    {0},
};
