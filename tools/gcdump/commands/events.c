#include "gcdump/base/units.h"
#include "gcdump/report/events/views.h"
#include "gcdump/sources/unpack/input.h"
#include "tools/gcdump/console.h"

enum {
    TABLE_ROWS = 50
};

static const option OPTIONS[] = {
    {"summary", 0, OPTION_FLAG, NULL, "Count the events by provider and name."},
    {"jit", 0, OPTION_FLAG, NULL, "List the bytes of code that the JIT made for each method."},
    {"provider", 0, OPTION_TEXT, "TEXT", "Only providers whose name holds this, in any case."},
    {"event", 0, OPTION_TEXT, "TEXT|ID",
     "Only events whose name holds this, in any case, or that have this id."},
    {"thread", 0, OPTION_COUNT, "ID", "Only the events of this thread."},
    {"from", 0, OPTION_DURATION, "TIME", "Only events from this long after the start of the trace."},
    {"to", 0, OPTION_DURATION, "TIME", "Only events up to this long after the start."},
    {"stacks", 0, OPTION_FLAG, NULL, "Give each event's stack, named by the trace's own method events."},
    {"all-fields", 0, OPTION_FLAG, NULL, "In a table too, give every field of a long event."},
    {0},
};

static bool emit_view(const arguments *arguments, gcd_emitter *emitter, gcd_trace_walk *walk, ep_error *error)
{
    if (option_flag(arguments, "summary"))
        return gcd_emit_event_summary(emitter, walk, error);
    if (option_flag(arguments, "jit"))
        return gcd_emit_jit_summary(emitter, walk, error);
    gcd_event_list_options options = {.limit = result_row_limit(arguments, TABLE_ROWS),
                                      .stacks = option_flag(arguments, "stacks"),
                                      .all_fields = option_flag(arguments, "all-fields"),
                                      .more_hint = "; --all shows them, and --summary counts them"};
    return gcd_emit_event_list(emitter, walk, &options, error);
}

/* The list makes its own cut, by events, and in a table a frame takes a row too. */
static gcd_emitter *open_emitter(const arguments *arguments, ep_error *error)
{
    gcd_emitter *emitter = result_open(arguments, TABLE_ROWS);
    if (!emitter || !option_flag(arguments, "stacks") || result_format(arguments) != GCD_FORMAT_TABLE)
        return emitter;
    gcd_emit_options uncut = *gcd_emit_settings(emitter);
    uncut.row_limit = 0;
    (void)gcd_emit_close(emitter, NULL);
    emitter = gcd_emit_open(stdout, &uncut, error);
    if (!emitter)
        fail_with(error);
    return emitter;
}

static exit_status show(const arguments *arguments, gcd_trace_walk *walk, const char *name)
{
    ep_error error;
    gcd_emitter *emitter = open_emitter(arguments, &error);
    if (!emitter)
        return EXIT_FAILED;
    if (!emit_view(arguments, emitter, walk, &error)) {
        ep_error_prefix(&error, "%s", name);
        return result_close(emitter, fail_with(&error));
    }
    exit_status status = result_close(emitter, EXIT_DONE);
    uint64_t lost = ep_trace_lost_events(walk->reader);
    if (lost > 0)
        gcd_notify(&console, GCD_WARNING, "%s: the runtime dropped %s events; record with a larger buffer",
                   name, gcd_count_text(lost).text);
    if (!walk->whole)
        gcd_notify(&console, GCD_WARNING, "%s: only the events before this are shown: %s", name,
                   walk->stop.message);
    return status;
}

static exit_status run(const arguments *arguments)
{
    if (option_flag(arguments, "summary") + option_flag(arguments, "jit") + option_flag(arguments, "stacks") >
        1)
        return fail_usage(arguments, "give only one of --summary, --jit and --stacks");
    gcd_event_filter filter = {.provider = option_text(arguments, "provider"),
                               .event = option_text(arguments, "event"),
                               .by_thread = option_given(arguments, "thread"),
                               .thread_id = option_number(arguments, "thread", 0),
                               .from_ns = option_number(arguments, "from", 0),
                               .to_ns = option_number(arguments, "to", 0)};
    gcd_input input;
    gcd_trace_walk walk = {0};
    ep_error error;
    if (!gcd_input_open(&input, arguments->operands[0], &error))
        return fail_with(&error);
    gcd_input_tell_choice(&input, &console);
    const char *name = input.name;
    bool opened =
        input.kind == GCD_INPUT_NETTRACE
            ? gcd_walk_open(&walk, input.fd, &filter, &error)
            : ep_fail(&error, EP_E_UNSUPPORTED,
                      "%s is a .gcdump, which holds no events; `gcdump collect --keep-trace` keeps the "
                      "trace that a dump is made from",
                      name);
    exit_status status = opened ? show(arguments, &walk, name) : fail_with(&error);
    gcd_walk_close(&walk);
    gcd_input_close(&input);
    return status;
}

const command events_command = {
    .name = "events",
    .synopsis = "TRACE",
    .summary = "Decode the events of any .nettrace",
    .description =
        "Lists a trace's events in time order, with their fields: those of the runtime's GC, loader, JIT, "
        "exception and threading events, of Mono's profiler provider, and of any EventSource that describes "
        "its own. Bytes that no known layout explains are given in hexadecimal as the field Undecoded.\n"
        "Every view also gives the number of events that the runtime dropped. A trace that is cut short is "
        "shown as far as it goes.",
    .min_operands = 1,
    .max_operands = 1,
    .options = {OPTIONS, format_options, top_options},
    .examples = (const example[]){{"gcdump events app.nettrace --summary", "See what a trace holds."},
                                  {"gcdump events app.nettrace --event Exception --stacks",
                                   "List the exceptions, and where they were thrown."},
                                  {"gcdump events app.nettrace --jit --top 10",
                                   "Find the methods that take the most code."},
                                  {0}},
    .run = run,
};
