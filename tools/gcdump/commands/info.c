#include <time.h>

#include "gcdump/heap/code.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"

/* What is not known is null for programs, and left out for people. */
static void emit_text(gcd_emitter *emitter, const char *key, const char *title, const char *text)
{
    gcd_emit_fact(emitter, key, *text ? title : NULL, *text ? GCD_TEXT(text) : GCD_NULL);
}

static void emit_if(gcd_emitter *emitter, bool known, const char *key, const char *title, gcd_value value)
{
    gcd_emit_fact(emitter, key, known ? title : NULL, known ? value : GCD_NULL);
}

static void emit_file(gcd_emitter *emitter, const gcd_heap *dump)
{
    const gcd_facts *facts = &dump->facts;
    const char *format = facts->from_trace ? "nettrace" : "gcdump";
    unsigned bits = dump->graph.is_64_bit ? 64 : 32;
    char text[64];
    (void)snprintf(text, sizeof text, "%s version %u, %u-bit", format, facts->format_version, bits);
    gcd_emit_fact(emitter, NULL, "Format", GCD_TEXT(text));
    gcd_emit_fact(emitter, "format", NULL, GCD_TEXT(format));
    gcd_emit_fact(emitter, "format_version", NULL, GCD_NUMBER(facts->format_version));
    gcd_emit_fact(emitter, "pointer_size", NULL, GCD_NUMBER(bits / 8));
    emit_text(emitter, "writer", "Written by", facts->writer);
    (void)snprintf(text, sizeof text, "%u of %u", facts->dump_number, facts->dump_count);
    if (facts->dump_count > 1)
        gcd_emit_fact(emitter, NULL, "Dump", GCD_TEXT(text));
    gcd_emit_fact(emitter, "dump", NULL, GCD_NUMBER(facts->from_trace ? facts->dump_number : 1));
    gcd_emit_fact(emitter, "dumps", NULL, GCD_NUMBER(facts->from_trace ? facts->dump_count : 1));
}

static void emit_process(gcd_emitter *emitter, const gcd_process_facts *process)
{
    char when[32] = "";
    time_t seconds = (time_t)(process->time_unix_ms / 1000);
    struct tm date;
    if (seconds && gmtime_r(&seconds, &date))
        (void)strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ", &date);
    emit_text(emitter, "process", "Process", process->name);
    emit_if(emitter, process->pid, "pid", "Pid", GCD_NUMBER(process->pid));
    emit_if(emitter, process->runtime_pid, "runtime_pid",
            process->runtime_pid != process->pid ? "Its own pid" : NULL, GCD_NUMBER(process->runtime_pid));
    emit_text(emitter, "command_line", "Command line", process->command_line);
    emit_text(emitter, "runtime", "Runtime", process->runtime);
    emit_text(emitter, "machine", "Machine", process->machine);
    emit_text(emitter, "time", "Time", when);
    emit_text(emitter, "method", "Method", process->method);
    emit_if(emitter, process->pause_ns, "pause_seconds", "Pause",
            GCD_SECONDS((double)process->pause_ns / 1e9));
    emit_if(emitter, process->threads, "threads", "Threads", GCD_COUNT(process->threads));
    emit_if(emitter, process->assemblies, "assemblies", "Assemblies", GCD_COUNT(process->assemblies));
    emit_if(emitter, process->gc_handles, "gc_handles", "GC handles", GCD_COUNT(process->gc_handles));
    emit_text(emitter, "build_id", "Build id", process->build_id);
    emit_text(emitter, "remark", NULL, process->remark);
}

static void emit_application(gcd_emitter *emitter, const ep_buffer *code)
{
    gcd_module module;
    char text[256];
    if (!gcd_entry_module(code, &module))
        return;
    (void)snprintf(text, sizeof text, "%.120s %.120s", module.name, module.version);
    gcd_emit_fact(emitter, NULL, "Application", GCD_TEXT(text));
}

