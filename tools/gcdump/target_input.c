#include "tools/gcdump/target_input.h"

#include <stdio.h>

#include "gcdump/base/units.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"
#include "tools/gcdump/memory_budget.h"

const option target_options[] = {
    {"process-id", 'p', OPTION_COUNT, "PID",
     "The process, by the pid that it has here, even if it runs in a container."},
    {"name", 'n', OPTION_TEXT, "NAME", "The process, by its name or that of its entry assembly."},
    {"diagnostic-port", 0, OPTION_TEXT, "PATH[,connect|,listen]",
     "The process, by a socket: connect to it, or listen there for a process that has the path in "
     "DOTNET_DiagnosticPorts. With neither word, connect if something is listening. Also spelled --dport."},
    {"dport", 0, OPTION_TEXT, "PATH", NULL},
    {"dsrouter", 0, OPTION_TEXT, "COMMAND", NULL},
    {0},
};

const option content_options[] = {
    {"values", 0, OPTION_FLAG, NULL,
     "Keep a sample of the objects' contents, such as strings, which may be secret. Without it the dump "
     "holds none."},
    {"allocations", 0, OPTION_DURATION, "TIME",
     "Sample allocations with their stacks for this long before a dump, so that a suspect can say where it "
     "was allocated. A watch samples between its dumps."},
    {0},
};

const option sparing_options[] = {
    {"method", 0, OPTION_CHOICE, "auto|events|memory|core",
     "How to get the heap: from the process's memory, with the shortest pause and no collection, which takes "
     "the right to trace it; from the runtime's events; or from a core that the runtime writes into a pipe. "
     "By "
     "default memory if it can be read, else events if they are surely harmless, else a core. Asking for "
     "events "
     "takes the risk of a crash while assemblies unload, and of a memory limit that cannot be seen."},
    {"max-pause", 0, OPTION_DURATION, "TIME",
     "The longest that the process may be paused for one dump. A pause that cannot be cut short is refused "
     "if it would likely take longer; any other is ended in time. The default is 10s."},
    {"no-names", 0, OPTION_FLAG, NULL,
     "Do not read the names of fields, classes and methods from the process's memory. With --method events, "
     "its memory is then not read at all."},
    {"sessions", 0, OPTION_CHOICE, "auto|1|2",
     "With two sessions the dump drains while the heap is walked, which spares the process's memory but "
     "lengthens the pause."},
    {"buffering", 0, OPTION_CHOICE, "auto|drop|block",
     "What the runtime does when its buffer is full: drop events, or wait. gcdump's own hosts wait once they "
     "run again. .NET 11 can wait too, but does so paused, and stays frozen for good if gcdump goes away."},
    {"buffer-size", 0, OPTION_BYTES, "SIZE",
     "The most that the runtime may buffer, such as 512MB. By default it follows from the process's size "
     "and the memory that is free."},
    {"spool-dir", 0, OPTION_TEXT, "FOLDER",
     "Where the trace waits to be assembled, and what does not fit in memory. By default, a temporary folder "
     "on a disk with room."},
    {"idle-timeout", 0, OPTION_DURATION, "TIME",
     "Give up after this much silence. The default is 30s, and during the walk ten times the estimated "
     "pause on top."},
    {"retries", 0, OPTION_COUNT, "N", "If part of the dump is lost, pause the process up to N more times."},
    {"force", 0, OPTION_FLAG, NULL, "Go ahead against a refusal, at the risk of the process."},
    {0},
};

static const int INTERRUPTS[] = {SIGINT, SIGTERM, SIGHUP};
static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal_number)
{
    (void)signal_number;
    interrupted = 1;
}

static void handle_interrupts(void (*handler)(int))
{
    for (size_t i = 0; i < EP_COUNT_OF(INTERRUPTS); i++) {
        struct sigaction action;
        bool under_nohup =
            INTERRUPTS[i] == SIGHUP && sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
        action = (struct sigaction){.sa_handler = handler, .sa_flags = (int)SA_RESETHAND | SA_RESTART};
        if (!under_nohup)
            (void)sigaction(INTERRUPTS[i], &action, NULL);
    }
}

static const char *port_of(const arguments *arguments)
{
    const char *port = option_text(arguments, "diagnostic-port");
    return port ? port : option_text(arguments, "dport");
}

static int count_targets(const arguments *arguments)
{
    return option_given(arguments, "process-id") + option_given(arguments, "name") +
           (port_of(arguments) != NULL);
}

const char *method_name(gcd_collect_method method)
{
    static const char *const names[] = {"auto", "events", "memory", "core"};
    return names[method];
}

bool target_given(const arguments *arguments)
{
    return count_targets(arguments) > 0 || option_given(arguments, "dsrouter");
}

static exit_status check_target(const arguments *arguments)
{
    if (option_given(arguments, "dsrouter"))
        return fail_usage(arguments, "gcdump does not start a router; run dotnet-dsrouter yourself with "
                                     "--ipc-server PATH, then pass --diagnostic-port PATH,connect");
    if (count_targets(arguments) == 0)
        return fail_usage(arguments, "name the process with -p, -n or --diagnostic-port; `gcdump ps` lists "
                                     "those that can be dumped");
    if (count_targets(arguments) > 1)
        return fail_usage(arguments, "give only one of -p, -n and --diagnostic-port");
    uint64_t pid = option_number(arguments, "process-id", 1);
    if (pid == 0 || pid > INT_MAX)
        return fail_usage(arguments, "%s is not a pid", option_text(arguments, "process-id"));
    return EXIT_DONE;
}

