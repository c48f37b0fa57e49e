#include "runtime/dump/file_request.h"

#include <stdatomic.h>

#include "eventpipe/base/thread.h"
#include "runtime/dump/trace_file.h"

enum {
    EXIT_WAIT_MS = 10000
};

typedef enum request_phase {
    CLOSED,
    IDLE,
    FILLING, /* The thread that set this phase owns the request. */
    POSTED,  /* The dump's thread owns it. */
} request_phase;

/* On the stack of a caller that waits. */
typedef struct waiter {
    sem_t done;
    gcrt_status status;
    ep_error *error;
} waiter;

static _Atomic request_phase phase;
static sem_t *work_posted;
static _Atomic uint64_t serving_thread;

static struct {
    char path[PATH_MAX];
    bool with_values;
    waiter *waiter; /* Or NULL. */
} request;

void gcrt_file_requests_open(sem_t *work)
{
    work_posted = work;
    atomic_store(&phase, IDLE);
}

gcrt_status gcrt_file_request(const char *path, unsigned flags, ep_error *error)
{
    if (!path || !*path || strlen(path) >= sizeof request.path ||
        (flags & ~(unsigned)(GCRT_DUMP_VALUES | GCRT_DUMP_NO_WAIT)))
        return GCRT_E_ARGUMENT;
    bool waits = !(flags & GCRT_DUMP_NO_WAIT);
    request_phase idle = IDLE;
    /* A callback that waited would wait for its own thread. */
    if ((waits && atomic_load(&serving_thread) == ep_thread_id()) ||
        !atomic_compare_exchange_strong(&phase, &idle, FILLING))
        return GCRT_E_STATE;

    waiter self = {.status = GCRT_OK, .error = error};
    if (waits)
        sem_init(&self.done, 0, 0);
    memcpy(request.path, path, strlen(path) + 1);
    request.with_values = flags & GCRT_DUMP_VALUES;
    request.waiter = waits ? &self : NULL;
    atomic_store(&phase, POSTED);
    sem_post(work_posted);
    if (waits) {
        while (sem_wait(&self.done) != 0)
            continue;
        sem_destroy(&self.done);
    }
    return self.status; /* NOLINT(clang-analyzer-core.StackAddressEscape): the request has been served. */
}

void gcrt_file_request_serve(const gcrt_dump_setup *setup)
{
    atomic_store(&serving_thread, ep_thread_id());
    if (atomic_load(&phase) != POSTED)
        return;
    ep_error error;
    bool written = gcrt_write_trace_file(setup, request.path, request.with_values, &error);
    if (setup->walker.file_done)
        setup->walker.file_done(setup->walker.context, request.path, written ? NULL : error.message);
    waiter *caller = request.waiter;
    if (caller && !written) {
        *caller->error = error;
        caller->status = error.status == EP_E_MEMORY ? GCRT_E_MEMORY : GCRT_E_SYSTEM;
    }
    atomic_store(&phase, IDLE);
    if (caller)
        sem_post(&caller->done);
}

void gcrt_file_requests_close(const gcrt_dump_setup *setup)
{
    for (request_phase seen = IDLE; !atomic_compare_exchange_strong(&phase, &seen, CLOSED); seen = IDLE) {
        if (seen == FILLING)
            ep_sleep_ns(EP_MILLISECOND_NS);
        gcrt_file_request_serve(setup);
    }
    atomic_store(&serving_thread, 0);
}

void gcrt_file_request_await(void)
{
    if (atomic_load(&serving_thread) == ep_thread_id())
        return;
    for (int waited = 0; atomic_load(&phase) >= FILLING && waited < EXIT_WAIT_MS; waited++)
        ep_sleep_ns(EP_MILLISECOND_NS);
}

void gcrt_file_requests_forget(void)
{
    atomic_store(&phase, CLOSED);
    atomic_store(&serving_thread, 0);
}
