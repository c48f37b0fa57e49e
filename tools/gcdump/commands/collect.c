#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/spool.h"
#include "gcdump/report/overview.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/file_output.h"

#include "tools/gcdump/target_input.h"

static const option OPTIONS[] = {
    {"output", 'o', OPTION_TEXT, "FILE",
     "Where to write; - is standard output. The name gains .gcdump if it lacks it. The default is "
     "YYYYMMDD_HHMMSS_PID.gcdump, which is also used in a folder given with a final slash."},
    {"timeout", 't', OPTION_DURATION, "SECONDS",
     "Give up if the dump has not arrived after this long. By default only silence times out."},
    {"dry-run", 0, OPTION_FLAG, NULL, "Print the estimates and the plan, without pausing the process."},
    {"keep-trace", 0, OPTION_TEXT, "FILE", "Keep the trace that the dump is made from as well."},
    {"trace-only", 0, OPTION_FLAG, NULL,
     "Write the trace instead of a .gcdump. It is larger, but takes no memory to make, and every command "
     "reads it. With -o - it streams, and needs almost no room."},
    {"names-from", 0, OPTION_TEXT, "DUMP",
     "Take the type names that the runtime leaves out from an earlier dump of the same process."},
    {"verbose", 'v', OPTION_FLAG, NULL, "Say how the dump is taken."},
    {0},
};

static gcd_value bytes_if_known(uint64_t bytes)
{
    return bytes ? GCD_BYTES(bytes) : GCD_NULL;
}

static gcd_value seconds_if_known(uint64_t nanoseconds)
{
    return nanoseconds ? GCD_SECONDS((double)nanoseconds / (double)EP_SECOND_NS) : GCD_NULL;
}

static const char *effects_of(const gcd_target *target, const gcd_plan *plan)
{
    if (plan->method == GCD_COLLECT_MEMORY)
        return "The dump stops all of the process's threads while its heap is copied. It causes no "
               "collection, and the process does not grow.";
    if (plan->method == GCD_COLLECT_CORE)
        return "The dump stops all of the process's threads while the runtime's createdump, in the process's "
               "cgroup, writes a core into a pipe. It causes no collection. createdump prints a few lines on "
               "the process's standard output.";
    if (target->behaviour->delivery == GCD_DELIVERY_AT_OUR_PACE)
        return "The dump pauses the process for a full collection, which clears weak references, and the "
               "process writes a temporary file.";
    return "The dump pauses all managed threads for a full collection and a walk of the heap, which cannot "
           "be cut short, and the process grows meanwhile. The collection promotes survivors, clears weak "
           "references, queues finalizers and ends a no-GC region, after which GC.EndNoGCRegion throws.";
}

/* For the other methods the keys are null, and people do not see them. */
static void emit_sessions(gcd_emitter *out, const gcd_plan *plan)
{
    bool used = plan->method == GCD_COLLECT_EVENTS;
    gcd_emit_fact(out, "sessions", used ? "Sessions" : NULL, used ? GCD_NUMBER(plan->sessions) : GCD_NULL);
    gcd_emit_fact(out, "reason", used ? "Because" : NULL,
                  GCD_TEXT(used ? plan->reason : plan->method_reason));
    gcd_emit_fact(out, "blocking", used ? "Blocking" : NULL, GCD_BOOL(plan->blocking));
    gcd_emit_fact(out, "buffer_bytes", used ? "Buffer, at most" : NULL,
                  bytes_if_known(plan->buffer_mb * GCD_MB));
}

