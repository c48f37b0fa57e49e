/* Sessions and their queues, on a provider of the test's own. */
#include <signal.h>
#include <unistd.h>

#include "eventpipe/server/server.h"
#include "eventpipe/server/session.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

#define PROVIDER "Test-Provider"

enum {
    RED = 0x1,
    BLUE = 0x2,
    WRITERS = 4,
    FLOOD = 20000, /* Events for each writer: several times what a queue of 1 MB and a socket hold. */
};

static const ep_event_type red = {PROVIDER, "Red", 1, 0, EP_LEVEL_INFORMATIONAL, RED, NULL};
static const ep_event_type blue = {PROVIDER, "Blue", 2, 0, EP_LEVEL_INFORMATIONAL, BLUE, NULL};
static const ep_event_type verbose_red = {PROVIDER, "VerboseRed", 3, 0, EP_LEVEL_VERBOSE, RED, NULL};
static const ep_event_type plain = {PROVIDER, "Plain", 4, 0, EP_LEVEL_INFORMATIONAL, 0, NULL};
static const ep_event_type farewell = {PROVIDER, "Farewell", 5, 0, EP_LEVEL_INFORMATIONAL, 0, NULL};

static void write_rundown(ep_session *session, uint64_t keywords)
{
    (void)keywords;
    ep_session_write(session, &(ep_outgoing_event){.type = &farewell});
}

static ep_provider provider = {.name = PROVIDER, .rundown = write_rundown};

static void stop_server(void *unused)
{
    (void)unused;
    ep_server_stop();
}

static void start_server(void)
{
    static ep_provider *const providers[] = {&provider};
    ep_server_options options = {.providers = providers, .provider_count = 1, .runtime_version = "test"};
    ep_error error;
    at_test_end(stop_server, NULL);
    require_ok(ep_server_start(&options, &error), error);
}

static void note_id(stream *stream, const ep_trace_event *event)
{
    if (strcmp(event->metadata->provider, PROVIDER) == 0)
        stream->context = text_of("%s%u", (char *)stream->context, event->metadata->event_id);
}

static stream *listen_for_ids(ep_ipc_tracing *request)
{
    stream *opened = stream_open(getpid(), request);
    opened->observe = note_id;
    opened->context = text_of("%s", "");
    return opened;
}

static const char *ids_after_stop(stream *stream)
{
    stream_stop(stream);
    return stream->context;
}

static void emit_one_of_each(void)
{
    const ep_event_type *types[] = {&red, &blue, &verbose_red, &plain};
    for (size_t i = 0; i < EP_COUNT_OF(types); i++)
        ep_emit(&provider, &(ep_outgoing_event){.type = types[i]});
}

TEST(the_live_keywords_follow_the_sessions_as_they_come_and_go)
{
    start_server();
    assert_false(ep_event_wanted(&provider, &plain));
    stream *reds = stream_open(getpid(), tracing_of(PROVIDER, RED, EP_LEVEL_INFORMATIONAL));
    stream *blues = stream_open(getpid(), tracing_of(PROVIDER, BLUE, EP_LEVEL_VERBOSE));
    assert_true(ep_event_wanted(&provider, &red) && ep_event_wanted(&provider, &blue));
    assert_false(ep_event_wanted(&provider, &verbose_red));

    stream_stop(reds);
    assert_false(ep_event_wanted(&provider, &red));
    assert_true(ep_event_wanted(&provider, &blue) && ep_event_wanted(&provider, &plain));
    stream_abandon(blues);
    await_that(!ep_event_wanted(&provider, &plain));
}

TEST(each_session_gets_its_own_keywords_and_level_and_then_its_rundown)
{
    start_server();
    ep_ipc_tracing *no_rundown = tracing_of(PROVIDER, BLUE, EP_LEVEL_VERBOSE);
    no_rundown->rundown_keywords = 0;
    stream *blues = listen_for_ids(no_rundown);
    stream *reds = listen_for_ids(tracing_of(PROVIDER, RED, EP_LEVEL_INFORMATIONAL));
    stream *all_levels = listen_for_ids(tracing_of(PROVIDER, RED, EP_LEVEL_ALWAYS));
    stream *no_keywords = listen_for_ids(tracing_of(PROVIDER, 0, EP_LEVEL_VERBOSE));
    stream *errors_only = listen_for_ids(tracing_of(PROVIDER, RED | BLUE, 2));
    stream *misspelt = listen_for_ids(tracing_of("test-provider", RED | BLUE, EP_LEVEL_VERBOSE));
    emit_one_of_each();
    assert_string_equal(ids_after_stop(blues), "24");
    assert_string_equal(ids_after_stop(reds), "145");
    assert_string_equal(ids_after_stop(all_levels), "1345");
    assert_string_equal(ids_after_stop(no_keywords), "45");
    assert_string_equal(ids_after_stop(errors_only), "5");
    assert_string_equal(ids_after_stop(misspelt), "5");
}