/* In CSV a table would take the place of the facts. */
static void emit_modules(gcd_emitter *emitter, const ep_buffer *code)
{
    static const gcd_column columns[] = {
        {.key = "name"}, {.key = "version"}, {.key = "path"}, {.key = "own"}};
    gcd_format format = gcd_emit_settings(emitter)->format;
    if (format != GCD_FORMAT_JSON && format != GCD_FORMAT_MSGPACK)
        return;
    gcd_emit_table(emitter, "modules", columns, EP_COUNT_OF(columns));
    gcd_module module;
    for (ep_cursor modules = gcd_modules_of(code); gcd_next_module(&modules, &module);)
        gcd_emit_row(emitter,
                     (gcd_value[]){GCD_TEXT(module.name), GCD_TEXT(*module.version ? module.version : NULL),
                                   GCD_TEXT(module.path), GCD_BOOL((module.flags & GCD_MODULE_OWN) != 0)});
}

static void emit_verdict(gcd_emitter *emitter, const gcd_verdict *verdict)
{
    bool checked = verdict->completeness == GCD_COMPLETE || verdict->edges_received ||
                   verdict->edges_expected || verdict->lost_events;
    emit_if(emitter, checked, "lost_events", "Lost events", GCD_COUNT(verdict->lost_events));
    emit_if(emitter, checked, "index_gaps", "Index gaps", GCD_COUNT(verdict->index_gaps));
    emit_if(emitter, checked, "edges_expected", "Edges expected", GCD_COUNT(verdict->edges_expected));
    emit_if(emitter, checked, "edges_received", "Edges received", GCD_COUNT(verdict->edges_received));
    emit_if(emitter, checked, "edges_dropped", verdict->edges_dropped ? "Edges dropped" : NULL,
            GCD_COUNT(verdict->edges_dropped));
    emit_if(emitter, checked, "repeated_objects", verdict->repeated_objects ? "Repeated objects" : NULL,
            GCD_COUNT(verdict->repeated_objects));
    gcd_emit_fact(emitter, "dangling_references", "Dangling references",
                  GCD_COUNT(verdict->dangling_references));
    gcd_emit_fact(emitter, "unnamed_types", "Unnamed types", GCD_COUNT(verdict->unnamed_types));
    emit_text(emitter, "reason", NULL, verdict->reason);
    emit_text(emitter, "advice", NULL, verdict->advice);
}

static exit_status show(const arguments *arguments, const gcd_heap *dump)
{
    const gcd_graph *graph = &dump->graph;
    gcd_totals unrooted = dump->facts.unrooted;
    ep_error error;
    if (!dump->facts.has_unrooted && !gcd_count_unrooted(graph, &unrooted, &error))
        return fail_with(&error);
    gcd_emitter *emitter = result_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    emit_file(emitter, dump);
    const ep_buffer *code = gcd_find_attachment(&graph->columns, GCD_CODE_ATTACHMENT);
    emit_process(emitter, &dump->facts.process);
    emit_application(emitter, code);
    gcd_emit_fact(emitter, "nodes", NULL, GCD_COUNT(graph->node_count));
    gcd_emit_fact(emitter, "edges", NULL, GCD_COUNT(graph->edge_count));
    gcd_emit_fact(emitter, "field_names", "Field names",
                  GCD_BOOL(graph->field_count > GCD_FIRST_NAMED_FIELD));
    gcd_emit_blank_line(emitter);
    emit_verdict(emitter, &dump->facts.verdict);
    gcd_emit_blank_line(emitter);
    bool ok = gcd_emit_summary(emitter, dump, &unrooted, &error);
    emit_modules(emitter, code);
    return result_close(emitter, ok ? EXIT_DONE : fail_with(&error));
}

static exit_status run(const arguments *arguments)
{
    gcd_heap dump;
    exit_status status = load_dump(arguments, arguments->operands[0], WITH_FIELDS | FACTS_ONLY, &dump);
    if (status == EXIT_DONE)
        status = show(arguments, &dump);
    gcd_heap_free(&dump);
    return status;
}

const command info_command = {
    .name = "info",
    .synopsis = "DUMP",
    .summary = "Say what a dump is of, and whether it is whole",
    .description =
        "Shows the process and the time that a dump is of, its totals, and its verdict: whether events "
        "were lost, references dangle or types lack names. It sets the live bytes against the process's "
        "RSS and memory limit, where the dump has them.\n"
        "DUMP is a .gcdump, a .nettrace or a core, plain or in gzip, zstd or zip, or - for standard input.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {dump_options, format_options},
    .examples =
        (const example[]){
            {"gcdump info app.gcdump", "Check a dump before trusting it."},
            {"gcdump info app.gcdump --format json | jq .complete",
             "The same in a script: true, false or null."},
            {0},
        },
    .run = run,
};
