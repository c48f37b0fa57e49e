#include "gcdump/collect/allocations.h"

#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/rundown.h"
#include "gcdump/heap/allocations.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "gcdump/sources/trace/allocation_samples.h"

/* The modules and the methods, precompiled ones too, without the maps from IL. */
#define RUNDOWN_OF_METHODS 0x138U
/* The runtime takes only as much of it as our reading lags. */
#define BUFFER_MB 64U
/* Sampling ends early at this size of trace, which is some millions of samples. */
#define TRACE_LIMIT (256 * GCD_MB)
#define TRACE_LIMIT_IN_MEMORY (32 * GCD_MB)

enum {
    FIRST_WITH_SAMPLED_EVENT = 10,
};

static ep_ipc_provider provider_for(const gcd_runtime *runtime)
{
    if (runtime->kind == GCD_RUNTIME_OWN_HOST)
        return (ep_ipc_provider){.name = ep_text_of(EP_PROFILER_PROVIDER),
                                 .keywords = EP_KEYWORD_ALLOCATION_SAMPLING | EP_KEYWORD_TYPE_LOADING,
                                 .level = EP_LEVEL_INFORMATIONAL};
    bool is_sampled = runtime->major >= FIRST_WITH_SAMPLED_EVENT;
    return (ep_ipc_provider){.name = ep_text_of(EP_RUNTIME_PROVIDER),
                             .keywords = is_sampled ? EP_KEYWORD_ALLOCATION_SAMPLING : EP_KEYWORD_GC,
                             .level = is_sampled ? EP_LEVEL_INFORMATIONAL : EP_LEVEL_VERBOSE};
}

static bool receive(gcd_poller *poller, uint64_t *duration_ns, ep_error *error)
{
    uint64_t limit = poller->spool->system.in_memory ? TRACE_LIMIT_IN_MEMORY : TRACE_LIMIT;
    uint64_t start = ep_now_ns();
    while (poller->stream >= 0 && poller->spool->size < limit && ep_now_ns() - start < *duration_ns) {
        poller->heard_ns = ep_now_ns(); /* An idle process has nothing to say. */
        if (!gcd_poller_step(poller, error))
            return false;
    }
    *duration_ns = ep_now_ns() - start;
    return true;
}

/* After a failure the session is left to end at its next write, as a dump's is. */
static bool record(gcd_target *target, gcd_spool *spool, uint64_t *duration_ns, ep_error *error)
{
    gcd_poller *poller = &target->poller;
    ep_ipc_provider provider = provider_for(&target->runtime);
    const ep_ipc_tracing request = {.buffer_mb = BUFFER_MB,
                                    .format = EP_IPC_FORMAT_NETTRACE,
                                    .rundown_keywords = RUNDOWN_OF_METHODS,
                                    .stacks = true,
                                    .provider_count = 1,
                                    .providers = &provider};
    uint64_t session = 0;
    poller->activity = "sampling allocations";
    if (gcd_poller_attach(poller, spool, error))
        poller->stream = ep_ipc_start_session(&target->client, &request, &session, error);
    bool ok = poller->stream >= 0 && receive(poller, duration_ns, error);
    poller->activity = "waiting for the names of methods";
    ok = ok && gcd_stop_with_rundown(target, session, error);
    target->had_other_clients |= !ok;
    gcd_poller_stop(poller);
    return ok;
}

static const char *why_none(const gcd_runtime *runtime, const gcd_sample_counts *counts)
{
    if (counts->samples > 0)
        return "the runtime gave no names for their stacks";
    if (runtime->kind == GCD_RUNTIME_OWN_HOST)
        return "the process allocated too little, or its profiler provider is off; start it with "
               "MONO_DIAGNOSTICS=--diagnostic-mono-profiler=enable";
    return "the process allocated too little; sample for longer, or under load";
}

static void report(const gcd_target *target, const gcd_sample_counts *counts, uint64_t duration_ns)
{
    const gcd_observer *observer = target->poller.options->observer;
    gcd_short_text time = gcd_duration_text(duration_ns);
    if (counts->with_stacks == 0)
        gcd_notify(observer, GCD_WARNING, "found no allocation sites in %s: %s", time.text,
                   why_none(&target->runtime, counts));
    else if (counts->lost_events > 0)
        gcd_notify(observer, GCD_NOTICE, "sampled %s allocations in %s; the process dropped %s more events",
                   gcd_count_text(counts->samples).text, time.text, gcd_count_text(counts->lost_events).text);
    else
        gcd_notify(observer, GCD_NOTICE, "sampled %s allocations in %s", gcd_count_text(counts->samples).text,
                   time.text);
}

bool gcd_sample_allocations(gcd_target *target, uint64_t duration_ns, ep_buffer *out, ep_error *error)
{
    const gcd_collect_options place = {.spool_folder = target->poller.options->spool_folder};
    gcd_sample_counts counts = {0};
    gcd_spool spool;
    size_t before = out->size;
    bool ok = gcd_spool_open(&spool, &place, TRACE_LIMIT_IN_MEMORY, error) &&
              record(target, &spool, &duration_ns, error) &&
              gcd_pack_allocation_samples(spool.fd, duration_ns, out, &counts, error);
    gcd_spool_close(&spool);
    if (ok)
        report(target, &counts, duration_ns);
    if (!ok || counts.with_stacks == 0)
        ep_buffer_rewind(out, before);
    return ok;
}

struct gcd_sampler {
    ep_buffer totals;
};

bool gcd_sampler_run(gcd_sampler **sampler, gcd_target *target, uint64_t duration_ns, ep_error *error)
{
    if (!*sampler && !(*sampler = calloc(1, sizeof **sampler)))
        return ep_fail_memory(error, "the samples");
    ep_buffer_rewind(&(*sampler)->totals, 0);
    return gcd_sample_allocations(target, duration_ns, &(*sampler)->totals, error);
}

void gcd_sampler_close(gcd_sampler *sampler)
{
    if (sampler)
        ep_buffer_free(&sampler->totals);
    free(sampler);
}

static bool attach_code(const gcd_target *target, gcd_columns *columns)
{
    pid_t pid = target->process.pid;
    if (pid == 0 || target->behind_router || target->runtime.kind == GCD_RUNTIME_NATIVE_AOT)
        return true;
    gcd_memory_source source;
    bool may_read =
        !target->poller.options->without_names && gcd_memory_source_of_process(pid, &source, NULL);
    gcd_address_space *memory = may_read ? gcd_space_open(&source, NULL) : NULL;
    bool ok = gcd_attach_code_of_process(pid, memory, columns);
    gcd_space_close(memory);
    return ok;
}

static bool attach_samples(gcd_sampler *sampler, gcd_columns *columns)
{
    if (!sampler || sampler->totals.size == 0)
        return true;
    ep_buffer *out = gcd_add_attachment(columns, GCD_ALLOCATIONS_ATTACHMENT);
    if (out)
        ep_buffer_put(out, sampler->totals.bytes, sampler->totals.size);
    return out && !out->failed;
}

void gcd_attach_sites(gcd_sampler *sampler, const gcd_target *target, gcd_columns *columns)
{
    if (!attach_samples(sampler, columns) || !attach_code(target, columns))
        gcd_notify(target->poller.options->observer, GCD_WARNING,
                   "too little memory is free here to add lines of code to the dump");
}