TEST(a_provider_that_is_named_twice_gets_what_either_asks_for)
{
    start_server();
    ep_ipc_tracing *request = tracing_of(PROVIDER, 0, 0);
    request->provider_count = 2;
    request->providers = (ep_ipc_provider[]){{.name = ep_text_of(PROVIDER), .keywords = RED, .level = 5},
                                             {.name = ep_text_of(PROVIDER), .keywords = BLUE, .level = 4}};
    stream *both = listen_for_ids(request);
    emit_one_of_each();
    assert_string_equal(ids_after_stop(both), "12345");
}

static stream *listen_with_filter(bool only_listed, uint32_t count)
{
    static const uint32_t ids[] = {2, 4};
    ep_ipc_tracing *request = tracing_of(PROVIDER, RED | BLUE, EP_LEVEL_VERBOSE);
    request->providers->only_listed = only_listed;
    request->providers->listed_count = count;
    request->providers->listed_ids = (const uint8_t *)ids;
    return listen_for_ids(request);
}

TEST(an_event_filter_passes_or_drops_the_listed_ids_but_not_the_rundown)
{
    start_server();
    stream *only = listen_with_filter(true, 2);
    stream *except = listen_with_filter(false, 2);
    stream *none = listen_with_filter(true, 0);
    emit_one_of_each();
    assert_string_equal(ids_after_stop(only), "245");
    assert_string_equal(ids_after_stop(except), "135");
    assert_string_equal(ids_after_stop(none), "5");
}

TEST(a_session_that_nothing_writes_to_still_gets_an_event_at_once)
{
    start_server();
    assert_true(stream_await_events(stream_open(getpid(), tracing_of(EP_SAMPLE_PROVIDER, 0, 4)), 1));
}

static void emit_from_handler(int number)
{
    (void)number;
    ep_emit_without_waiting(&provider, &(ep_outgoing_event){.type = &red});
}

TEST(an_event_from_a_signal_handler_wakes_an_idle_session_and_allocates_nothing)
{
    start_server();
    stream *listening = stream_open(getpid(), tracing_of(PROVIDER, RED, 4));
    require(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = emit_from_handler}, NULL) == 0);
    for (size_t count = 1; count <= 5; count++) {
        assert_true(stream_await_events(listening, count));
        size_t allocations = faults_calls_on_this_thread(FAULT_MEMORY);
        require(raise(SIGUSR1) == 0);
        assert_int_equal(faults_calls_on_this_thread(FAULT_MEMORY), allocations);
    }
    assert_true(stream_await_events(listening, 6));
}

TEST(stopping_a_session_that_does_not_exist_succeeds_and_ends_no_other)
{
    start_server();
    stream *live = listen_for_ids(tracing_of(PROVIDER, BLUE, 4));
    stream unknown = {.pid = getpid(), .id = live->id + EP_MAX_SESSIONS};
    reply answer = wire_reply(stream_ask_stop(&unknown));
    assert_true(answer.arrived && !answer.error);
    emit_one_of_each();
    assert_string_equal(ids_after_stop(live), "245");
}

/* Floods. An event's payload is its writer and number, and its stack is made from the same. */

typedef struct flood {
    pthread_t threads[WRITERS];
    atomic_uint started, finished;
    bool stacks;
    uint64_t received, next[WRITERS], timestamp;
} flood;

static size_t depth_of(uint64_t tag)
{
    return tag % 7;
}

static void *write_flood(void *argument)
{
    flood *self = argument;
    uint64_t writer = self->started++;
    for (uint64_t number = 0; number < FLOOD; number++) {
        uint64_t tag = writer << 32 | number;
        uint64_t payload[8] = {tag};
        uint64_t frames[7];
        for (size_t i = 0; i < depth_of(tag); i++)
            frames[i] = tag % 1000 + i;
        ep_emit(&provider, &(ep_outgoing_event){.type = &red,
                                                .payload = payload,
                                                .payload_size = 8 + tag % 57,
                                                .frames = frames,
                                                .frame_count = depth_of(tag)});
    }
    self->finished++;
    return NULL;
}

static void check_flood_event(stream *stream, const ep_trace_event *event)
{
    flood *self = stream->context;
    require(event->timestamp > self->timestamp);
    self->timestamp = event->timestamp;
    if (strcmp(event->metadata->provider, PROVIDER) != 0 || event->metadata->event_id != red.id)
        return;
    ep_codec payload = ep_trace_payload(stream->reader, event, SIZE_MAX);
    uint64_t tag = ep_cursor_u64(&payload.in, "tag");
    require(tag >> 32 < WRITERS && (uint32_t)tag >= self->next[tag >> 32]);
    self->next[tag >> 32] = (uint32_t)tag + 1;
    self->received++;
    assert_int_equal(event->payload_size, 8 + tag % 57);
    assert_int_equal(event->frame_count, self->stacks ? depth_of(tag) : 0);
    for (size_t i = 0; i < event->frame_count; i++)
        assert_int_equal(ep_trace_frame(ep_trace_about(stream->reader), event, i), tag % 1000 + i);
}

