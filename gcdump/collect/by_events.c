/* The route by the runtime's events. */
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/job.h"
#include "gcdump/collect/plan.h"
#include "gcdump/collect/sessions.h"
#include "gcdump/collect/spool.h"
#include "gcdump/collect/target.h"
#include "gcdump/sources/process_namer.h"

typedef struct gcd_capture {
    gcd_trace_progress progress;
    bool lost_contact;
    uint64_t walking_ns;  /* From the request until the walk was known to be over: the pause at most. */
    uint64_t stopping_ns; /* How long the runtime took to end the sessions. */
} gcd_capture;

/* Runs the sessions of one dump, and spools its trace. */

/* Longer than any gap once the objects have begun to arrive. */
#define QUIET_AFTER_DUMP (2 * EP_SECOND_NS)
/* For the silent walk of a heap whose size we cannot see, as on a phone. */
#define PATIENCE_FOR_WALK (300 * EP_SECOND_NS)
/* Its only events are those of threads that start and end. */
#define KEYWORD_THREAD_LIFETIME 0x800U
/* For a runtime that does not report its threads. */
#define PATIENCE_FOR_STREAMING EP_SECOND_NS

enum {
    PAUSE_ALLOWANCE = 10, /* Times the estimate. */
    TRACE_HEADER_SIZE = 102,
};

/* The receiver gets the dump. With two sessions a separate one triggers it, so that the receiver is
 * already draining while the heap is walked. */
enum {
    RECEIVER,
    TRIGGER,
    SESSION_COUNT
};

typedef struct session {
    bool running;
    uint64_t id;
    int stop_connection;
} session;

static bool start_session(gcd_target *target, ep_ipc_tracing request, uint64_t keywords, session *started,
                          int *stream, ep_error *error)
{
    ep_ipc_provider providers[] = {
        {.name = ep_text_of(EP_RUNTIME_PROVIDER), .keywords = keywords, .level = EP_LEVEL_VERBOSE},
        {.name = ep_text_of(EP_GCDUMP_PROVIDER), .keywords = EP_KEYWORD_VALUES, .level = EP_LEVEL_VERBOSE}};
    bool wants_values = target->poller.options->values && target->runtime.kind == GCD_RUNTIME_OWN_HOST &&
                        (keywords & EP_KEYWORD_HEAP_DUMP);
    request.format = EP_IPC_FORMAT_NETTRACE;
    request.providers = providers;
    request.provider_count = wants_values ? 2 : 1;
    *stream = ep_ipc_start_session(&target->client, &request, &started->id, error);
    started->running = *stream >= 0;
    return started->running;
}

/* CoreCLR answers before the thread that drains the session has started, and no thread can start
 * while the world is stopped: with a trigger sent at once, the whole dump may pile up after all. That
 * thread's own ThreadCreated is the first event that it sends. */
static bool await_streaming(gcd_poller *poller, ep_error *error)
{
    uint64_t start = ep_now_ns();
    while (poller->stream >= 0 && poller->spool->size <= TRACE_HEADER_SIZE &&
           ep_now_ns() - start < PATIENCE_FOR_STREAMING) {
        if (!gcd_poller_step(poller, error))
            return false;
    }
    return true;
}

static bool start_sessions(gcd_target *target, const gcd_plan *plan, session *sessions, ep_error *error)
{
    gcd_poller *poller = &target->poller;
    poller->activity = "waiting for the heap walk";
    poller->allowance_ns = plan->pause_ns ? plan->pause_ns * PAUSE_ALLOWANCE : PATIENCE_FOR_WALK;
    ep_ipc_tracing receiver = {
        .buffer_mb = plan->buffer_mb, .rundown_keywords = GCD_RUNDOWN_OF_MODULES, .blocking = plan->blocking};
    if (plan->sessions == 1)
        return start_session(target, receiver, EP_KEYWORDS_HEAP_SNAPSHOT, &sessions[RECEIVER],
                             &poller->stream, error);
    uint64_t receiving = (EP_KEYWORDS_HEAP_SNAPSHOT & ~EP_KEYWORD_HEAP_COLLECT) | KEYWORD_THREAD_LIFETIME;
    if (!start_session(target, receiver, receiving, &sessions[RECEIVER], &poller->stream, error) ||
        !await_streaming(poller, error))
        return false;
    /* A runtime notices a dead client only when it has something to write. With the GC events the
     * trigger has, so it ends even if we are killed, and cannot set off dumps for later sessions. */
    return start_session(target, (ep_ipc_tracing){.buffer_mb = 1},
                         EP_KEYWORD_HEAP_COLLECT | EP_KEYWORD_GC | KEYWORD_THREAD_LIFETIME,
                         &sessions[TRIGGER], &poller->side_stream, error);
}

