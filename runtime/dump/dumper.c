#include "runtime/dump/dumper.h"

#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "runtime/dump/dump.h"
#include "runtime/dump/file_request.h"

/* A session asks once, so only clients that ask and leave at once can fill the queue. */
#define MAX_WAITING EP_MAX_SESSIONS
#define DISABLED_REASON "the process is shutting down, or its runtime has turned dumps off"

typedef enum dumper_phase {
    NOT_YET_ENABLED,
    ENABLED,
    DISABLED,
} dumper_phase;

typedef struct dumper_state {
    pthread_mutex_t lock;
    sem_t work; /* Posted after each change that the thread must see. A signal handler can post it. */
    dumper_phase phase;
    bool thread_runs; /* It will still look at the queue. */
    /* The sessions that asked too early, by id modulo the size. They are not held, because the host may
     * never enable dumps and StopTracing must not wait for that. */
    uint64_t early_requests[EP_MAX_SESSIONS];
    gcrt_dump *waiting[MAX_WAITING];
    size_t first_waiting, waiting_count;

    /* Fixed while enabled. */
    pthread_t thread;
    gcrt_dump_setup setup;
} dumper_state;

#define IDLE_DUMPER                       \
    {                                     \
        .lock = PTHREAD_MUTEX_INITIALIZER \
    }

static dumper_state dumper = IDLE_DUMPER;

/* Under the lock. */
static bool request_dump(const ep_session *requester)
{
    if (dumper.phase == NOT_YET_ENABLED) {
        dumper.early_requests[ep_session_id(requester) % EP_MAX_SESSIONS] = ep_session_id(requester);
        return true;
    }
    gcrt_dump *dump =
        dumper.waiting_count < MAX_WAITING ? gcrt_dump_new(&gcrt_dump_provider, requester) : NULL;
    if (!dump)
        return false;
    /* Also when disabled, a refusal queues behind the dump in progress, to keep each stream in order. */
    if (dumper.phase == DISABLED && !dumper.thread_runs) {
        gcrt_dump_refuse(dump, DISABLED_REASON);
        return true;
    }
    dumper.waiting[(dumper.first_waiting + dumper.waiting_count++) % MAX_WAITING] = dump;
    sem_post(&dumper.work);
    return true;
}

static bool session_started(ep_session *session)
{
    if (!ep_session_has_keywords(session, &gcrt_dump_provider, EP_LEVEL_ALWAYS, EP_KEYWORD_HEAP_COLLECT))
        return true;
    pthread_mutex_lock(&dumper.lock);
    bool requested = request_dump(session);
    pthread_mutex_unlock(&dumper.lock);
    return requested;
}

ep_provider gcrt_dump_provider = {.name = EP_RUNTIME_PROVIDER, .session_started = session_started};

/* Under the lock. */
static void take_up_early_requests(void)
{
    ep_session *sessions[EP_MAX_SESSIONS];
    size_t count = ep_sessions_hold(sessions);
    for (size_t i = 0; i < count; i++) {
        uint64_t id = ep_session_id(sessions[i]);
        if (dumper.early_requests[id % EP_MAX_SESSIONS] == id)
            request_dump(sessions[i]);
        ep_session_release(sessions[i]);
    }
    memset(dumper.early_requests, 0, sizeof dumper.early_requests);
}

/* NULL if none is waiting. Once dumps are disabled it refuses them all, and says that the thread should end.
 */
static gcrt_dump *next_request(bool *ended)
{
    gcrt_dump *dump = NULL;
    pthread_mutex_lock(&dumper.lock);
    while (!dump && dumper.waiting_count > 0) {
        gcrt_dump *next = dumper.waiting[dumper.first_waiting];
        dumper.first_waiting = (dumper.first_waiting + 1) % MAX_WAITING;
        dumper.waiting_count--;
        if (dumper.phase == ENABLED)
            dump = next;
        else
            gcrt_dump_refuse(next, DISABLED_REASON);
    }
    *ended = dumper.phase != ENABLED;
    dumper.thread_runs = !*ended;
    pthread_mutex_unlock(&dumper.lock);
    return dump;
}

static void *take_dumps(void *unused)
{
    (void)unused;
    const gcrt_dump_setup *setup = &dumper.setup;
    const gcrt_heap_walker *walker = &setup->walker;
    if (walker->attach_thread)
        walker->attach_thread(walker->context);
    for (bool ended = false; !ended;) {
        /* A file comes first: the process may be about to run out of memory. */
        gcrt_file_request_serve(setup);
        gcrt_dump *dump = next_request(&ended);
        if (dump)
            gcrt_dump_run(dump, setup);
        else if (!ended)
            sem_wait(&dumper.work);
    }
    gcrt_file_requests_close(setup);
    if (walker->detach_thread)
        walker->detach_thread(walker->context);
    return NULL;
}

static void free_setup(void)
{
    gcrt_sink_free(dumper.setup.sink);
    gcrt_allocator_unreserve(&dumper.setup.reserve);
    dumper.setup.sink = NULL;
}

bool gcrt_dumper_enable(const gcrt_heap_walker *walker, const char *spool_folder, const char *host_name,
                        const char *notice, ep_error *error)
{
    pthread_mutex_lock(&dumper.lock);
    gcrt_dump_setup *setup = &dumper.setup;
    *setup = (gcrt_dump_setup){.walker = *walker,
                               .spool_folder = spool_folder,
                               .host_name = host_name,
                               .notice = notice,
                               .sink = gcrt_sink_new()};
    sem_init(&dumper.work, 0, 0);
    bool started = ((setup->sink && gcrt_allocator_reserve(&setup->reserve, walker->reserved_bytes)) ||
                    ep_fail_memory(error, "the dumps' buffers")) &&
                   ep_thread_start(&dumper.thread, "gcdump-dump", take_dumps, NULL, error);
    if (started) {
        dumper.phase = ENABLED;
        dumper.thread_runs = true;
        gcrt_file_requests_open(&dumper.work);
        take_up_early_requests();
    } else {
        free_setup();
    }
    pthread_mutex_unlock(&dumper.lock);
    return started;
}

bool gcrt_dumper_is_enabled(void)
{
    pthread_mutex_lock(&dumper.lock);
    bool enabled = dumper.phase == ENABLED;
    pthread_mutex_unlock(&dumper.lock);
    return enabled;
}

void gcrt_dumper_disable(void)
{
    pthread_mutex_lock(&dumper.lock);
    bool was_enabled = dumper.phase == ENABLED;
    dumper.phase = DISABLED;
    take_up_early_requests();
    if (was_enabled)
        sem_post(&dumper.work);
    pthread_mutex_unlock(&dumper.lock);
    if (!was_enabled)
        return;
    pthread_join(dumper.thread, NULL);
    free_setup();
}

void gcrt_dumper_rewind(void)
{
    pthread_mutex_lock(&dumper.lock);
    dumper.phase = NOT_YET_ENABLED;
    pthread_mutex_unlock(&dumper.lock);
}

void gcrt_dumper_forget(void)
{
    /* The sink stays mapped, since the child may be in the middle of a walk. */
    dumper = (dumper_state)IDLE_DUMPER;
    gcrt_file_requests_forget();
    gcrt_dumps_forget_audiences();
}
