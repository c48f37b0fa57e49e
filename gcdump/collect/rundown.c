#include "gcdump/collect/rundown.h"

#include <sys/param.h>

#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/nettrace/reader.h"
#include "gcdump/collect/earlier_sessions.h"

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
static bool shows_collectible(ep_trace_reader *reader, const ep_trace_event *event)
{
    if (ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_ASSEMBLY])) {
        ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
        ep_assembly assembly = {0};
        ep_code_assembly(&payload, &assembly);
        return assembly.flags & EP_ASSEMBLY_COLLECTIBLE;
    }
    if (!ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_METHOD]))
        return false;
    ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
    ep_method method = {0};
    char type[sizeof OWNER_OF_COLLECTIBLES + 1];
    ep_code_method(&payload, &method);
    GCD_SET_TEXT(type, method.name.type);
    return strcmp(type, OWNER_OF_COLLECTIBLES) == 0;
}

static bool read_lists(gcd_target *target, const gcd_spool *spool, gcd_unloading *unloading, ep_error *error)
{
    ep_trace_reader *reader = ep_trace_open(spool->fd, error);
    if (!reader)
        return false;
    ep_trace_event event;
    ep_trace_step step = EP_TRACE_EVENT;
    while (!target->has_made_collectible && (step = ep_trace_next(reader, &event, NULL)) == EP_TRACE_EVENT)
        target->has_made_collectible = shows_collectible(reader, &event);
    bool is_whole = step == EP_TRACE_END && ep_trace_lost_events(reader) == 0;
    ep_trace_close(reader);
    if (!is_whole && !target->has_made_collectible)
        gcd_notify(
            target->poller.options->observer, GCD_NOTICE,
            "part of the process's list of assemblies was lost, so it is taken to have collectible ones");
    *unloading = is_whole ? GCD_UNLOADING_NONE : GCD_UNLOADING_POSSIBLE;
    return true;
}

bool gcd_ask_for_assemblies(gcd_target *target, const gcd_plan *plan, gcd_unloading *unloading,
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
    ok = ok && read_lists(target, &spool, unloading, error);
    gcd_spool_close(&spool);
    return ok;
}
