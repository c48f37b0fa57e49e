/* The short sessions around a dump. */
#include "gcdump/collect/sessions.h"

#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/events/event_type.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/nettrace/reader.h"

/* Waits for what an earlier client left behind in CoreCLR. A session whose client has died ends only at its
 * next write, and before .NET 10 its end forces collections. */

/* Starting a thread takes far less, unless the world is stopped. */
#define SLOW_START (30 * EP_MILLISECOND_NS)
/* A session's thread looks for work every 100 ms. */
#define QUIET_TIME (300 * EP_MILLISECOND_NS)

enum {
    MAX_PROBES = 30
};

/* Runs a session that asks for no event. Its thread cannot be made during a collection, and making
 * it gives any abandoned session of ours an event to fail on. */
static bool probe(gcd_target *target, const char *provider_name, bool *was_slow, ep_error *error)
{
    ep_ipc_provider provider = {.name = ep_text_of(provider_name), .level = EP_LEVEL_INFORMATIONAL};
    ep_ipc_tracing request = {
        .buffer_mb = 1, .format = EP_IPC_FORMAT_NETTRACE, .provider_count = 1, .providers = &provider};
    uint64_t start = ep_now_ns();
    uint64_t id = 0;
    int stream = ep_ipc_start_session(&target->client, &request, &id, error);
    if (stream < 0)
        return false;
    bool started = gcd_target_await_server(target, error);
    *was_slow = ep_now_ns() - start >= SLOW_START;
    /* Even after a failure: this session has no event by which to notice that we are gone. What
     * little it writes fits in the socket unread. */
    ep_error ignored;
    int connection = ep_ipc_request_stop(&target->client, id, started ? error : &ignored);
    bool stopped =
        connection >= 0 && ep_ipc_await_stop(&target->client, connection, started ? error : &ignored);
    close(stream);
    return started && stopped;
}

static bool await_quiet(gcd_target *target, ep_error *error)
{
    bool disturbed = target->had_other_clients;
    uint64_t quiet_since = ep_now_ns();
    for (int i = 0; i < MAX_PROBES; i++) {
        bool was_slow = false;
        if (!probe(target, GCD_UNKNOWN_PROVIDER, &was_slow, error))
            return false;
        disturbed |= was_slow;
        if (was_slow)
            quiet_since = ep_now_ns();
        if (!disturbed || ep_now_ns() - quiet_since >= QUIET_TIME)
            break;
        if (!gcd_poller_step(&target->poller, error))
            return false;
    }
    return true;
}

/* The runtime forgets which types it has named only when its provider changes with the Type keyword
 * off. The end of a session does not always count: not before .NET 10, nor beside a listener for GC events.
 */
static bool reset_type_names(gcd_target *target, ep_error *error)
{
    bool was_slow = false;
    return probe(target, EP_RUNTIME_PROVIDER, &was_slow, error);
}

bool gcd_await_earlier_sessions(gcd_target *target, ep_error *error)
{
    const gcd_behaviour *behaviour = target->behaviour;
    if (!behaviour->remembers_types)
        return true;
    target->poller.activity = "waiting for earlier sessions to end";
    bool may_be_busy = gcd_stopping_collects(behaviour) || target->had_other_clients;
    return (!may_be_busy || await_quiet(target, error)) && reset_type_names(target, error);
}

/* The lists of methods and assemblies that a runtime sends when a session ends. */

/* Of a large service's rundown with its methods. */
#define LIKELY_SIZE_MB 16U
/* The runtime makes one of these for each collectible assembly or context, and for nothing else. */
#define OWNER_OF_COLLECTIBLES "System.Reflection.LoaderAllocator"

bool gcd_stop_with_rundown(gcd_target *target, uint64_t session, ep_error *error)
{
    gcd_poller *poller = &target->poller;
    /* A session whose stream has ended is gone, and its id may be another's by now. */
    if (poller->stream < 0)
        return true;
    poller->heard_ns = ep_now_ns();
    int connection = ep_ipc_request_stop(&target->client, session, error);
    bool ok = connection >= 0 && ep_ipc_await_stop(&target->client, connection, error) &&
              gcd_poller_read_to_end(poller, error);
    if (!ok && connection >= 0 && target->behaviour->has_fragile_stop)
        gcd_poller_discard_rest(poller);
    return ok;
}

static bool list_assemblies(gcd_target *target, uint32_t buffer_mb, ep_error *error)
{
    ep_ipc_provider provider = {.name = ep_text_of(GCD_UNKNOWN_PROVIDER), .level = EP_LEVEL_INFORMATIONAL};
    const ep_ipc_tracing request = {.buffer_mb = buffer_mb,
                                    .format = EP_IPC_FORMAT_NETTRACE,
                                    .rundown_keywords =
                                        GCD_RUNDOWN_OF_MODULES | EP_KEYWORD_JIT | EP_KEYWORD_PRECOMPILED,
                                    .provider_count = 1,
                                    .providers = &provider};
    uint64_t session = 0;
    target->poller.activity = "waiting for the list of assemblies";
    target->poller.stream = ep_ipc_start_session(&target->client, &request, &session, error);
    return target->poller.stream >= 0 && gcd_stop_with_rundown(target, session, error);
}

