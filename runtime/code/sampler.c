#include "runtime/code/sampler.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/ipc/message.h"
#include "eventpipe/server/session.h"
#include "runtime/code/emitter.h"

enum {
    SAMPLES_PER_SECOND = 1000,
    /* Readers show a thread only if it has two samples, and dotnet-stack stops its session after 10 ms. So
     * a session lasts until some thread has many, and until none that lacks its two is waiting for a core. */
    LEAST_SAMPLES = 2,
    ENOUGH_SAMPLES = 50,
    THREAD_BUCKETS = 1024,
};

#define LONGEST_WAIT_NS EP_SECOND_NS

static pthread_mutex_t switch_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool sampling;

/* Since the newest session began. */
static atomic_uint samples_by_thread[THREAD_BUCKETS];
static atomic_bool enough_samples, hurried;
static _Atomic uint64_t started_ns;

static bool anyone_listens(void)
{
    return ep_event_wanted(&gcrt_sample_provider, &ep_code_events[EP_THREAD_SAMPLE]);
}

/* Leaves sampling on only if it is on or to be started, and a session is there to receive it. */
static void update_sampling(bool start)
{
    pthread_mutex_lock(&switch_lock);
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    bool was_on = atomic_load(&sampling);
    bool on = hooks->set_sampling && (start || (was_on && anyone_listens()));
    atomic_store(&sampling, on);
    if (on != was_on && hooks->set_sampling)
        hooks->set_sampling(hooks->context, on ? SAMPLES_PER_SECOND : 0);
    gcrt_hooks_leave();
    pthread_mutex_unlock(&switch_lock);
}

/* Before a dump, dotnet-gcdump opens a session of exactly this shape and waits for any one event. Sampling
 * interrupts the host's system calls, so it is not started for a client that will read none of it. */
static bool wants_samples(const ep_session *session)
{
    const ep_ipc_tracing *request = ep_session_request(session);
    bool precedes_dump =
        request->provider_count == 1 && !request->rundown_keywords && request->buffer_mb == 1024;
    return !precedes_dump &&
           ep_session_wants(session, &gcrt_sample_provider, &ep_code_events[EP_THREAD_SAMPLE]);
}

static bool on_session_started(ep_session *session)
{
    if (!wants_samples(session))
        return true;
    for (size_t i = 0; i < THREAD_BUCKETS; i++)
        atomic_store(&samples_by_thread[i], 0);
    atomic_store(&enough_samples, false);
    atomic_store(&hurried, false);
    atomic_store(&started_ns, ep_now_ns());
    update_sampling(true);
    return true;
}

static bool is_runnable(int tasks, uint64_t thread)
{
    char text[128];
    (void)snprintf(text, sizeof text, "%ju/stat", (uintmax_t)thread);
    int fd = openat(tasks, text, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t size = ep_read_whole(fd, text, sizeof text - 1);
    close(fd);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    return name_end && strncmp(name_end, ") R", 3) == 0;
}

/* A thread that samples itself in a signal handler cannot do so until it runs. */
static bool some_thread_awaits_its_turn(void)
{
    DIR *tasks = opendir("/proc/self/task");
    bool found = false;
    for (const struct dirent *task; tasks && !found && (task = readdir(tasks));) {
        uint64_t thread = strtoull(task->d_name, NULL, 10);
        found = thread != ep_thread_id() &&
                atomic_load(&samples_by_thread[thread % THREAD_BUCKETS]) < LEAST_SAMPLES &&
                is_runnable(dirfd(tasks), thread);
    }
    if (tasks)
        closedir(tasks);
    return found;
}

static void on_session_stopping(ep_session *session)
{
    if (!wants_samples(session))
        return;
    uint64_t deadline = atomic_load(&started_ns) + LONGEST_WAIT_NS;
    while (atomic_load(&sampling) && !atomic_load(&hurried) && ep_now_ns() < deadline &&
           (!atomic_load(&enough_samples) || some_thread_awaits_its_turn()))
        ep_sleep_ns(EP_MILLISECOND_NS);
}

static void on_keywords_changed(void)
{
    update_sampling(false);
}

ep_provider gcrt_sample_provider = {
    .name = EP_SAMPLE_PROVIDER,
    .session_started = on_session_started,
    .session_stopping = on_session_stopping,
    .keywords_changed = on_keywords_changed,
};

void gcrt_report_sample(uint64_t thread, const uint64_t *frames, size_t count, bool in_native_code)
{
    if (!anyone_listens())
        return;
    uint8_t bytes[sizeof(uint32_t)];
    ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);
    ep_codec codec = ep_encoder(&payload, 0);
    ep_code_thread_sample(&codec,
                          &(ep_thread_sample){in_native_code ? EP_SAMPLE_EXTERNAL : EP_SAMPLE_MANAGED});

    ep_outgoing_event event = ep_outgoing(&ep_code_events[EP_THREAD_SAMPLE], &payload);
    event.thread_id = thread ? thread : ep_thread_id();
    event.frames = frames;
    event.frame_count = frames ? count : 0;
    ep_emit_without_waiting(&gcrt_sample_provider, &event);

    if (atomic_fetch_add(&samples_by_thread[event.thread_id % THREAD_BUCKETS], 1) + 1 == ENOUGH_SAMPLES)
        atomic_store(&enough_samples, true);
}

void gcrt_sampler_forget(void)
{
    pthread_mutex_init(&switch_lock, NULL);
    atomic_store(&sampling, false);
}

void gcrt_sampler_hurry(void)
{
    atomic_store(&hurried, true);
}

void gcrt_sampler_stop(void)
{
    update_sampling(false);
}
