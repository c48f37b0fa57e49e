/* A service with a leak, for `make demo`. Four threads serve requests. Each request opens a session that
 * subscribes to the clock, and a request that fails forgets to unsubscribe. A bounded cache of responses is
 * larger than the leak at first, and innocent.
 *
 * It prints "ready". For each line of input it prints how many requests it has served, once that is another
 * thousand, and it ends with its input. */
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "samples/heap/sample.h"

enum {
    WORKERS = 4,
    CACHED_RESPONSES = 500,
    RESPONSE_BYTES = 4000,
    SESSION_BYTES = 900,
    FAILING_ONE_IN = 3,
    REQUESTS_PER_LINE = 1000,
};

typedef struct session {
    char *user;
    char *buffer;
} session;

typedef struct subscription {
    session *subscriber;
    size_t place;
} subscription;

typedef struct event {
    subscription **subscriptions;
    size_t count;
} event;

typedef struct response {
    char *body;
} response;

static struct {
    const gcheap_type *clock, *cache, *string, *bytes, *session, *subscription, *subscriptions, *event,
        *response, *responses;
} types;

static gcheap *heap;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* Guards the two below, which statics keep alive. */
static event *tick;
static response **cache;
static atomic_size_t served;
static atomic_bool finished;

static void define_types(void)
{
    types.clock = sample_type(heap, "Service.Clock", GCHEAP_OBJECT, NO_REFERENCES(0));
    types.cache = sample_type(heap, "Service.Cache", GCHEAP_OBJECT, NO_REFERENCES(0));
    types.string = sample_type(heap, "System.String", GCHEAP_STRING, NO_REFERENCES(0));
    types.bytes = sample_type(heap, "System.Byte[]", GCHEAP_ARRAY, NO_REFERENCES(1));
    types.subscriptions = sample_type(heap, "System.EventHandler[]", ARRAY_OF_REFERENCES);
    types.responses = sample_type(heap, "Service.Response[]", ARRAY_OF_REFERENCES);
    types.session = sample_type(
        heap, "Service.Session", GCHEAP_OBJECT,
        LAYOUT(session, {"User", offsetof(session, user)}, {"Buffer", offsetof(session, buffer)}));
    types.subscription = sample_type(heap, "System.EventHandler", GCHEAP_OBJECT,
                                     LAYOUT(subscription, {"Target", offsetof(subscription, subscriber)}));
    types.event = sample_type(heap, "Service.Event", GCHEAP_OBJECT,
                              LAYOUT(event, {"Handlers", offsetof(event, subscriptions)}));
    types.response = sample_type(heap, "Service.Response", GCHEAP_OBJECT,
                                 LAYOUT(response, {"Body", offsetof(response, body)}));
}

/* The holder may be parked at a safepoint, so waiting for the lock counts as blocking. */
static void take_lock(gcheap_thread *thread)
{
    gcheap_blocking_begin(thread);
    pthread_mutex_lock(&lock);
    gcheap_blocking_end(thread);
}

static void subscribe(gcheap_thread *thread, subscription *added)
{
    take_lock(thread);
    if (tick->count == gcheap_length(tick->subscriptions)) {
        subscription **larger =
            sample_require(gcheap_new_array(thread, types.subscriptions, 2 * tick->count));
        tick->subscriptions = memcpy(larger, tick->subscriptions, tick->count * sizeof(void *));
    }
    added->place = tick->count++;
    tick->subscriptions[added->place] = added;
    pthread_mutex_unlock(&lock);
}

static void unsubscribe(gcheap_thread *thread, const subscription *removed)
{
    take_lock(thread);
    subscription *last = tick->subscriptions[--tick->count];
    last->place = removed->place;
    tick->subscriptions[last->place] = last;
    tick->subscriptions[tick->count] = NULL;
    pthread_mutex_unlock(&lock);
}

static void cache_response(gcheap_thread *thread, size_t request)
{
    take_lock(thread);
    response *made = cache[request % CACHED_RESPONSES] = sample_require(gcheap_new(thread, types.response));
    made->body = sample_require(gcheap_new_array(thread, types.bytes, RESPONSE_BYTES));
    pthread_mutex_unlock(&lock);
}

static void serve(gcheap_thread *thread, size_t request)
{
    subscription *handler = sample_require(gcheap_new(thread, types.subscription));
    gcheap_frame frame;
    gcheap_push_frame(thread, &frame, &handler, sizeof(void *));

    char user[32];
    (void)snprintf(user, sizeof user, "user-%zu", request);
    session *opened = handler->subscriber = sample_require(gcheap_new(thread, types.session));
    opened->user = sample_require(gcheap_new_string(thread, types.string, user));
    opened->buffer = sample_require(gcheap_new_array(thread, types.bytes, SESSION_BYTES));
    subscribe(thread, handler);
    sample_sleep_ms(thread, 1);

    /* The leak: only a request that succeeds unsubscribes. */
    if (request % FAILING_ONE_IN != 0) {
        cache_response(thread, request);
        unsubscribe(thread, handler);
    }
    gcheap_pop_frame(thread);
}

static void *work(void *unused)
{
    gcheap_thread *thread = sample_require(gcheap_attach(heap));
    while (!atomic_load(&finished))
        serve(thread, atomic_fetch_add(&served, 1));
    gcheap_detach(thread);
    return unused;
}

static void create_statics(gcheap_thread *thread)
{
    void **tick_root = sample_require(gcheap_define_static(thread, types.clock, "Tick"));
    void **cache_root = sample_require(gcheap_define_static(thread, types.cache, "Responses"));
    tick = *tick_root = sample_require(gcheap_new(thread, types.event));
    tick->subscriptions = sample_require(gcheap_new_array(thread, types.subscriptions, 16));
    cache = *cache_root = sample_require(gcheap_new_array(thread, types.responses, CACHED_RESPONSES));
    for (size_t i = 0; i < CACHED_RESPONSES; i++)
        cache_response(thread, i);
}

int main(void)
{
    heap = sample_start();
    gcheap_thread *thread = sample_require(gcheap_attach(heap));
    define_types();
    create_statics(thread);
    pthread_t workers[WORKERS];
    for (size_t i = 0; i < WORKERS; i++)
        workers[i] = sample_thread(work, NULL);

    puts("ready");
    while (sample_await_line(thread)) {
        for (size_t goal = atomic_load(&served) + REQUESTS_PER_LINE; atomic_load(&served) < goal;)
            sample_sleep_ms(thread, 5);
        printf("served=%zu\n", atomic_load(&served));
    }

    atomic_store(&finished, true);
    for (size_t i = 0; i < WORKERS; i++)
        sample_join(thread, workers[i]);
    gcheap_detach(thread);
    sample_stop(heap);
    return 0;
}