/* A process that makes and drops assemblies all the time may have none at this instant. But a method stays in
 * the list once it has run. */
static void note_listed(ep_trace_reader *reader, const ep_trace_event *event, gcd_target *target,
                        gcd_situation *situation)
{
    if (ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_ASSEMBLY])) {
        ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
        ep_assembly assembly = {0};
        ep_code_assembly(&payload, &assembly);
        target->has_made_collectible |= (assembly.flags & EP_ASSEMBLY_COLLECTIBLE) != 0;
    } else if (ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_METHOD])) {
        ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
        ep_method method = {0};
        char type[64], name[64];
        ep_code_method(&payload, &method);
        GCD_SET_TEXT(type, method.name.type);
        GCD_SET_TEXT(name, method.name.name);
        target->has_made_collectible |= strcmp(type, OWNER_OF_COLLECTIBLES) == 0;
        situation->uses_no_gc_regions |= strcmp(type, "System.GC") == 0 && strstr(name, "StartNoGCRegion");
    }
}

static bool read_lists(gcd_target *target, const gcd_spool *spool, gcd_situation *situation, ep_error *error)
{
    ep_trace_reader *reader = ep_trace_open(spool->fd, error);
    if (!reader)
        return false;
    ep_trace_event event;
    ep_trace_step step = EP_TRACE_EVENT;
    while (!target->has_made_collectible && (step = ep_trace_next(reader, &event, NULL)) == EP_TRACE_EVENT)
        note_listed(reader, &event, target, situation);
    bool is_whole = step == EP_TRACE_END && ep_trace_lost_events(reader) == 0;
    ep_trace_close(reader);
    if (!is_whole && !target->has_made_collectible)
        gcd_notify(
            target->poller.options->observer, GCD_NOTICE,
            "part of the process's list of assemblies was lost, so it is taken to have collectible ones");
    situation->unloading = is_whole ? GCD_UNLOADING_NONE : GCD_UNLOADING_POSSIBLE;
    return true;
}

bool gcd_ask_for_assemblies(gcd_target *target, const gcd_plan *plan, gcd_situation *situation,
                            ep_error *error)
{
    gcd_poller *poller = &target->poller;
    const gcd_collect_options place = {.spool_folder = poller->options->spool_folder};
    gcd_spool spool;
    /* A rundown names the runtime's provider, and so would set off an abandoned trigger. */
    if (!gcd_await_earlier_sessions(target, error) ||
        !gcd_spool_open(&spool, &place, LIKELY_SIZE_MB * GCD_MB, error))
        return false;
    spool.limit = plan->spool_limit;
    /* A small buffer that the user chose for the dump must not cut the list short. */
    uint32_t buffer_mb = MAX(plan->buffer_mb, poller->options->buffer_bytes ? LIKELY_SIZE_MB : 0);
    bool ok = gcd_poller_attach(poller, &spool, error) && list_assemblies(target, buffer_mb, error);
    target->had_other_clients = !ok;
    gcd_poller_stop(poller);
    ok = ok && read_lists(target, &spool, situation, error);
    gcd_spool_close(&spool);
    return ok;
}

/* Asks .NET for its GC counters, as dotnet-counters does. */

#define PATIENCE (5 * EP_SECOND_NS)
/* The runtime gives the heap's size and the working set in millions of bytes. */
#define HEAP_SIZE_UNIT 1e6

enum {
    HEAP,
    FREE_PERCENT,
    GENERATION_0,
    GENERATION_1,
    GENERATION_2,
    LARGE,
    PINNED,
    WORKING_SET,
    COUNTER_COUNT,
    ALL_SEEN = (1 << COUNTER_COUNT) - 1,
};

static const char *const NAMES[COUNTER_COUNT] = {"gc-heap-size", "gc-fragmentation", "gen-0-size",
                                                 "gen-1-size",   "gen-2-size",       "loh-size",
                                                 "poh-size",     "working-set"};

static const ep_event_type GC_SETTINGS = {.provider = EP_RUNDOWN_PROVIDER, .id = 10};

typedef struct readings {
    double values[COUNTER_COUNT];
    unsigned seen;         /* A bit for each. */
    size_t current;        /* The counter that this event is about; its name comes before its value. */
    uint64_t *limit_bytes; /* NULL if that is not wanted. */
} readings;

