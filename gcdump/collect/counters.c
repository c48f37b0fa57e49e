#include "gcdump/collect/counters.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/nettrace/reader.h"

#define PATIENCE (5 * EP_SECOND_NS)
/* The runtime gives the heap's size and the working set in millions of bytes. */
#define HEAP_SIZE_UNIT 1e6

enum {
    HEAP,
    FREE_PERCENT,
    GENERATION_0,
    GENERATION_1,
    GENERATION_2,
    LARGE,
    PINNED,
    WORKING_SET,
    COUNTER_COUNT,
    ALL_SEEN = (1 << COUNTER_COUNT) - 1,
};

static const char *const NAMES[COUNTER_COUNT] = {"gc-heap-size", "gc-fragmentation", "gen-0-size",
                                                 "gen-1-size",   "gen-2-size",       "loh-size",
                                                 "poh-size",     "working-set"};

typedef struct readings {
    double values[COUNTER_COUNT];
    unsigned seen;  /* A bit for each. */
    size_t current; /* The counter that this event is about; its name comes before its value. */
} readings;

static void read_field(void *context, const ep_field *field)
{
    readings *found = context;
    const char *dot = strrchr(field->name, '.');
    const char *name = dot ? dot + 1 : field->name;
    char text[64];
    GCD_SET_TEXT(text, field->text);
    if (strcmp(name, "Name") == 0) {
        for (found->current = 0; found->current < COUNTER_COUNT; found->current++) {
            if (strcmp(text, NAMES[found->current]) == 0)
                break;
        }
    } else if (strcmp(name, "Mean") == 0 && found->current < COUNTER_COUNT) {
        double value = strtod(text, NULL);
        found->values[found->current] = value > 0 && value < HEAP_SIZE_UNIT * HEAP_SIZE_UNIT ? value : 0;
        found->seen |= 1U << found->current;
    }
}

static void read_events(ep_trace_reader *reader, readings *found)
{
    ep_trace_event event;
    while (ep_trace_next(reader, &event, NULL) == EP_TRACE_EVENT) {
        ep_codec payload = ep_trace_payload(reader, &event, SIZE_MAX);
        payload.visit = read_field;
        payload.visit_context = found;
        found->current = COUNTER_COUNT;
        (void)ep_trace_list_fields(event.metadata, &payload);
    }
}

static bool await_readings(gcd_poller *poller, ep_trace_reader *reader, readings *found, ep_error *error)
{
    uint64_t start = ep_now_ns();
    while (found->seen != ALL_SEEN) {
        if (poller->stream < 0 || ep_now_ns() - start >= PATIENCE)
            return ep_fail(error, EP_E_NOT_FOUND, "the runtime sent no counters");
        if (!gcd_poller_step(poller, error))
            return false;
        read_events(reader, found);
    }
    return true;
}

static bool run_session(gcd_target *target, ep_trace_reader *reader, readings *found, ep_error *error)
{
    /* A shorter interval would stay in force for the process's other listeners. */
    ep_ipc_provider provider = {.name = ep_text_of("System.Runtime"),
                                .level = EP_LEVEL_INFORMATIONAL,
                                .arguments = ep_text_of("EventCounterIntervalSec=1")};
    ep_ipc_tracing request = {
        .buffer_mb = 1, .format = EP_IPC_FORMAT_NETTRACE, .provider_count = 1, .providers = &provider};
    uint64_t id = 0;
    target->poller.activity = "waiting for the GC's counters";
    target->poller.stream = ep_ipc_start_session(&target->client, &request, &id, error);
    if (target->poller.stream < 0)
        return false;
    bool read = await_readings(&target->poller, reader, found, error);
    ep_error ignored;
    int connection = ep_ipc_request_stop(&target->client, id, &ignored);
    if (connection >= 0)
        (void)ep_ipc_await_stop(&target->client, connection, &ignored);
    return read;
}

bool gcd_read_gc_counters(gcd_target *target, gcd_gc_counters *counters, ep_error *error)
{
    gcd_spool spool;
    if (!gcd_spool_open(&spool, &(gcd_collect_options){0}, GCD_MB, error))
        return false;
    readings found = {0};
    ep_trace_reader *reader = ep_trace_open(spool.fd, error);
    bool read = reader && gcd_poller_attach(&target->poller, &spool, error) &&
                run_session(target, reader, &found, error);
    gcd_poller_stop(&target->poller);
    if (reader)
        ep_trace_close(reader);
    gcd_spool_close(&spool);

    const double *values = found.values;
    *counters = (gcd_gc_counters){
        .heap_bytes = (uint64_t)(values[HEAP] * HEAP_SIZE_UNIT),
        .small_generations_bytes =
            (uint64_t)(values[GENERATION_0] + values[GENERATION_1] + values[GENERATION_2]),
        .large_generations_bytes = (uint64_t)(values[LARGE] + values[PINNED]),
        .young_bytes = (uint64_t)(values[GENERATION_0] + values[GENERATION_1]),
        .working_set_bytes = (uint64_t)(values[WORKING_SET] * HEAP_SIZE_UNIT),
        .free_share = values[FREE_PERCENT] < 100 ? values[FREE_PERCENT] / 100 : 1,
    };
    return read;
}
