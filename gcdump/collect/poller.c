#include "gcdump/collect/poller.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"

#define DEFAULT_IDLE_TIMEOUT (30 * EP_SECOND_NS)
#define PATIENCE_FOR_STOP (10 * EP_SECOND_NS)
#define REPORT_INTERVAL (200 * EP_MILLISECOND_NS)
#define STREAM_STEP GCD_MB

enum {
    MOMENT_MS = 50,
    CHUNK_SIZE = 256 * 1024, /* About what a socket holds. */
};

void gcd_poller_start(gcd_poller *poller, const gcd_collect_options *options)
{
    uint64_t now = ep_now_ns();
    *poller = (gcd_poller){.options = options,
                           .started_ns = now,
                           .heard_ns = now,
                           .reported_ns = now,
                           .activity = "waiting for an answer",
                           .stream = -1,
                           .side_stream = -1};
}

static void end_stream(int *stream)
{
    if (*stream >= 0)
        close(*stream);
    *stream = -1;
}

void gcd_poller_stop(gcd_poller *poller)
{
    end_stream(&poller->stream);
    end_stream(&poller->side_stream);
    if (poller->follower) {
        gcd_trace_progress last = {0};
        (void)gcd_follower_poll(poller->follower, &last, &(ep_error){0});
        poller->spool->cleared = last.read_bytes;
        gcd_follower_close(poller->follower);
    }
    poller->follower = NULL;
    poller->spool = NULL;
    poller->side_sink = (gcd_sink){0};
}

bool gcd_poller_attach(gcd_poller *poller, gcd_spool *spool, ep_error *error)
{
    poller->spool = spool;
    poller->progress = (gcd_trace_progress){0};
    poller->follower = gcd_follower_open(spool->fd, error);
    return poller->follower != NULL;
}

static bool append(void *spool, const void *bytes, size_t size, ep_error *error)
{
    return !spool || gcd_spool_append(spool, bytes, size, error);
}

static bool drain(int *stream, gcd_sink sink, ep_error *error)
{
    uint8_t chunk[CHUNK_SIZE];
    ssize_t count = read(*stream, chunk, sizeof chunk);
    if (count > 0)
        return !sink.take || sink.take(sink.context, chunk, (size_t)count, error);
    if (count == 0 || (errno != EAGAIN && errno != EINTR))
        end_stream(stream);
    return true;
}

static bool check_deadlines(const gcd_poller *poller, uint64_t now, ep_error *error)
{
    const gcd_collect_options *options = poller->options;
    if (options->cancelled && *options->cancelled)
        return ep_fail(error, EP_E_CANCELLED, "interrupted while %s%s", poller->activity,
                       options->buffering == GCD_BUFFERING_BLOCK ? "" : "; the process runs on");
    if (options->timeout_ns != 0 && now - poller->started_ns >= options->timeout_ns) {
        ep_error_set(error, EP_E_TIMEOUT, "timed out after %s while %s",
                     gcd_duration_text(options->timeout_ns).text, poller->activity);
        return gcd_advise(error, GCD_TRY_TIMEOUT, "{}, or leave it out");
    }
    uint64_t idle_limit =
        options->idle_timeout_ns ? options->idle_timeout_ns : DEFAULT_IDLE_TIMEOUT + poller->allowance_ns;
    if (now - poller->heard_ns < idle_limit)
        return true;
    ep_error_set(error, EP_E_TIMEOUT, "timed out after %s of silence while %s",
                 gcd_duration_text(idle_limit).text, poller->activity);
    return gcd_advise(error, GCD_TRY_IDLE_TIMEOUT,
                      "if the process is only slow, {}; if it is frozen, in a debugger, suspended at "
                      "start-up, or held by a "
                      "tool that does not read its trace, release it");
}

static bool follow(gcd_poller *poller, ep_error *error)
{
    return !poller->follower || gcd_follower_poll(poller->follower, &poller->progress, error);
}

