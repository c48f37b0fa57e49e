#include <stdlib.h>

#include "gcdump/process/socket_search.h"
#include "tools/gcdump/console.h"

static const gcd_column COLUMNS[] = {
    {"pid", "PID", 0},       {"inner_pid", "Inner PID", 0}, {"user", "User", 0},
    {"name", "Name", 0},     {"runtime", "Runtime", 0},     {"rss_bytes", "RSS", 0},
    {"executable", NULL, 0}, {"socket", NULL, 0},           {"command_line", "Command", 0},
};

static void emit_process(gcd_emitter *emitter, const gcd_listed_process *listed)
{
    const gcd_process *process = &listed->process;
    gcd_user_name user = gcd_name_user(process->user);
    const gcd_value cells[EP_COUNT_OF(COLUMNS)] = {
        GCD_NUMBER((uint64_t)process->pid),
        GCD_NUMBER((uint64_t)process->inner_pid),
        GCD_TEXT(user.text),
        GCD_TEXT(listed->program.name),
        GCD_TEXT(*listed->runtime.label ? listed->runtime.label : NULL),
        GCD_BYTES(process->rss_bytes),
        GCD_TEXT(*listed->program.executable ? listed->program.executable : NULL),
        GCD_TEXT(listed->socket.path),
        GCD_TEXT(listed->program.command_line),
    };
    gcd_emit_row(emitter, cells);
}

static exit_status run(const arguments *arguments)
{
    gcd_listed_process *listed = NULL;
    size_t count = 0;
    ep_error error;
    if (!gcd_list_dumpable(&listed, &count, &error))
        return fail_with(&error);
    gcd_emitter *emitter = result_open(arguments, 0);
    if (emitter && (count > 0 || result_format(arguments) != GCD_FORMAT_TABLE))
        gcd_emit_table(emitter, "processes", COLUMNS, EP_COUNT_OF(COLUMNS));
    for (size_t i = 0; emitter && i < count; i++)
        emit_process(emitter, &listed[i]);
    free(listed);
    if (count == 0)
        gcd_notify(
            &console, GCD_NOTICE,
            "no process that can be dumped is in sight; `gcdump collect -p PID` says why one is missing");
    return emitter ? result_close(emitter, EXIT_DONE) : EXIT_FAILED;
}

const command ps_command = {
    .name = "ps",
    .synopsis = "",
    .summary = "List the processes that can be dumped",
    .description = "Lists the processes that have a diagnostics socket, those in containers too. PID is the "
                   "one to give to -p; Inner PID is the one that the process has in its own container.\n"
                   "It only reads /proc, and connects to no process.",
    .options = {format_options},
    .examples = (const example[]){{"gcdump ps", "List them."},
                                  {"gcdump ps --format json", "Also give each executable and socket."},
                                  {0}},
    .run = run,
};