static bool dump_is_over(const gcd_target *target)
{
    const gcd_poller *poller = &target->poller;
    const gcd_trace_progress *progress = &poller->progress;
    gcd_delivery delivery = target->behaviour->delivery;
    if (delivery == GCD_DELIVERY_BEFORE_REPLY || poller->stream < 0 || progress->dump_ended ||
        progress->dump_failed)
        return true;
    /* The event that ends the dump may have been dropped. A runtime that connected to us may have been too
     * early in its start-up to begin one. But between the start and the first object, silence is the walk. */
    bool has_walked = progress->objects > 0 || progress->lost_events > 0 || progress->gc_ended;
    bool may_not_begin = !progress->gc_started && target->client.listener >= 0;
    return delivery != GCD_DELIVERY_AT_OUR_PACE && (has_walked || may_not_begin) &&
           ep_now_ns() - poller->heard_ns >= QUIET_AFTER_DUMP;
}

static bool await_dump(gcd_target *target, ep_error *error)
{
    /* Its answer comes sooner than the dump's last event, and so before objects move again. */
    if (target->behaviour->delivery == GCD_DELIVERY_BEFORE_NEXT_REPLY)
        return gcd_target_await_server(target, error);
    while (!dump_is_over(target)) {
        if (!gcd_poller_step(&target->poller, error))
            return false;
    }
    return true;
}

static void copy_for_naming(gcd_target *target, const gcd_plan *plan)
{
    gcd_target_drop_copy(target);
    if (plan->copy_limit != 0 && target->process.pid != 0 && !target->behind_router)
        target->early_copy = gcd_early_copy_take(target->process.pid, plan->copy_limit);
}

/* Both requests go out before either is answered, so that no session depends on our living longer. The
 * runtime takes a tenth of a second over each, in which the receiver can send its backlog if the trigger goes
 * first. But where stopping collects, that order walks the heap again. */
static bool request_stops(gcd_target *target, session *sessions, ep_error *error)
{
    bool trigger_first = !gcd_stopping_collects(target->behaviour);
    for (size_t turn = 0; turn < SESSION_COUNT; turn++) {
        size_t i = trigger_first ? SESSION_COUNT - 1 - turn : turn;
        if (!sessions[i].running)
            continue;
        sessions[i].stop_connection = ep_ipc_request_stop(&target->client, sessions[i].id, error);
        if (sessions[i].stop_connection < 0)
            return false;
        sessions[i].running = false;
    }
    return true;
}

static bool await_stops(gcd_target *target, session *sessions, ep_error *error)
{
    for (size_t i = 0; i < SESSION_COUNT; i++) {
        int connection = sessions[i].stop_connection;
        sessions[i].stop_connection = -1;
        if (connection >= 0 && !ep_ipc_await_stop(&target->client, connection, error))
            return false;
    }
    return true;
}

static bool finish(gcd_target *target, session *sessions, gcd_capture *capture, ep_error *error)
{
    target->poller.activity = "waiting for the rest of the trace";
    uint64_t start = ep_now_ns();
    /* A session whose stream has ended is gone, and its id may be another's by now. */
    if (target->poller.stream < 0)
        sessions[RECEIVER].running = false;
    if (!request_stops(target, sessions, error) || !gcd_poller_read_to_end(&target->poller, error))
        return false;
    bool stopped = await_stops(target, sessions, error);
    capture->stopping_ns = ep_now_ns() - start;
    return stopped;
}

/* A session that is still running is not told to stop, as a stop may be fragile: it ends at its next write.
 */
