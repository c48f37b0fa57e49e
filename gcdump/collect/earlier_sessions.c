#include "gcdump/collect/earlier_sessions.h"

#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/event_type.h"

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
