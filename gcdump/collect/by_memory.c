#include "gcdump/collect/by_memory.h"

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/collect/through_core.h"

/* The runtime is silent while createdump writes, for as long as the disk takes. */
#define PATIENCE_FOR_CORE (3600 * EP_SECOND_NS)

static gcd_memory_options reading_for(const gcd_target *target, const gcd_collect_options *options,
                                      const gcd_forecast *forecast, const gcd_process_facts *facts)
{
    return (gcd_memory_options){
        .memory_bytes = forecast->plan.our_bytes,
        .overflow_folder = *forecast->spool.folder ? forecast->spool.folder : NULL,
        .deadline_ns = options->timeout_ns ? target->poller.started_ns + options->timeout_ns : 0,
        .cancelled = options->cancelled,
        .observer = options->observer,
        .process = facts,
        .attachments = options->attachments,
    };
}

typedef struct value_request {
    const gcd_target *target;
    const gcd_collect_options *options;
} value_request;

static bool add_values(void *context, gcd_heap *heap, ep_error *error)
{
    (void)error;
    const value_request *request = context;
    gcd_add_values(request->target, request->options, heap);
    return true;
}

static void put_ending_first(gcd_target *target, ep_error *error)
{
    if (error->status != EP_E_CANCELLED && gcd_target_has_ended(target))
        gcd_target_explain_ending(target, "during the dump", error);
}

bool gcd_write_by_memory(gcd_target *target, const gcd_collect_options *options, const gcd_forecast *forecast,
                         const gcd_process_facts *facts, gcd_collection *result, ep_error *error)
{
    gcd_memory_options reading = reading_for(target, options, forecast, facts);
    value_request request = {target, options};
    reading.before_writing = options->values ? add_values : NULL;
    reading.context = &request;
    gcd_conversion conversion = {0};
    pid_t pid = target->process.pid;
    target->poller.activity = "waiting for the core";
    target->poller.allowance_ns = PATIENCE_FOR_CORE;
    bool written = forecast->plan.method == GCD_COLLECT_CORE
                       ? gcd_collect_core(&target->client, pid, &reading, options->output, &conversion, error)
                       : gcd_memory_dump(pid, &reading, options->output, &conversion, error);
    target->poller.allowance_ns = 0;
    target->poller.heard_ns = ep_now_ns();
    result->facts = conversion.facts;
    result->file_size = conversion.file_size;
    result->attempts = 1;
    if (!written)
        put_ending_first(target, error);
    return written;
}

bool gcd_load_by_memory(gcd_target *target, const gcd_collect_options *options, const gcd_forecast *forecast,
                        const gcd_process_facts *facts, const gcd_load_options *load_options, gcd_heap *dump,
                        ep_error *error)
{
    if (!gcd_check_our_room(gcd_estimate_analysis(gcd_likely_objects(&forecast->situation.size)), error)) {
        ep_error_advise(error, "write a file, and analyse that elsewhere");
        return false;
    }
    gcd_memory_options reading = reading_for(target, options, forecast, facts);
    reading.memory_bytes /= 2; /* The graph comes on top. */
    reading.addresses = load_options->addresses;
    reading.fields = load_options->fields;
    bool loaded = gcd_memory_read(target->process.pid, &reading, dump, error);
    target->poller.heard_ns = ep_now_ns();
    if (!loaded)
        put_ending_first(target, error);
    return loaded;
}