static void leave(gcd_target *target, const session *sessions)
{
    if (sessions[RECEIVER].stop_connection >= 0 && target->behaviour->has_fragile_stop)
        gcd_poller_discard_rest(&target->poller);
    for (size_t i = 0; i < SESSION_COUNT; i++) {
        if (sessions[i].stop_connection >= 0)
            close(sessions[i].stop_connection);
    }
    gcd_poller_stop(&target->poller);
}

/* What arrived before the process went away is still worth having. */
static bool salvage(gcd_poller *poller)
{
    ep_error ignored;
    return gcd_poller_read_to_end(poller, &ignored) && poller->progress.objects > 0;
}

/* True once the stream has ended, whatever it held; also if the process hung up in mid-dump. Sessions
 * that are left after a failure end at their next write. */
static bool capture_dump(gcd_target *target, const gcd_plan *plan, gcd_spool *spool, gcd_capture *capture,
                         ep_error *error)
{
    gcd_poller *poller = &target->poller;
    session sessions[SESSION_COUNT] = {{.stop_connection = -1}, {.stop_connection = -1}};
    *capture = (gcd_capture){0};
    if (!gcd_await_earlier_sessions(target, error) || !gcd_poller_attach(poller, spool, error))
        return false;
    uint64_t start = ep_now_ns();
    bool walked = start_sessions(target, plan, sessions, error) && await_dump(target, error);
    capture->walking_ns = ep_now_ns() - start;
    if (walked)
        copy_for_naming(target, plan);
    bool finished = walked && finish(target, sessions, capture, error);
    capture->lost_contact = !finished && gcd_is_lost_contact(error);
    bool ended = finished || (capture->lost_contact && salvage(poller));
    capture->progress = poller->progress;
    target->had_other_clients = !ended;
    leave(target, sessions);
    return ended;
}

/* The route by the runtime's events: a trace is recorded in as many attempts as that needs, and then made
 * into a file or a heap. */

enum {
    STARTUP_REQUESTS = 10
};

/* Recording. */

/* On failure the spool is closed. */
static bool record_once(gcd_job *job, gcd_capture *capture, ep_error *error)
{
    gcd_forecast *forecast = &job->forecast;
    forecast->situation.keeps_to_events = true;
    if (capture_dump(job->target, &forecast->plan, &forecast->spool, capture, error))
        return true;
    gcd_target_explain(job->target, error);
    /* Even part of a trace may be what the user needs to see. */
    if (forecast->situation.losses == 0 && forecast->spool.size > 0)
        (void)gcd_spool_keep(&forecast->spool, NULL);
    gcd_spool_close(&forecast->spool);
    return false;
}

/* A runtime turns down a command that it does not know before it does anything else. */
static bool record_in_a_known_mode(gcd_job *job, gcd_capture *capture, ep_error *error)
{
    if (record_once(job, capture, error))
        return true;
    if (error->status != EP_E_UNSUPPORTED || !job->forecast.plan.blocking)
        return false;
    if (job->options->buffering == GCD_BUFFERING_BLOCK) {
        ep_error_set(error, EP_E_UNSUPPORTED, "this runtime has no blocking mode, which came with .NET 11");
        return gcd_advise(error, GCD_TRY_NO_BLOCKING, "{}");
    }
    job->forecast.situation.blocking_refused = true;
    return gcd_job_prepare(job, error) && record_once(job, capture, error);
}

static bool was_ignored(const gcd_trace_progress *progress)
{
    return progress->stream_ended && !progress->gc_started && !progress->dump_failed &&
           progress->objects == 0 && progress->lost_events == 0;
}

/* A runtime that is still starting ignores the request. That costs it no pause, so we ask again. */
static bool record_once_started(gcd_job *job, gcd_capture *capture, ep_error *error)
{
    for (int request = 1; record_in_a_known_mode(job, capture, error); request++) {
        if (!was_ignored(&capture->progress) || request == STARTUP_REQUESTS)
            return true;
        gcd_spool_close(&job->forecast.spool);
        if (!gcd_poller_step(&job->target->poller, error) || !gcd_job_prepare(job, error))
            break;
    }
    return false;
}

static bool arrived_whole(const gcd_trace_progress *progress)
{
    return progress->dump_ended && progress->stream_ended && !progress->dump_failed &&
           progress->lost_events == 0;
}

