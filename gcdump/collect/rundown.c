#include "gcdump/collect/rundown.h"

#include "eventpipe/base/io.h"
#include "eventpipe/events/event_type.h"
#include "gcdump/collect/earlier_sessions.h"

/* Of a large service's rundown with its methods. */
#define LIKELY_SIZE (16 * GCD_MB)
/* Libraries such as System.Linq.Expressions emit one collectible assembly each, and never let it go. */
#define KEPT_FOR_GOOD 4U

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
                                    .rundown_keywords = GCD_RUNDOWN_OF_MODULES,
                                    .provider_count = 1,
                                    .providers = &provider};
    uint64_t session = 0;
    target->poller.activity = "waiting for the list of assemblies";
    target->poller.stream = ep_ipc_start_session(&target->client, &request, &session, error);
    return target->poller.stream >= 0 && gcd_stop_with_rundown(target, session, error);
}

bool gcd_ask_for_assemblies(gcd_target *target, const gcd_plan *plan, gcd_situation *situation,
                            ep_error *error)
{
    gcd_poller *poller = &target->poller;
    const gcd_collect_options place = {.spool_folder = poller->options->spool_folder};
    gcd_spool spool;
    /* A rundown names the runtime's provider, and so would set off an abandoned trigger. */
    if (!gcd_await_earlier_sessions(target, error) || !gcd_spool_open(&spool, &place, LIKELY_SIZE, error))
        return false;
    spool.limit = plan->spool_limit;
    bool ok = gcd_poller_attach(poller, &spool, error) && list_assemblies(target, plan->buffer_mb, error);
    target->had_other_clients = !ok;
    const gcd_trace_progress *listed = &poller->progress;
    situation->has_collectible_assemblies |= listed->collectible_loaded + listed->collectible_emitted > 0;
    situation->may_unload = listed->collectible_loaded > 0 || listed->collectible_emitted > KEPT_FOR_GOOD;
    if (ok && !situation->has_collectible_assemblies && listed->lost_events > 0)
        gcd_notify(poller->options->observer, GCD_WARNING,
                   "part of the process's list of assemblies was lost, so collectible ones may go unseen");
    gcd_poller_stop(poller);
    gcd_spool_close(&spool);
    return ok;
}