static void emit_forecast(gcd_emitter *out, const gcd_target *target, const gcd_forecast *forecast)
{
    const gcd_situation *situation = &forecast->situation;
    const gcd_plan *plan = &forecast->plan;
    const gcd_memory_room *room = &situation->room;
    bool sized = situation->size.basis != GCD_BASIS_NONE;
    bool by_events = plan->method == GCD_COLLECT_EVENTS;
    gcd_emit_fact(out, "pid", "PID", GCD_NUMBER(target->facts.pid));
    gcd_emit_fact(out, "name", "Name", GCD_TEXT(target->facts.name));
    gcd_emit_fact(out, "runtime", "Runtime", GCD_TEXT(target->facts.runtime));
    gcd_emit_fact(out, "rss_bytes", "RSS", bytes_if_known(target->process.rss_bytes));
    gcd_emit_fact(out, "memory_limit_bytes", "Memory limit", bytes_if_known(room->limit_bytes));
    gcd_emit_fact(out, "memory_free_bytes", "Memory free",
                  room->known ? GCD_BYTES(room->free_bytes) : GCD_NULL);
    bool is_bounded = room->bound_bytes != 0 && room->burst_bytes >= GCD_MB;
    gcd_emit_fact(out, "memory_burst_bytes", is_bounded ? "Kept for its peak" : NULL,
                  is_bounded ? GCD_BYTES(room->burst_bytes) : GCD_NULL);
    bool is_hidden =
        room->limit_hidden || room->found_by_trial || (room->top_hidden && room->limit_bytes == 0);
    gcd_emit_fact(out, "memory_limit_hidden", is_hidden ? "Limit may be hidden" : NULL, GCD_BOOL(is_hidden));
    gcd_emit_fact(out, "oom_group", room->kills_group ? "Killed as a group" : NULL,
                  GCD_BOOL(room->kills_group));
    gcd_emit_fact(out, "cpu_quota_percent", "CPU quota, %",
                  situation->cpu_quota > 0 ? GCD_NUMBER((uint64_t)(situation->cpu_quota * 100 + 0.5))
                                           : GCD_NULL);
    gcd_emit_fact(out, "heap_bytes", "Heap, at most", bytes_if_known(situation->size.bytes));
    gcd_emit_fact(out, "basis", NULL, GCD_TEXT(gcd_basis_text(situation->size.basis)));
    gcd_emit_fact(out, "method", "Method", GCD_TEXT(method_name(plan->method)));
    gcd_emit_fact(out, "method_reason", "Because", GCD_TEXT(plan->method_reason));
    const ep_error *obstacle = &situation->obstacles[GCD_COLLECT_MEMORY];
    bool unreadable = situation->runtime.kind == GCD_RUNTIME_DOTNET && obstacle->status != EP_OK;
    gcd_emit_fact(out, "memory_unreadable", unreadable ? "Memory unreadable" : NULL,
                  GCD_TEXT(unreadable ? obstacle->message : NULL));
    emit_sessions(out, plan);
    gcd_emit_fact(out, "estimated_pause_seconds", "Estimated pause", seconds_if_known(plan->pause_ns));
    gcd_emit_fact(out, "estimated_growth_bytes", "Estimated growth",
                  sized ? GCD_BYTES(plan->growth_bytes) : GCD_NULL);
    gcd_emit_fact(out, "estimated_collector_bytes", "Estimated for gcdump",
                  sized ? GCD_BYTES(plan->our_need) : GCD_NULL);
    gcd_emit_fact(out, "estimated_spill_bytes", plan->spilled_bytes ? "To disk in the pause" : NULL,
                  GCD_BYTES(plan->spilled_bytes));
    gcd_emit_fact(out, "estimated_trace_bytes", "Estimated trace",
                  bytes_if_known(by_events ? situation->estimate.trace_bytes : 0));
    gcd_emit_fact(out, "estimated_dump_bytes", "Estimated dump",
                  bytes_if_known(situation->estimate.dump_bytes));
    gcd_emit_fact(out, "spool", "Spool", GCD_TEXT(gcd_spool_place(&forecast->spool)));
    gcd_emit_fact(out, "spool_in_memory", "Spool is memory", GCD_BOOL(situation->spool.in_memory));
    gcd_emit_fact(out, "spool_free_bytes", "Spool free",
                  situation->spool.free_bytes == UINT64_MAX ? GCD_NULL
                                                            : GCD_BYTES(situation->spool.free_bytes));
}