static exit_status check_method(const arguments *arguments, const gcd_collect_options *options)
{
    static const char *const of_trace[] = {"sessions",   "buffering",  "buffer-size", "retries",
                                           "keep-trace", "trace-only", "names-from"};
    for (size_t i = 0; options->method > GCD_COLLECT_EVENTS && i < EP_COUNT_OF(of_trace); i++) {
        if (option_given(arguments, of_trace[i]))
            return fail_usage(arguments, "--method %s makes no trace, so leave out --%s",
                              method_name(options->method), of_trace[i]);
    }
    return EXIT_DONE;
}

exit_status read_collect_options(const arguments *arguments, gcd_collect_options *options)
{
    uint64_t retries = option_number(arguments, "retries", 0);
    *options = (gcd_collect_options){
        .pid = (pid_t)option_number(arguments, "process-id", 0),
        .name = option_text(arguments, "name"),
        .port = port_of(arguments),
        .method = (gcd_collect_method)option_number(arguments, "method", GCD_COLLECT_AUTO),
        .values = option_flag(arguments, "values"),
        .allocations_ns = option_number(arguments, "allocations", 0),
        .without_names = option_flag(arguments, "no-names"),
        .sessions = (unsigned)option_number(arguments, "sessions", 0),
        .buffering = (gcd_buffering)option_number(arguments, "buffering", GCD_BUFFERING_AUTO),
        .buffer_bytes = option_number(arguments, "buffer-size", 0),
        .force = option_flag(arguments, "force"),
        .retries = retries < INT_MAX ? (unsigned)retries : INT_MAX,
        .spool_folder = option_text(arguments, "spool-dir"),
        .max_pause_ns = option_number(arguments, "max-pause", 0),
        .idle_timeout_ns = option_number(arguments, "idle-timeout", 0),
        .cancelled = &interrupted,
        .observer = &console,
    };
    if (option_number(arguments, "buffer-size", GCD_MB) < GCD_MB)
        return fail_usage(arguments, "--buffer-size must be 1MB at least; write the unit, as in 512MB");
    if (option_number(arguments, "max-pause", 1) == 0)
        return fail_usage(arguments, "--max-pause must be more than 0; write the unit, as in 500ms");
    exit_status status = check_target(arguments);
    if (status == EXIT_DONE)
        status = check_method(arguments, options);
    if (status == EXIT_DONE) {
        handle_interrupts(note_interrupt);
        volunteer_for_oom_kill();
    }
    return status;
}

void tell_pause(const gcd_collection *result)
{
    char attempts[160] = "";
    ep_buffer how = ep_buffer_over(attempts, sizeof attempts - 1);
    if (result->attempts > 1)
        ep_buffer_printf(&how, " in %u attempts", result->attempts);
    if (result->following_pause_ns != 0)
        ep_buffer_printf(&how, " (%s of that in its collections, to follow the samples)",
                         gcd_duration_text(result->following_pause_ns).text);
    if (result->pause_ns != 0 && result->later_pause_ns != 0)
        gcd_notify(
            &console, GCD_NOTICE,
            "the process was paused for %s%s, and then for up to %s more, because runtimes before .NET 10 "
            "collect again when a session ends",
            gcd_duration_text(result->pause_ns).text, attempts,
            gcd_duration_text(result->later_pause_ns).text);
    else if (result->pause_ns != 0)
        gcd_notify(&console, GCD_NOTICE, "the process was paused for %s%s",
                   gcd_duration_text(result->pause_ns).text, attempts);
}

exit_status load_target(const arguments *arguments, unsigned extras, gcd_heap *dump)
{
    gcd_collect_options options;
    exit_status status = read_collect_options(arguments, &options);
    if (status != EXIT_DONE)
        return status;
    gcd_load_options load_options = dump_load_options(arguments, extras);
    options.names_from = load_options.names_from;
    options.values = load_options.contents;
    options.loading = &load_options;
    gcd_collection result = {0};
    ep_error error;
    gcd_target *target = gcd_target_open(&options, &error);
    bool loaded = target && gcd_collect(target, &options, dump, &result, &error);
    gcd_target_close(target);
    handle_interrupts(SIG_DFL);
    console_clear_progress();
    tell_pause(&result);
    if (!loaded)
        return fail_with(&error);
    gcd_warn_of_verdict(&console, "the dump", &dump->facts);
    memory_budget_start();
    return EXIT_DONE;
}

/* For commands that take either a DUMP or a running process. */

exit_status load_dump_or_target(const arguments *arguments, unsigned extras, gcd_heap *heap)
{
    if (target_given(arguments) == (arguments->operand_count > 0))
        return fail_usage(arguments, "give either a dump or a process (-p PID)");
    return target_given(arguments) ? load_target(arguments, extras, heap)
                                   : load_dump(arguments, arguments->operands[0], extras, heap);
}