/* Until a trace is converted, only the clock tells how long its pause was at most. */
static void count_attempt(gcd_job *job, const gcd_capture *capture)
{
    job->result->attempts++;
    job->result->pause_ns += capture->walking_ns;
    if (gcd_stopping_collects(job->target->behaviour))
        job->result->later_pause_ns += capture->stopping_ns;
}

/* Leaves the fuller of the two attempts in the job and in *best. False if there is no point in another. */
static bool try_again(gcd_job *job, gcd_capture *best)
{
    const gcd_collect_options *options = job->options;
    gcd_forecast earlier = job->forecast;
    gcd_capture next;
    job->forecast.situation.losses = job->result->attempts;
    job->forecast.spool = (gcd_spool){.fd = -1};
    gcd_notify(options->observer, GCD_NOTICE, "part of the dump was lost; trying again (%u of %u)",
               job->result->attempts, options->retries);
    ep_error error;
    bool recorded = gcd_job_prepare(job, &error) && record_in_a_known_mode(job, &next, &error);
    if (recorded)
        count_attempt(job, &next);
    else
        gcd_notify(options->observer, GCD_WARNING, "keeping the earlier attempt: %s",
                   gcd_message_for(options->observer, &error).text);
    bool is_better =
        recorded && (arrived_whole(&next.progress) || next.progress.objects >= best->progress.objects);
    gcd_spool_close(is_better ? &earlier.spool : &job->forecast.spool);
    if (is_better)
        *best = next;
    else
        job->forecast = earlier;
    return recorded;
}

static bool check_for_objects(gcd_target *target, const gcd_trace_progress *progress, ep_error *error)
{
    if (progress->objects > 0 || progress->dump_ended)
        return true;
    if (progress->dump_failed)
        return ep_fail(error, EP_E_SYSTEM, "the runtime could not take the dump: %s", progress->failure);
    if (progress->lost_events > 0) {
        ep_error_set(error, EP_E_LIMIT, "the whole dump was lost to a full buffer");
        return gcd_advise(error, GCD_TRY_BUFFER, "give the process more memory, or {}");
    }
    ep_error_set(error, EP_E_NOT_FOUND,
                 "the runtime sent no heap dump; if it was starting or shutting down, try again");
    gcd_target_explain(target, error);
    return false;
}

/* What did arrive is written, but the process's end is the news. */
static bool warn_if_ended(gcd_target *target, const gcd_collect_options *options, const gcd_capture *capture)
{
    if ((capture->progress.stream_ended && !capture->lost_contact) || !gcd_target_has_ended(target))
        return false;
    ep_error ending;
    gcd_target_explain_ending(target, "during the dump", &ending);
    if (capture->progress.objects > 0)
        gcd_notify(options->observer, GCD_WARNING, "%s", ending.message);
    return true;
}

static bool record_trace(gcd_job *job, gcd_capture *capture, ep_error *error)
{
    gcd_target *target = job->target;
    const gcd_collect_options *options = job->options;
    const gcd_trace_progress *progress = &capture->progress;
    gcd_spool *spool = &job->forecast.spool;
    uint64_t private_bytes = target->process.private_bytes;
    if (!record_once_started(job, capture, error))
        return false;
    job->result->attempts = 0;
    count_attempt(job, capture);
    job->result->process_ended = warn_if_ended(target, options, capture);
    bool may_retry = !job->result->process_ended;
    while (may_retry && job->result->attempts <= options->retries && !arrived_whole(progress))
        may_retry = try_again(job, capture);
    gcd_notify(options->observer, GCD_DETAIL, "received %s objects in a trace of %s",
               gcd_count_text(progress->objects).text, gcd_bytes_text(spool->size).text);
    if (arrived_whole(progress))
        target->earlier = (gcd_earlier_dump){private_bytes, spool->size, progress->references};
    return gcd_spool_keep(spool, error) && check_for_objects(target, progress, error);
}

/* Making something of the trace. */