static void emit_verdict(gcd_emitter *out, const gcd_target *target, const gcd_forecast *forecast,
                         const ep_error *refusal)
{
    const gcd_plan *plan = &forecast->plan;
    const char *effects = effects_of(target, plan);
    gcd_message objection = gcd_message_for(&console, &plan->objection);
    char remedies[256] = "";
    ep_buffer keys = ep_buffer_over(remedies, sizeof remedies - 1);
    for (gcd_remedy remedy = GCD_TRY_FORCE; refusal && remedy < GCD_REMEDY_COUNT; remedy++) {
        if (gcd_offers(refusal, remedy))
            ep_buffer_printf(&keys, "%s%s", keys.size ? " " : "", gcd_remedy_key(remedy));
    }
    gcd_emit_fact(out, "effects", NULL, GCD_TEXT(effects));
    gcd_emit_fact(out, "refusal", NULL, GCD_TEXT(refusal ? objection.text : NULL));
    gcd_emit_fact(out, "refusal_cause", NULL, GCD_TEXT(refusal ? gcd_ground_key(plan->ground) : NULL));
    gcd_emit_fact(out, "remedies", NULL, GCD_TEXT(refusal ? remedies : NULL));
    gcd_emit_blank_line(out);
    if (plan->ground != GCD_NO_GROUND)
        gcd_emit_line(out, GCD_STRONG, "%s: %s.",
                      refusal ? "Would refuse" : "Would go ahead as forced, and otherwise refuse",
                      objection.text);
    gcd_emit_line(out, GCD_PLAIN, "%s", effects);
    gcd_emit_line(out, GCD_FAINT, "The estimates go by %s.", gcd_basis_text(forecast->situation.size.basis));
}

static exit_status dry_run(const arguments *arguments, gcd_target *target, const gcd_collect_options *options)
{
    gcd_forecast forecast;
    ep_error error;
    if (!gcd_rehearse(target, options, &forecast, &error))
        return fail_with(&error);
    gcd_emitter *emitter = result_open(arguments, 0);
    if (!emitter)
        return EXIT_FAILED;
    emit_forecast(emitter, target, &forecast);
    emit_verdict(emitter, target, &forecast, gcd_forecast_refusal(&forecast, options));
    return result_close(emitter, EXIT_DONE);
}

static void tell_outcome(const gcd_collection *result, const gcd_collect_options *options)
{
    const gcd_facts *facts = &result->facts;
    bool to_file = gcd_output_descriptor(options->output) != STDOUT_FILENO;
    gcd_notify(&console, GCD_NOTICE, "wrote %s objects (%s)%s to %s",
               gcd_count_text(facts->totals.objects).text, gcd_bytes_text(result->file_size).text,
               result->method == GCD_COLLECT_MEMORY ? " from its memory"
               : result->method == GCD_COLLECT_CORE ? " from a core"
                                                    : "",
               to_file ? options->output : "standard output");
    if (*facts->process.remark)
        gcd_notify(&console, GCD_WARNING, "%s", facts->process.remark);
    gcd_warn_of_verdict(&console, "the dump", facts);
}

/* With --format, scripts get the same on standard output. */
static exit_status emit_outcome(const arguments *arguments, const gcd_collection *result, const char *path,
                                exit_status status)
{
    gcd_emitter *out = result_open(arguments, 0);
    if (!out)
        return EXIT_FAILED;
    const gcd_facts *facts = &result->facts;
    gcd_emit_fact(out, "file", "File", GCD_TEXT(path));
    gcd_emit_fact(out, "file_bytes", "Size", GCD_BYTES(result->file_size));
    gcd_emit_fact(out, "pid", "PID", GCD_NUMBER(facts->process.pid));
    gcd_emit_fact(out, "objects", "Objects", GCD_COUNT(facts->totals.objects));
    gcd_emit_fact(out, "complete", "Complete", gcd_complete_value(&facts->verdict));
    gcd_emit_fact(out, "pause_seconds", "Pause", seconds_if_known(result->pause_ns));
    gcd_emit_fact(out, "method", "Method", GCD_TEXT(method_name(result->method)));
    gcd_emit_fact(out, "attempts", "Attempts", GCD_NUMBER(result->attempts));
    gcd_emit_fact(out, "process_ended", NULL, GCD_BOOL(result->process_ended));
    return result_close(out, status);
}