static bool report(gcd_poller *poller, uint64_t now, ep_error *error)
{
    if (now - poller->reported_ns < REPORT_INTERVAL)
        return true;
    poller->reported_ns = now;
    if (!follow(poller, error))
        return false;
    gcd_short_text elapsed = gcd_duration_text(now - poller->started_ns);
    if (poller->spool && poller->progress.objects > 0)
        gcd_notify(poller->options->observer, GCD_PROGRESS, "received %s objects, %s (%s)",
                   gcd_count_text(poller->progress.objects).text, gcd_bytes_text(poller->spool->size).text,
                   elapsed.text);
    else if (poller->spool && poller->progress.walked > 0)
        gcd_notify(poller->options->observer, GCD_PROGRESS, "walked %s objects in a copy of the process (%s)",
                   gcd_count_text(poller->progress.walked).text, elapsed.text);
    else
        gcd_notify(poller->options->observer, GCD_PROGRESS, "%s (%s)", poller->activity, elapsed.text);
    return true;
}

/* Only what the follower is done with may go. That holds back the trace of a request that was ignored, too.
 */
static bool stream_out(gcd_poller *poller, ep_error *error)
{
    gcd_spool *spool = poller->spool;
    if (!spool || !spool->stream_path)
        return true;
    if (spool->size - spool->released >= STREAM_STEP) {
        if (!follow(poller, error))
            return false;
        if (poller->progress.objects > 0 || poller->progress.gc_started)
            spool->released = poller->progress.read_bytes;
    }
    return gcd_spool_send(spool, error);
}

/* Leaves in awaited->revents whether that descriptor is ready. While the reader of a trace that streams is
 * too far behind, the runtime's buffer has to take the strain. */
static bool poll_once(gcd_poller *poller, struct pollfd *awaited, ep_error *error)
{
    gcd_spool *spool = poller->spool;
    bool has_unsent = spool && spool->stream.path && spool->sent < spool->released;
    struct pollfd watched[] = {
        *awaited,
        {.fd = has_unsent && gcd_spool_is_backed_up(spool) ? -1 : poller->stream, .events = POLLIN},
        {.fd = poller->side_stream, .events = POLLIN},
        {.fd = has_unsent ? spool->stream.fd : -1, .events = POLLOUT}};
    int ready = poll(watched, EP_COUNT_OF(watched), MOMENT_MS);
    if (ready < 0 && errno != EINTR)
        return ep_fail_errno(error, "cannot wait for the process");
    *awaited = watched[0];
    if ((watched[1].revents && !drain(&poller->stream, (gcd_sink){append, spool}, error)) ||
        (watched[2].revents && !drain(&poller->side_stream, poller->side_sink, error)) ||
        !stream_out(poller, error))
        return false;
    uint64_t now = ep_now_ns();
    if (ready > 0)
        poller->heard_ns = now;
    return check_deadlines(poller, now, error) && report(poller, now, error);
}

static bool wait_for(void *context, int fd, short events, ep_error *error)
{
    struct pollfd awaited = {.fd = fd, .events = events};
    do {
        if (!poll_once(context, &awaited, error))
            return false;
    } while (fd >= 0 && !awaited.revents);
    return true;
}

ep_ipc_waiter gcd_poller_waiter(gcd_poller *poller)
{
    return (ep_ipc_waiter){.wait = wait_for, .context = poller};
}

bool gcd_poller_step(gcd_poller *poller, ep_error *error)
{
    bool has_stream = poller->stream >= 0 || !poller->spool;
    return (!has_stream || wait_for(poller, -1, 0, error)) && follow(poller, error);
}

bool gcd_poller_read_to_end(gcd_poller *poller, ep_error *error)
{
    /* Not only up to the hang-up: a child of the process may have inherited the socket. */
    do {
        if (!gcd_poller_step(poller, error))
            return false;
    } while (poller->stream >= 0 && !poller->progress.stream_ended);
    return true;
}

void gcd_poller_discard_rest(gcd_poller *poller)
{
    const gcd_collect_options patience = {.idle_timeout_ns = PATIENCE_FOR_STOP};
    gcd_poller discarding;
    ep_error ignored;
    gcd_poller_start(&discarding, &patience);
    discarding.side_stream = poller->stream;
    poller->stream = -1;
    while (discarding.side_stream >= 0 && gcd_poller_step(&discarding, &ignored))
        continue;
    gcd_poller_stop(&discarding);
}