/* Beside the output, or failing that where it was spooled. The caller frees the path; NULL if neither. */
static char *save_trace(gcd_job *job)
{
    const gcd_situation *situation = &job->forecast.situation;
    gcd_spool *spool = &job->forecast.spool;
    /* A file on tmpfs would go on taking the memory that we share with the process. */
    bool spare_memory = situation->room.shared && situation->room.bound_bytes != 0;
    char *path = NULL;
    if (situation->output.is_file && !(spare_memory && situation->output.system.in_memory) &&
        asprintf(&path, "%s.nettrace", job->options->output) >= 0) {
        if (gcd_spool_save(spool, path))
            return path;
        free(path);
    }
    if (!*spool->folder || (spare_memory && spool->system.in_memory))
        return NULL;
    path = gcd_dated_name(spool->folder, job->process.pid, ".nettrace");
    if (path && gcd_spool_save(spool, path))
        return path;
    free(path);
    return NULL;
}

/* The process has been paused for this trace, so it is not thrown away for want of a .gcdump. */
static void rescue_trace(gcd_job *job, ep_error *error)
{
    char *saved = job->options->kept_trace ? NULL : save_trace(job);
    if (saved || job->options->kept_trace)
        ep_error_advise(error, "the trace is in %s, which every gcdump command reads",
                        saved ? saved : job->options->kept_trace);
    else if (!job->options->trace_only)
        gcd_advise(error, GCD_TRY_TRACE_ONLY, "for a file that takes no memory to make, {}");
    free(saved);
}

static void explain_lack_of_names(const gcd_job *job, const gcd_observer *observer)
{
    const gcd_situation *situation = &job->forecast.situation;
    ep_error notice = {.message = "the dump lacks the names of fields, of statics' classes and of methods, "
                                  "which take the right to trace the process"};
    bool has_core = gcd_behaviour_of(&situation->runtime)->has_known_heap &&
                    situation->obstacles[GCD_COLLECT_CORE].status == EP_OK &&
                    !gcd_options_want_trace(job->options);
    if (has_core)
        gcd_advise(&notice, GCD_TRY_CORE_METHOD, "for them, {}");
    gcd_advise_on_tracing(situation->way_to_trace, has_core ? "or " : "for them, ", &notice);
    gcd_notify(observer, GCD_NOTICE, "%s", gcd_message_for(observer, &notice).text);
}

/* `other_bytes` is the memory for the rest of the work. What stands in the way is said once for a target. */
static gcd_open_namer open_namer(const gcd_job *job, uint64_t objects, uint64_t other_bytes)
{
    gcd_target *target = job->target;
    const gcd_process_runtime *runtime = &target->runtime;
    const gcd_observer *observer = target->tried_naming ? NULL : job->options->observer;
    target->tried_naming = true;
    if (job->options->without_names || target->behind_router || !gcd_target_refresh(target))
        return (gcd_open_namer){0};
    bool has_names = runtime->kind == GCD_RUNTIME_DOTNET || runtime->kind == GCD_RUNTIME_NATIVE_AOT;
    bool is_denied = runtime->kind == GCD_RUNTIME_DOTNET && job->forecast.situation.is_denied;
    if (is_denied || (target->process.pid == 0 && runtime->kind != GCD_RUNTIME_OWN_HOST))
        explain_lack_of_names(job, observer);
    else if (has_names && gcd_check_our_room(other_bytes + gcd_estimate_naming(runtime, objects), NULL))
        return gcd_open_process_namer(target->process.pid, target->early_copy, observer);
    else if (has_names)
        gcd_notify(job->options->observer, GCD_NOTICE,
                   "too little memory is free here to read the names of fields and of statics' classes");
    return (gcd_open_namer){0};
}

/* Room is kept for a process to reach its peak again, but not for one that the dump itself has just made. */
static uint64_t peak_of_dump(const gcd_job *job)
{
    uint64_t risen = ep_minus(gcd_measure_memory_room("/proc", 0).burst_bytes,
                              job->forecast.situation.our_room.burst_bytes);
    return job->forecast.situation.room.shared ? MIN(risen, job->forecast.plan.growth_bytes) : 0;
}