static stream *start_flood(bool blocking, bool stacks)
{
    start_server();
    ep_ipc_tracing *request = tracing_of(PROVIDER, RED, 4);
    request->buffer_mb = 1;
    request->blocking = blocking;
    request->stacks = stacks;
    stream *opened = stream_open(getpid(), request);
    flood *self = opened->context = test_memory(sizeof *self);
    self->stacks = stacks;
    opened->observe = check_flood_event;
    for (size_t i = 0; i < WRITERS; i++)
        require(pthread_create(&self->threads[i], NULL, write_flood, self) == 0);
    return opened;
}

static flood *join_flood(const stream *stream)
{
    flood *self = stream->context;
    await_that(self->finished == WRITERS);
    for (size_t i = 0; i < WRITERS; i++)
        pthread_join(self->threads[i], NULL);
    return self;
}

TEST(a_full_queue_drops_events_with_their_stacks_and_counts_every_one)
{
    stream *unread = start_flood(false, true);
    flood *self = join_flood(unread);
    stream_stop(unread);
    uint64_t lost = ep_trace_lost_events(unread->reader);
    assert_true(lost > 0 && self->received > 0);
    assert_int_equal(self->received + lost, WRITERS * FLOOD);
}

TEST(blocking_mode_loses_nothing_with_or_without_stacks)
{
    for (int stacks = 0; stacks <= 1; stacks++) {
        stream *lossless = start_flood(true, stacks);
        assert_true(stream_await_events(lossless, 1 + WRITERS * FLOOD));
        flood *self = join_flood(lossless);
        stream_stop(lossless);
        assert_int_equal(self->received, WRITERS * FLOOD);
        assert_int_equal(ep_trace_lost_events(lossless->reader), 0);
        ep_server_stop();
    }
}

TEST(writers_that_wait_for_a_blocking_session_go_on_when_its_client_vanishes)
{
    stream *unread = start_flood(true, true);
    assert_true(stream_await_events(unread, 2));
    assert_int_equal(((flood *)unread->context)->finished == WRITERS, false);
    stream_abandon(unread);
    join_flood(unread);
}

typedef struct gated_job {
    ep_session_job job;
    atomic_bool started, may_finish;
} gated_job;

static void end_session_after_gate(ep_session_job *job, ep_session *session)
{
    gated_job *self = (gated_job *)job;
    self->started = true;
    while (!self->may_finish)
        usleep(500);
    if (session)
        ep_session_end(session);
}

/* A dump relies on this: its last job frees what its first one reads. */
TEST(a_job_never_overtakes_an_earlier_one_even_while_the_stream_is_ending)
{
    static gated_job jobs[3];
    start_server();
    stream *client = stream_open(getpid(), tracing_of(PROVIDER, RED, EP_LEVEL_VERBOSE));
    ep_session *held[EP_MAX_SESSIONS];
    require(ep_sessions_hold(held) == 1);
    for (size_t i = 0; i < EP_COUNT_OF(jobs); i++)
        jobs[i].job.run = end_session_after_gate;

    ep_session_post(held[0], &jobs[0].job);
    ep_session_post(held[0], &jobs[1].job);
    jobs[0].may_finish = jobs[2].may_finish = true;
    await_that(jobs[1].started);
    bool was_open = ep_session_is_open(held[0]);
    ep_session_post(held[0], &jobs[2].job);
    bool overtook = jobs[2].started;
    jobs[1].may_finish = true;
    ep_session_release(held[0]);

    stream_await_close(client);
    assert_false(was_open);
    assert_false(overtook);
    assert_true(jobs[2].started);
}

TEST_MAIN(CASE(the_live_keywords_follow_the_sessions_as_they_come_and_go),
          CASE(each_session_gets_its_own_keywords_and_level_and_then_its_rundown),
          CASE(a_provider_that_is_named_twice_gets_what_either_asks_for),
          CASE(an_event_filter_passes_or_drops_the_listed_ids_but_not_the_rundown),
          CASE(a_session_that_nothing_writes_to_still_gets_an_event_at_once),
          CASE(an_event_from_a_signal_handler_wakes_an_idle_session_and_allocates_nothing),
          CASE(stopping_a_session_that_does_not_exist_succeeds_and_ends_no_other),
          CASE(a_full_queue_drops_events_with_their_stacks_and_counts_every_one),
          CASE(blocking_mode_loses_nothing_with_or_without_stacks),
          CASE(writers_that_wait_for_a_blocking_session_go_on_when_its_client_vanishes),
          CASE(a_job_never_overtakes_an_earlier_one_even_while_the_stream_is_ending))