static void read_field(void *context, const ep_field *field)
{
    readings *found = context;
    const char *dot = strrchr(field->name, '.');
    const char *name = dot ? dot + 1 : field->name;
    char text[64];
    GCD_SET_TEXT(text, field->text);
    if (strcmp(name, "Name") == 0) {
        for (found->current = 0; found->current < COUNTER_COUNT; found->current++) {
            if (strcmp(text, NAMES[found->current]) == 0)
                break;
        }
    } else if (strcmp(name, "Mean") == 0 && found->current < COUNTER_COUNT) {
        double value = strtod(text, NULL);
        found->values[found->current] = value > 0 && value < HEAP_SIZE_UNIT * HEAP_SIZE_UNIT ? value : 0;
        found->seen |= 1U << found->current;
    }
}

/* In a container the GC limits its heap to three quarters of the memory, unless its settings say otherwise.
 */
static void read_settings(ep_codec *payload, uint64_t *limit_bytes)
{
    const uint32_t limit_is_configured = 0x8;
    uint64_t heap_limit = 0, size = 0;
    uint32_t percent = 0, flags = limit_is_configured;
    ep_code_u64(payload, "HardLimit", &heap_limit);
    for (int i = 0; i < 4; i++)
        ep_code_u64(payload, "size", &size);
    ep_code_u32(payload, "HighMemPercentConfig", &percent);
    ep_code_u32(payload, "BitSettings", &flags);
    if (heap_limit != 0 && !(flags & limit_is_configured))
        *limit_bytes = gcd_scaled(heap_limit, 4.0 / 3);
}

static void read_events(ep_trace_reader *reader, readings *found)
{
    ep_trace_event event;
    while (ep_trace_next(reader, &event, NULL) == EP_TRACE_EVENT) {
        ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
        if (found->limit_bytes && ep_trace_event_is(&event, &GC_SETTINGS)) {
            read_settings(&payload, found->limit_bytes);
            continue;
        }
        payload.visit = read_field;
        payload.visit_context = found;
        found->current = COUNTER_COUNT;
        (void)ep_trace_list_fields(event.metadata, &payload);
    }
}

static bool await_readings(gcd_poller *poller, ep_trace_reader *reader, readings *found, ep_error *error)
{
    uint64_t start = ep_now_ns();
    while (found->seen != ALL_SEEN) {
        if (poller->stream < 0 || ep_now_ns() - start >= PATIENCE)
            return ep_fail(error, EP_E_NOT_FOUND, "the runtime sent no counters");
        if (!gcd_poller_step(poller, error))
            return false;
        read_events(reader, found);
    }
    return true;
}

static bool run_session(gcd_target *target, ep_trace_reader *reader, readings *found, ep_error *error)
{
    /* A shorter interval would stay in force for the process's other listeners. */
    ep_ipc_provider provider = {.name = ep_text_of("System.Runtime"),
                                .level = EP_LEVEL_INFORMATIONAL,
                                .arguments = ep_text_of("EventCounterIntervalSec=1")};
    ep_ipc_tracing request = {.buffer_mb = 1,
                              .format = EP_IPC_FORMAT_NETTRACE,
                              .rundown_keywords = found->limit_bytes ? EP_KEYWORD_GC : 0,
                              .provider_count = 1,
                              .providers = &provider};
    uint64_t id = 0;
    target->poller.activity = "waiting for the GC's counters";
    target->poller.stream = ep_ipc_start_session(&target->client, &request, &id, error);
    if (target->poller.stream < 0)
        return false;
    bool read = await_readings(&target->poller, reader, found, error);
    ep_error ignored;
    if (gcd_stop_with_rundown(target, id, &ignored))
        read_events(reader, found);
    return read;
}

bool gcd_read_gc_counters(gcd_target *target, gcd_gc_counters *counters, uint64_t *limit_bytes,
                          ep_error *error)
{
    gcd_spool spool;
    if ((limit_bytes && !gcd_await_earlier_sessions(target, error)) ||
        !gcd_spool_open(&spool, &(gcd_collect_options){0}, GCD_MB, error))
        return false;
    readings found = {0};
    found.limit_bytes = limit_bytes;
    ep_trace_reader *reader = ep_trace_open(spool.fd, error);
    bool read = reader && gcd_poller_attach(&target->poller, &spool, error) &&
                run_session(target, reader, &found, error);
    gcd_poller_stop(&target->poller);
    if (reader)
        ep_trace_close(reader);
    gcd_spool_close(&spool);

    const double *values = found.values;
    *counters = (gcd_gc_counters){
        .heap_bytes = (uint64_t)(values[HEAP] * HEAP_SIZE_UNIT),
        .small_generations_bytes =
            (uint64_t)(values[GENERATION_0] + values[GENERATION_1] + values[GENERATION_2]),
        .large_generations_bytes = (uint64_t)(values[LARGE] + values[PINNED]),
        .young_bytes = (uint64_t)(values[GENERATION_0] + values[GENERATION_1]),
        .working_set_bytes = (uint64_t)(values[WORKING_SET] * HEAP_SIZE_UNIT),
        .free_share = values[FREE_PERCENT] < 100 ? values[FREE_PERCENT] / 100 : 1,
    };
    return read;
}
