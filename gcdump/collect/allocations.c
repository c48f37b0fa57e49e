/* On .NET 8 and later there are two sessions. One reports how each collection moves objects. It costs little,
 * and stays open so that the samples are still in place for every later dump. The other takes the samples,
 * whose stacks are dear, and is open only for as much of the time as a budget allows. A thread reads both,
 * whatever the caller is doing.
 *
 * Other runtimes do not tell what became of an object. There all samples are added up by type. */
#include "gcdump/collect/allocations.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/gc_events.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/sessions.h"
#include "gcdump/heap/survivors.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "gcdump/sources/coreclr/methods.h"
#include "gcdump/sources/trace/allocation_samples.h"
#include "gcdump/sources/trace/survival.h"

/* The modules and the methods, precompiled ones too. */
#define RUNDOWN_OF_METHODS \
    (EP_KEYWORD_LOADER | EP_KEYWORD_JIT | EP_KEYWORD_PRECOMPILED | EP_KEYWORD_END_RUNDOWN)
/* The runtime takes only as much of a buffer as our reading lags. */
#define BUFFER_MB 32U
#define ROOM_PER_BUFFER 8U
/* Adding up by type ends early at this size of trace, which is some millions of samples. */
#define TRACE_LIMIT (256 * GCD_MB)
#define TRACE_LIMIT_IN_MEMORY (32 * GCD_MB)

/* What a sample costs the process, as tools/bench/allocations.sh measures it. */
#define SAMPLE_COST_NS UINT64_C(30000)
#define FRAME_COST_NS UINT64_C(4000)
/* Sampling may cost this much at once, and then these parts of the process's CPU time, or of the time that
 * passes. */
#define FIRST_BUDGET_NS (60 * EP_MILLISECOND_NS)
#define CPU_PER_BUDGET 20U
#define TIME_PER_BUDGET 200U
#define LEAST_BUDGET_NS (20 * EP_MILLISECOND_NS)

/* A background collection lists its survivors in a pause of about this much for each object. */
#define LISTING_NS_PER_OBJECT 10U

/* The runtime sends what it has every 100 ms. */
#define FLUSH_NS (250 * EP_MILLISECOND_NS)
#define SETTLING_NS EP_SECOND_NS

enum {
    FIRST_WITH_SAMPLED_EVENT = 10,
    MOMENT_MS = 50,
    CHUNK_SIZE = 64 * 1024,
};

/* The reader needs a file, so a stream passes through one in memory, of which only the unread end is kept. */
typedef struct stream {
    int socket, file; /* The socket is -1 once the stream has ended, and then the rest is gone too. */
    ep_trace_reader *reader;
    uint64_t session, size, read_to, last_timestamp, lost_events;
} stream;

enum {
    MOVES,
    SAMPLES,
    STREAM_COUNT,
};

struct gcd_sampler {
    gcd_target *target;
    ep_buffer totals;       /* The last run's, where objects cannot be followed. */
    gcd_survival *survival; /* Otherwise this is there, and the thread runs. */
    uint64_t duration_ns, sampled_ns;
    gcd_sampling terms;
    uint64_t counted_pause_ns; /* Towards earlier dumps. */
    pthread_t thread;
    pthread_mutex_t lock; /* For the survival, and for what follows. */
    stream streams[STREAM_COUNT];
    uint64_t spent_ns, heard_ns;
    double ns_per_tick;
    bool is_closing;
};

static bool may_read_memory(const gcd_target *target)
{
    return !target->behind_router && !target->poller.options->without_names;
}

static uint32_t buffer_mb_for(const gcd_target *target)
{
    gcd_memory_room room =
        target->process.pid ? gcd_measure_memory_room("/proc", target->process.pid) : (gcd_memory_room){0};
    uint64_t fitting = room.known ? room.free_bytes / ROOM_PER_BUFFER / GCD_MB + 1 : BUFFER_MB;
    return fitting < BUFFER_MB ? (uint32_t)fitting : BUFFER_MB;
}

static ep_ipc_provider provider_for(const gcd_process_runtime *runtime)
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

