#include "gcdump/collect/pump.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/units.h"

#define DEFAULT_IDLE_TIMEOUT (30 * EP_SECOND_NS)
#define REPORT_INTERVAL (200 * EP_MILLISECOND_NS)

enum {
    MOMENT_MS = 50,
    CHUNK_SIZE = 256 * 1024, /* About what a socket holds. */
};

void gcd_pump_start(gcd_pump *pump, const gcd_collect_options *options)
{
    uint64_t now = ep_now_ns();
    *pump = (gcd_pump){.options = options,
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

void gcd_pump_stop(gcd_pump *pump)
{
    end_stream(&pump->stream);
    end_stream(&pump->side_stream);
    if (pump->follower)
        gcd_follower_close(pump->follower);
    pump->follower = NULL;
    pump->spool = NULL;
}

bool gcd_pump_attach(gcd_pump *pump, gcd_spool *spool, ep_error *error)
{
    pump->spool = spool;
    pump->progress = (gcd_trace_progress){0};
    pump->follower = gcd_follower_open(spool->fd, error);
    return pump->follower != NULL;
}

/* A NULL spool discards. */
static bool drain(int *stream, gcd_spool *spool, ep_error *error)
{
    uint8_t chunk[CHUNK_SIZE];
    ssize_t count = read(*stream, chunk, sizeof chunk);
    if (count > 0)
        return !spool || gcd_spool_append(spool, chunk, (size_t)count, error);
    if (count == 0 || (errno != EAGAIN && errno != EINTR))
        end_stream(stream);
    return true;
}

static bool may_go_on(const gcd_pump *pump, uint64_t now, ep_error *error)
{
    const gcd_collect_options *options = pump->options;
    if (options->cancelled && *options->cancelled)
        return ep_fail(error, EP_E_CANCELLED, "interrupted while %s; the process runs on", pump->activity);
    if (options->timeout_ns != 0 && now - pump->started_ns >= options->timeout_ns)
        return ep_fail(error, EP_E_TIMEOUT, "timed out after %s while %s; raise -t, or leave it out",
                       gcd_duration_text(options->timeout_ns).text, pump->activity);
    uint64_t idle_limit =
        options->idle_timeout_ns ? options->idle_timeout_ns : DEFAULT_IDLE_TIMEOUT + pump->allowance_ns;
    if (now - pump->heard_ns >= idle_limit)
        return ep_fail(error, EP_E_TIMEOUT,
                       "timed out after %s of silence while %s; if the process is only slow, raise "
                       "--idle-timeout; if it is frozen, in a debugger, suspended at start-up, or held by a "
                       "tool that does not read its trace, release it",
                       gcd_duration_text(idle_limit).text, pump->activity);
    return true;
}

static bool follow(gcd_pump *pump, ep_error *error)
{
    return !pump->follower || gcd_follower_poll(pump->follower, &pump->progress, error);
}

static bool report(gcd_pump *pump, uint64_t now, ep_error *error)
{
    if (now - pump->reported_ns < REPORT_INTERVAL)
        return true;
    pump->reported_ns = now;
    if (!follow(pump, error))
        return false;
    gcd_short_text elapsed = gcd_duration_text(now - pump->started_ns);
    if (pump->spool && pump->progress.objects > 0)
        gcd_notify(pump->options->observer, GCD_PROGRESS, "received %s objects, %s (%s)",
                   gcd_count_text(pump->progress.objects).text, gcd_bytes_text(pump->spool->size).text,
                   elapsed.text);
    else
        gcd_notify(pump->options->observer, GCD_PROGRESS, "%s (%s)", pump->activity, elapsed.text);
    return true;
}

/* Leaves in awaited->revents whether that descriptor is ready. */
static bool turn(gcd_pump *pump, struct pollfd *awaited, ep_error *error)
{
    struct pollfd watched[] = {
        *awaited, {.fd = pump->stream, .events = POLLIN}, {.fd = pump->side_stream, .events = POLLIN}};
    int ready = poll(watched, EP_COUNT_OF(watched), MOMENT_MS);
    if (ready < 0 && errno != EINTR)
        return ep_fail_errno(error, "cannot wait for the process");
    *awaited = watched[0];
    if (watched[1].revents && !drain(&pump->stream, pump->spool, error))
        return false;
    if (watched[2].revents && !drain(&pump->side_stream, NULL, error))
        return false;
    uint64_t now = ep_now_ns();
    if (ready > 0)
        pump->heard_ns = now;
    return may_go_on(pump, now, error) && report(pump, now, error);
}

static bool wait_for(void *context, int fd, short events, ep_error *error)
{
    struct pollfd awaited = {.fd = fd, .events = events};
    do {
        if (!turn(context, &awaited, error))
            return false;
    } while (fd >= 0 && !awaited.revents);
    return true;
}

ep_ipc_waiter gcd_pump_waiter(gcd_pump *pump)
{
    return (ep_ipc_waiter){.wait = wait_for, .context = pump};
}

bool gcd_pump_step(gcd_pump *pump, ep_error *error)
{
    bool has_stream = pump->stream >= 0 || !pump->spool;
    return (!has_stream || wait_for(pump, -1, 0, error)) && follow(pump, error);
}