static exit_status collect(const arguments *arguments, gcd_target *target, const gcd_collect_options *options)
{
    gcd_notify(&console, GCD_DETAIL, "dumping process %llu (%s, %s)%s%s",
               (unsigned long long)target->facts.pid, target->facts.name, target->facts.runtime,
               *target->socket.path ? " through " : "", target->socket.path);
    gcd_collection result;
    ep_error error;
    bool written = gcd_collect(target, options, NULL, &result, &error);
    tell_pause(&result);
    if (!written)
        return fail_with(&error);
    tell_outcome(&result, options);
    exit_status status = result.facts.verdict.completeness == GCD_INCOMPLETE ? EXIT_INCOMPLETE : EXIT_DONE;
    return option_given(arguments, "format") ? emit_outcome(arguments, &result, options->output, status)
                                             : status;
}

static exit_status check_output(const arguments *arguments)
{
    const char *output = option_text(arguments, "output");
    if (option_flag(arguments, "trace-only") && option_given(arguments, "keep-trace"))
        return fail_usage(arguments, "--trace-only writes the trace to -o, so leave out --keep-trace");
    if (option_flag(arguments, "trace-only") && option_given(arguments, "allocations"))
        return fail_usage(arguments,
                          "a trace cannot hold allocation sites, so leave out --allocations or --trace-only");
    if (!output || gcd_output_descriptor(output) != STDOUT_FILENO || option_flag(arguments, "dry-run"))
        return EXIT_DONE;
    if (isatty(STDOUT_FILENO))
        return fail_usage(arguments, "a terminal would garble the dump; redirect standard output, and leave "
                                     "out the -t of `kubectl exec` or `docker exec`");
    if (option_given(arguments, "format"))
        return fail_usage(arguments, "with -o - standard output holds the dump, so leave out --format");
    return EXIT_DONE;
}

static char *name_output(const char *asked, const gcd_target *target, bool trace_only)
{
    if (!asked || !*asked || asked[strlen(asked) - 1] == '/')
        return gcd_dated_name(asked ? asked : "", target->facts.pid, trace_only ? ".nettrace" : ".gcdump");
    return trace_only ? strdup(asked) : dump_output_path(asked);
}

static exit_status run(const arguments *arguments)
{
    gcd_collect_options options;
    exit_status status = check_output(arguments);
    if (status == EXIT_DONE)
        status = read_collect_options(arguments, &options);
    if (status != EXIT_DONE)
        return status;
    options.timeout_ns = option_number(arguments, "timeout", 0);
    options.kept_trace = option_text(arguments, "keep-trace");
    options.trace_only = option_flag(arguments, "trace-only");
    options.names_from = option_text(arguments, "names-from");

    ep_error error;
    gcd_target *target = gcd_target_open(&options, &error);
    if (!target)
        return fail_with(&error);
    char *output = name_output(option_text(arguments, "output"), target, options.trace_only);
    options.output = output;
    if (!output)
        status = fail_with(&(ep_error){.status = EP_E_MEMORY, .message = "out of memory"});
    else
        status = (option_flag(arguments, "dry-run") ? dry_run : collect)(arguments, target, &options);
    free(output);
    gcd_target_close(target);
    return status;
}

const command collect_command = {
    .name = "collect",
    .synopsis = "-p PID | -n NAME | --diagnostic-port PATH",
    .summary = "Take a heap dump of a running process",
    .description =
        "Takes a heap dump of .NET Core 3.1 or later, of Mono started with --profile=gcdump, or of a program "
        "that links libgcdump-runtime. The heap of .NET 8 or later is copied from its memory, which needs "
        "the "
        "right to trace it: see `gcdump run`. Without that right it comes from the runtime's events where "
        "they are "
        "surely harmless, and otherwise from a core that the runtime writes into a pipe.\n"
        "If no method is safe, the dump is refused with the figures and the ways out. If part of it is lost, "
        "what "
        "is sound is written and marked as incomplete, and the exit status is 3.",
    .options = {target_options, OPTIONS, content_options, sparing_options, format_options},
    .examples = (const example[]){{"gcdump collect -p 4242 -o before.gcdump", "Dump process 4242."},
                                  {"gcdump collect -n Shop --dry-run", "See what a dump would cost."},
                                  {"kubectl exec shop -- /tmp/gcdump collect -p 1 -o - > shop.gcdump",
                                   "Dump a container, with the static binary copied into it."},
                                  {0}},
    .run = run,
};