static int start_session(gcd_target *target, ep_ipc_provider provider, ep_ipc_tracing request,
                         uint64_t *session, ep_error *error)
{
    request.buffer_mb = buffer_mb_for(target);
    request.format = EP_IPC_FORMAT_NETTRACE;
    request.provider_count = 1;
    request.providers = &provider;
    target->poller.heard_ns = ep_now_ns();
    return ep_ipc_start_session(&target->client, &request, session, error);
}

/* Totals by type */

static bool is_dump_due(const gcd_poller *poller)
{
    return poller->options->is_dump_due && poller->options->is_dump_due(poller->options->context);
}

static bool receive(gcd_poller *poller, uint64_t *duration_ns, ep_error *error)
{
    uint64_t limit = poller->spool->system.in_memory ? TRACE_LIMIT_IN_MEMORY : TRACE_LIMIT;
    uint64_t start = ep_now_ns();
    while (poller->stream >= 0 && poller->spool->size < limit && ep_now_ns() - start < *duration_ns &&
           !is_dump_due(poller)) {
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
    const ep_ipc_tracing request = {.rundown_keywords = RUNDOWN_OF_METHODS, .stacks = true};
    uint64_t session = 0;
    poller->activity = "sampling allocations";
    if (gcd_poller_attach(poller, spool, error))
        poller->stream = start_session(target, provider_for(&target->runtime), request, &session, error);
    bool ok = poller->stream >= 0 && receive(poller, duration_ns, error);
    poller->activity = "waiting for the names of methods";
    ok = ok && gcd_stop_with_rundown(target, session, error);
    target->had_other_clients |= !ok;
    gcd_poller_stop(poller);
    return ok;
}

static const char *why_none(const gcd_process_runtime *runtime, const gcd_sample_counts *counts)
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

static bool sample_totals(gcd_target *target, uint64_t duration_ns, ep_buffer *out, ep_error *error)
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

/* The thread */

static void note_loss(gcd_sampler *sampler, const stream *from)
{
    if (from == &sampler->streams[MOVES])
        gcd_survival_note_loss(sampler->survival, from->last_timestamp + 1, sampler->heard_ns);
}

static void end_stream(gcd_sampler *sampler, stream *from)
{
    if (from->socket < 0)
        return;
    note_loss(sampler, from);
    ep_trace_close(from->reader);
    close(from->file);
    close(from->socket);
    from->socket = -1;
}

/* Before .NET 10 the samples come with the events of collections, which would then count twice. */
static void note_event(gcd_sampler *sampler, stream *from, const ep_trace_event *event)
{
    from->read_to = event->payload_offset;
    from->last_timestamp = event->timestamp > from->last_timestamp ? event->timestamp : from->last_timestamp;
    uint64_t count = gcd_survival_sample_count(sampler->survival);
    if (from == &sampler->streams[MOVES] || event->metadata->heap_event == EP_HEAP_EVENT_COUNT)
        gcd_survival_note(sampler->survival, from->reader, event, sampler->heard_ns);
    if (gcd_survival_sample_count(sampler->survival) > count)
        sampler->spent_ns += SAMPLE_COST_NS + event->frame_count * FRAME_COST_NS;
}

static void read_stream(gcd_sampler *sampler, stream *from)
{
    uint8_t chunk[CHUNK_SIZE];
    ssize_t count = read(from->socket, chunk, sizeof chunk);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    sampler->heard_ns = ep_now_ns();
    ep_trace_step step = EP_TRACE_FAILED;
    ep_trace_event event;
    if (count > 0 && ep_pwrite_whole(from->file, chunk, (size_t)count, from->size)) {
        from->size += (uint64_t)count;
        while ((step = ep_trace_next(from->reader, &event, NULL)) == EP_TRACE_EVENT)
            note_event(sampler, from, &event);
        (void)fallocate(from->file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, (off_t)from->read_to);
    }
    uint64_t lost = ep_trace_lost_events(from->reader);
    if (lost > from->lost_events)
        note_loss(sampler, from);
    from->lost_events = lost;
    if (ep_trace_about(from->reader)->ticks_per_second > 0)
        sampler->ns_per_tick = (double)EP_SECOND_NS / (double)ep_trace_about(from->reader)->ticks_per_second;
    if (step != EP_TRACE_CUT)
        end_stream(sampler, from);
}

static void *follow(void *argument)
{
    gcd_sampler *sampler = argument;
    uint64_t settled_ns = 0;
    pthread_mutex_lock(&sampler->lock);
    while (!sampler->is_closing) {
        struct pollfd watched[STREAM_COUNT];
        for (size_t i = 0; i < STREAM_COUNT; i++)
            watched[i] = (struct pollfd){.fd = sampler->streams[i].socket, .events = POLLIN};
        pthread_mutex_unlock(&sampler->lock);
        (void)poll(watched, STREAM_COUNT, MOMENT_MS);
        pthread_mutex_lock(&sampler->lock);
        for (size_t i = 0; i < STREAM_COUNT; i++)
            if (watched[i].revents && sampler->streams[i].socket >= 0)
                read_stream(sampler, &sampler->streams[i]);
        if (ep_now_ns() - settled_ns >= FLUSH_NS) {
            settled_ns = ep_now_ns();
            gcd_survival_settle(sampler->survival, settled_ns - SETTLING_NS);
        }
    }
    pthread_mutex_unlock(&sampler->lock);
    return NULL;
}

/* The sessions */

/* What the caller may know of the thread's work. */
typedef struct progress {
    bool is_open[STREAM_COUNT];
    uint64_t spent_ns, heard_ns, sample_count;
    uint64_t pause_ns, longest_pause_ns; /* That following has added: since the last dump, and at once. */
} progress;

static progress progress_of(gcd_sampler *sampler)
{
    pthread_mutex_lock(&sampler->lock);
    gcd_added_pauses pauses = gcd_survival_pauses(sampler->survival);
    progress now = {.pause_ns = ep_minus(gcd_whole_amount((double)pauses.total * sampler->ns_per_tick),
                                         sampler->counted_pause_ns),
                    .longest_pause_ns = gcd_whole_amount((double)pauses.longest * sampler->ns_per_tick),
                    .is_open = {sampler->streams[MOVES].socket >= 0, sampler->streams[SAMPLES].socket >= 0},
                    .spent_ns = sampler->spent_ns,
                    .heard_ns = sampler->heard_ns,
                    .sample_count = gcd_survival_sample_count(sampler->survival)};
    pthread_mutex_unlock(&sampler->lock);
    return now;
}

static bool open_stream(gcd_sampler *sampler, size_t which, ep_ipc_provider provider, ep_ipc_tracing request,
                        ep_error *error)
{
    stream opened = {.socket = -1, .file = memfd_create("gcdump", MFD_CLOEXEC)};
    if (opened.file < 0)
        return ep_fail_errno(error, "cannot make room for the samples");
    if ((opened.reader = ep_trace_open(opened.file, error)))
        opened.socket = start_session(sampler->target, provider, request, &opened.session, error);
    if (opened.socket < 0) {
        ep_trace_close(opened.reader);
        close(opened.file);
        return false;
    }
    pthread_mutex_lock(&sampler->lock);
    sampler->streams[which] = opened;
    pthread_mutex_unlock(&sampler->lock);
    return true;
}

/* Waits for no answer. A session whose stream has ended is gone, and its id may be another's by now. */
static void request_stop(gcd_sampler *sampler, size_t which)
{
    ep_error ignored;
    sampler->target->poller.heard_ns = ep_now_ns();
    int connection =
        progress_of(sampler).is_open[which]
            ? ep_ipc_request_stop(&sampler->target->client, sampler->streams[which].session, &ignored)
            : -1;
    if (connection >= 0)
        close(connection);
}

static void abandon_stream(gcd_sampler *sampler, size_t which)
{
    sampler->target->had_other_clients = true;
    request_stop(sampler, which);
    pthread_mutex_lock(&sampler->lock);
    end_stream(sampler, &sampler->streams[which]);
    pthread_mutex_unlock(&sampler->lock);
}

static bool stop_stream(gcd_sampler *sampler, size_t which, ep_error *error)
{
    gcd_poller *poller = &sampler->target->poller;
    request_stop(sampler, which);
    for (progress now; (now = progress_of(sampler)).is_open[which];) {
        poller->heard_ns = now.heard_ns > poller->heard_ns ? now.heard_ns : poller->heard_ns;
        if (!gcd_poller_step(poller, error))
            return false;
    }
    return true;
}

/* The dump may take longer than expected, and a collection may be under way before we hear of the last. So
 * following gets half of what the dump leaves of the limit, and ends when one more pause would not fit. */
static bool may_follow(const gcd_sampler *sampler, const progress *now)
{
    uint64_t left = ep_minus(gcd_max_pause(sampler->target->poller.options), sampler->terms.dump_pause_ns);
    uint64_t next = MAX(now->longest_pause_ns, sampler->terms.object_count * LISTING_NS_PER_OBJECT);
    return now->pause_ns + next <= left / 2;
}

static void warn_of_pauses(const gcd_sampler *sampler, const char *outcome)
{
    const gcd_collect_options *options = sampler->target->poller.options;
    gcd_notify(
        options->observer, GCD_WARNING,
        "%s: following samples lengthens the pauses of collections, and with the dump's those could pass "
        "the limit of %s; %s",
        outcome, gcd_duration_text(gcd_max_pause(options)).text,
        gcd_remedy_for(options->observer, GCD_TRY_MAX_PAUSE));
}

void gcd_sampler_bound_pauses(gcd_sampler *sampler)
{
    progress now = sampler && sampler->survival ? progress_of(sampler) : (progress){0};
    if (!now.is_open[MOVES] || may_follow(sampler, &now))
        return;
    ep_error ignored;
    warn_of_pauses(sampler, "gave up the samples so far");
    gcd_poller_start(&sampler->target->poller, sampler->target->poller.options);
    if (!stop_stream(sampler, MOVES, &ignored))
        abandon_stream(sampler, MOVES);
}

uint64_t gcd_sampler_take_pause(gcd_sampler *sampler)
{
    if (!sampler || !sampler->survival)
        return 0;
    uint64_t pause = progress_of(sampler).pause_ns;
    sampler->counted_pause_ns += pause;
    return pause;
}

/* A process that is out of sight is taken to keep one core busy. */
static uint64_t cpu_time_of(const gcd_target *target)
{
    clockid_t clock;
    struct timespec time;
    if (target->process.pid == 0 || clock_getcpuclockid(target->process.pid, &clock) != 0 ||
        clock_gettime(clock, &time) != 0)
        return ep_now_ns();
    return (uint64_t)time.tv_sec * EP_SECOND_NS + (uint64_t)time.tv_nsec;
}

static bool sample_within_budget(gcd_sampler *sampler, uint64_t duration_ns, ep_error *error)
{
    gcd_target *target = sampler->target;
    uint64_t start = ep_now_ns(), last = start, last_cpu = cpu_time_of(target);
    uint64_t budget = progress_of(sampler).spent_ns + FIRST_BUDGET_NS;
    for (progress now; (now = progress_of(sampler)).is_open[MOVES] && last - start < duration_ns &&
                       !is_dump_due(&target->poller);) {
        if (!may_follow(sampler, &now)) {
            warn_of_pauses(sampler, "the sampling ended early");
            break;
        }
        bool is_sampling = now.is_open[SAMPLES];
        if (is_sampling && now.spent_ns >= budget) {
            is_sampling = false;
            if (!stop_stream(sampler, SAMPLES, error))
                return false;
        } else if (!is_sampling && now.spent_ns + LEAST_BUDGET_NS <= budget) {
            is_sampling = true;
            if (!open_stream(sampler, SAMPLES, provider_for(&target->runtime),
                             (ep_ipc_tracing){.stacks = true}, error))
                return false;
        }
        target->poller.heard_ns = ep_now_ns(); /* An idle process has nothing to say. */
        if (!gcd_poller_step(&target->poller, error))
            return false;
        uint64_t time = ep_now_ns(), cpu = cpu_time_of(target);
        uint64_t by_cpu = cpu > last_cpu ? (cpu - last_cpu) / CPU_PER_BUDGET : 0;
        uint64_t by_time = (time - last) / TIME_PER_BUDGET;
        budget += by_cpu > by_time ? by_cpu : by_time;
        sampler->sampled_ns += is_sampling ? time - last : 0;
        sampler->duration_ns += time - last;
        last = time;
        last_cpu = cpu;
    }
    return stop_stream(sampler, SAMPLES, error);
}

/* The runtime is opened only if it is needed. */
typedef struct offset_finder {
    pid_t pid; /* 0 once that has been tried, or if it may not be. */
    gcd_clr *clr;
} offset_finder;

static uint32_t find_offset(void *context, uint64_t address)
{
    offset_finder *finder = context;
    ep_error ignored;
    if (finder->pid)
        finder->clr = gcd_clr_open_process(finder->pid, &ignored);
    finder->pid = 0;
    uint32_t offset = finder->clr ? gcd_clr_il_offset(finder->clr, address) : GCD_NO_IL_OFFSET;
    return offset == GCD_NO_IL_OFFSET ? GCD_NO_OFFSET : offset;
}

static bool name_frames(gcd_sampler *sampler, ep_error *error)
{
    pthread_mutex_lock(&sampler->lock);
    bool lacks_names = gcd_survival_lacks_names(sampler->survival);
    pthread_mutex_unlock(&sampler->lock);
    ep_ipc_provider none = {.name = ep_text_of(GCD_UNKNOWN_PROVIDER), .level = EP_LEVEL_INFORMATIONAL};
    ep_ipc_tracing request = {.rundown_keywords = RUNDOWN_OF_METHODS | EP_KEYWORD_IL_MAP};
    sampler->target->poller.activity = "waiting for the names of methods";
    if (!lacks_names)
        return true;
    if (!open_stream(sampler, SAMPLES, none, request, error) || !stop_stream(sampler, SAMPLES, error))
        return false;
    offset_finder finder = {.pid = may_read_memory(sampler->target) ? sampler->target->process.pid : 0};
    pthread_mutex_lock(&sampler->lock);
    gcd_survival_find_offsets(sampler->survival, find_offset, &finder);
    pthread_mutex_unlock(&sampler->lock);
    if (finder.clr)
        gcd_clr_close(finder.clr);
    return true;
}

static bool start_thread(gcd_sampler *sampler, ep_error *error)
{
    if (!(sampler->survival = gcd_survival_new()))
        return ep_fail_memory(error, "the samples");
    if (ep_thread_start(&sampler->thread, "gcdump-samples", follow, sampler, error))
        return true;
    gcd_survival_free(sampler->survival);
    sampler->survival = NULL;
    return false;
}

static bool sample_survivors(gcd_sampler *sampler, uint64_t duration_ns, ep_error *error)
{
    gcd_target *target = sampler->target;
    ep_ipc_provider moves = {.name = ep_text_of(EP_RUNTIME_PROVIDER),
                             .keywords = EP_KEYWORD_GC | EP_KEYWORD_SURVIVAL,
                             .level = EP_LEVEL_INFORMATIONAL};
    if (!sampler->survival && !start_thread(sampler, error))
        return false;
    progress before = progress_of(sampler);
    uint64_t earlier_ns = sampler->duration_ns;
    if (!before.is_open[MOVES] && !may_follow(sampler, &before)) {
        warn_of_pauses(sampler, "took no samples");
        return true;
    }
    /* A rundown, or a change of the runtime's keywords, would set off an abandoned request for a dump. */
    bool ok = (before.is_open[MOVES] || (gcd_await_earlier_sessions(target, error) &&
                                         open_stream(sampler, MOVES, moves, (ep_ipc_tracing){0}, error)));
    target->poller.activity = "sampling allocations";
    ok = ok && sample_within_budget(sampler, duration_ns, error) && name_frames(sampler, error);
    if (!ok) {
        abandon_stream(sampler, SAMPLES);
        return false;
    }
    uint64_t count = progress_of(sampler).sample_count - before.sample_count;
    report(target, &(gcd_sample_counts){.samples = count, .with_stacks = count},
           sampler->duration_ns - earlier_ns);
    return true;
}

bool gcd_sampler_run(gcd_sampler **sampler, gcd_target *target, gcd_sampling sampling, ep_error *error)
{
    if (!*sampler) {
        if (!(*sampler = malloc(sizeof **sampler)))
            return ep_fail_memory(error, "the samples");
        **sampler = (gcd_sampler){
            .target = target, .lock = PTHREAD_MUTEX_INITIALIZER, .streams = {{.socket = -1}, {.socket = -1}}};
    }
    ep_buffer_rewind(&(*sampler)->totals, 0);
    (*sampler)->terms = sampling;
    return target->behaviour->has_known_heap
               ? sample_survivors(*sampler, sampling.duration_ns, error)
               : sample_totals(target, sampling.duration_ns, &(*sampler)->totals, error);
}

void gcd_sampler_close(gcd_sampler *sampler)
{
    if (!sampler)
        return;
    if (sampler->survival) {
        request_stop(sampler, MOVES);
        pthread_mutex_lock(&sampler->lock);
        sampler->is_closing = true;
        pthread_mutex_unlock(&sampler->lock);
        pthread_join(sampler->thread, NULL);
    }
    for (size_t i = 0; i < STREAM_COUNT; i++)
        end_stream(sampler, &sampler->streams[i]);
    gcd_survival_free(sampler->survival);
    ep_buffer_free(&sampler->totals);
    free(sampler);
}

/* Attachments */

static bool attach_code(const gcd_target *target, gcd_columns *columns)
{
    pid_t pid = target->process.pid;
    if (pid == 0 || target->behind_router || target->runtime.kind == GCD_RUNTIME_NATIVE_AOT)
        return true;
    gcd_memory_source source;
    bool may_read = may_read_memory(target) && gcd_memory_source_of_process(pid, &source, NULL);
    gcd_address_space *memory = may_read ? gcd_space_open(&source, NULL) : NULL;
    gcd_memory_room room = gcd_measure_memory_room("/proc", 0);
    bool ok = gcd_attach_code_of_process(pid, memory, room.known ? room.free_bytes : UINT64_MAX, columns);
    gcd_space_close(memory);
    return ok;
}

/* The last collections before the heap was taken may still be on their way. */
static void pack_survivors(gcd_sampler *sampler, ep_buffer *out)
{
    uint64_t start = ep_now_ns();
    do
        ep_sleep_ns(MOMENT_MS * EP_MILLISECOND_NS);
    while (ep_now_ns() - start < FLUSH_NS ||
           (progress_of(sampler).heard_ns + MOMENT_MS * EP_MILLISECOND_NS / 2 > ep_now_ns() &&
            ep_now_ns() - start < SETTLING_NS));
    pthread_mutex_lock(&sampler->lock);
    gcd_survival_settle(sampler->survival, UINT64_MAX);
    gcd_survival_pack(sampler->survival, sampler->duration_ns, sampler->sampled_ns, out);
    pthread_mutex_unlock(&sampler->lock);
}

/* An earlier attempt at this dump may have filled the buffer. It is NULL when out of memory. */
static bool attach_samples(gcd_sampler *sampler, ep_buffer *out)
{
    if (!out)
        return false;
    ep_buffer_rewind(out, 0);
    if (sampler->survival)
        pack_survivors(sampler, out);
    else
        ep_buffer_put(out, sampler->totals.bytes, sampler->totals.size);
    return !out->failed;
}

/* A buffer that has failed would cost the whole dump. */
static void give_up(const gcd_target *target, gcd_columns *columns, const char *name, const char *what)
{
    if (gcd_find_attachment(columns, name))
        ep_buffer_free(gcd_add_attachment(columns, name));
    gcd_notify(target->poller.options->observer, GCD_WARNING,
               "too little memory is free here to add %s to the dump", what);
}

void gcd_attach_sites(gcd_sampler *sampler, const gcd_target *target, gcd_columns *columns)
{
    const char *samples =
        sampler && sampler->survival ? GCD_SURVIVORS_ATTACHMENT : GCD_ALLOCATIONS_ATTACHMENT;
    if (sampler && (sampler->survival || sampler->totals.size > 0) &&
        !attach_samples(sampler, gcd_add_attachment(columns, samples)))
        give_up(target, columns, samples, "the samples");
    if (!attach_code(target, columns))
        give_up(target, columns, GCD_CODE_ATTACHMENT, "versions and lines of code");
}