/* With `loading` it fills the heap. Otherwise it writes the file, in a fraction of the memory. */
static bool read_trace(gcd_job *job, uint64_t objects, const gcd_load_options *loading, gcd_heap *heap,
                       ep_error *error)
{
    const gcd_collect_options *options = job->options;
    const gcd_spool *spool = &job->forecast.spool;
    uint64_t in_memory = job->forecast.situation.output.system.in_memory ? spool->size : 0;
    uint64_t needed = loading ? gcd_estimate_analysis(objects) : gcd_estimate_conversion(objects, in_memory);
    if (!gcd_check_our_room(ep_minus(needed, peak_of_dump(job)), error))
        return false;
    gcd_open_namer namer = open_namer(job, objects, needed);
    bool read = false;
    if (loading) {
        gcd_load_options how = *loading;
        how.namer = gcd_namer_of(&namer);
        how.symbols = namer.symbols;
        how.process = &job->process;
        read = gcd_heap_load_descriptor(heap, spool->fd, &how, error);
    } else {
        gcd_job_add_to_dump(job, NULL);
        gcd_convert_options how = {.names_from = options->names_from,
                                   .observer = options->observer,
                                   .process = &job->process,
                                   .namer = gcd_namer_of(&namer),
                                   .symbols = namer.symbols,
                                   .attachments = &job->attachments,
                                   .may_go_on = gcd_job_may_go_on,
                                   .context = job};
        read = gcd_convert_descriptor(spool->fd, options->output, &how, &job->made, error);
    }
    gcd_namer_close(&namer);
    return read;
}

/* Our own hosts send values with the dump. Any other's are read afterwards, which takes the whole graph. */
static bool should_read_values(const gcd_target *target, const gcd_collect_options *options, uint64_t objects)
{
    if (!options->values || target->runtime.kind == GCD_RUNTIME_OWN_HOST)
        return false;
    ep_error why;
    if (options->trace_only)
        ep_error_set(&why, EP_E_UNSUPPORTED, "a trace of .NET cannot carry them");
    else if (target->process.pid == 0)
        ep_error_set(&why, EP_E_NOT_FOUND,
                     "the process does not show in /proc, so its memory cannot be read");
    else if (gcd_check_our_room(gcd_estimate_analysis(objects), &why))
        return true;
    gcd_notify(options->observer, GCD_WARNING, "the dump holds no values: %s", why.message);
    return false;
}

static bool write_with_values(gcd_job *job, uint64_t objects, ep_error *error)
{
    const gcd_collect_options *options = job->options;
    gcd_load_options loading = {
        .addresses = true, .fields = true, .names_from = options->names_from, .observer = options->observer};
    gcd_heap heap;
    if (!read_trace(job, objects, &loading, &heap, error))
        return false;
    gcd_job_add_to_dump(job, &heap);
    gcd_convert_options writing = {.observer = options->observer, .attachments = &job->attachments};
    bool written = gcd_write_heap(&heap, options->output, &writing, &job->made, error);
    gcd_heap_free(&heap);
    return written;
}

static bool hand_over_trace(gcd_job *job, const gcd_trace_progress *progress, ep_error *error)
{
    gcd_facts *facts = &job->made.facts;
    facts->process = job->process;
    facts->totals.objects = progress->objects;
    job->made.file_size = job->forecast.spool.cleared;
    if (!arrived_whole(progress)) {
        facts->verdict = (gcd_verdict){.completeness = GCD_INCOMPLETE,
                                       .lost_events = progress->lost_events,
                                       .reason = "part of the trace was lost",
                                       .advice = "`gcdump info` says how much"};
    }
    return gcd_spool_copy(&job->forecast.spool, job->options->output, error);
}

static bool use_trace(gcd_job *job, const gcd_trace_progress *progress, ep_error *error)
{
    const gcd_collect_options *options = job->options;
    if (!options->loading && should_read_values(job->target, options, progress->objects))
        return write_with_values(job, progress->objects, error);
    if (options->trace_only)
        return hand_over_trace(job, progress, error);
    return read_trace(job, progress->objects, options->loading, job->heap, error);
}

bool gcd_take_by_events(gcd_job *job, ep_error *error)
{
    gcd_capture capture;
    if (!record_trace(job, &capture, error))
        return false;
    bool made = use_trace(job, &capture.progress, error);
    gcd_target_drop_copy(job->target);
    if (!made && !job->forecast.situation.output.streams_trace)
        rescue_trace(job, error);
    uint64_t traced_ns = made ? (job->heap ? &job->heap->facts : &job->made.facts)->process.pause_ns : 0;
    if (traced_ns != 0)
        job->result->pause_ns += traced_ns - capture.walking_ns;
    return made;
}
