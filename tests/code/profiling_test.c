#include <stdatomic.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"
#include "tests/code/fake_host.h"

#define ALL_PROFILER \
    (EP_KEYWORD_GC | EP_KEYWORD_LOADER | EP_KEYWORD_JIT | EP_KEYWORD_ALLOCATION | EP_KEYWORD_TYPE_LOADING)

static atomic_uint sample_rate, sampling_starts, types_described;
static atomic_bool reporting_allocations;

static void set_sampling(__attribute__((unused)) void *context, uint32_t per_second)
{
    sample_rate = per_second;
    sampling_starts += per_second != 0;
}

static void set_allocation_reporting(__attribute__((unused)) void *context, bool on)
{
    reporting_allocations = on;
}

static void describe_type(__attribute__((unused)) void *context, uintptr_t type, gcrt_type_info *info)
{
    types_described++;
    info->name = type == 8 ? "Shop.Line" : "Shop.Rare";
    info->module = FAKE_MODULE;
}

static void start_host(uint64_t features)
{
    const gcrt_profiling_hooks hooks = {.struct_size = sizeof hooks,
                                        .set_sampling = set_sampling,
                                        .set_allocation_reporting = set_allocation_reporting,
                                        .describe_type = describe_type};
    sampling_starts = types_described = 0;
    start_fake_host((gcrt_options){.profiling = &hooks, .features = features});
}

/* Enough that stopping the session waits for no more. */
static void report_samples(void)
{
    const uint64_t frames[] = {0x30, 0x20, 0x10};
    for (int i = 0; i < 50; i++)
        gcrt_report_sample(77, frames, 3, i == 0);
}

TEST(the_host_samples_only_while_some_session_asks)
{
    start_host(0);
    recording *other = record_self(EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT, EP_LEVEL_VERBOSE);
    assert_int_equal(sample_rate, 0);
    recording *first = record_self(EP_SAMPLE_PROVIDER, 0, EP_LEVEL_INFORMATIONAL);
    recording *second = record_self(EP_SAMPLE_PROVIDER, 0xF00000000000, EP_LEVEL_INFORMATIONAL);
    assert_int_equal(sample_rate, 1000);
    report_samples();

    recorded_trace trace = stop_and_read(first);
    assert_int_equal(sample_rate, 1000);
    assert_int_equal(stop_and_read(second).count, 50);
    assert_int_equal(sample_rate, 0);
    assert_int_equal(stop_and_read(other).count, 0);
    assert_int_equal(count_events(trace, "ThreadSample", "Type=1"), 1);
    assert_int_equal(count_events(trace, "ThreadSample", "Type=2"), 49);
    assert_int_equal(trace.events[0].thread_id, 77);
    assert_int_equal(trace.events[0].frame_count, 3);
    assert_int_equal(trace.events[0].frames[0], 0x30);
}

/* It is runnable all along, as one that waits for a core is, and reports once the stop has had time to come.
 */
static void *sample_late(__attribute__((unused)) void *nothing)
{
    for (uint64_t start = ep_now_ns(); sample_rate && ep_now_ns() - start < 100 * EP_MILLISECOND_NS;)
        continue;
    for (int i = 0; i < 2; i++)
        gcrt_report_sample(0, (const uint64_t[]){0x40}, 1, false);
    return NULL;
}

TEST(a_short_session_waits_for_a_thread_that_is_kept_from_its_core)
{
    start_host(0);
    uint64_t start = ep_now_ns();
    recording *session = record_self(EP_SAMPLE_PROVIDER, 0, EP_LEVEL_INFORMATIONAL);
    pthread_t late;
    require(pthread_create(&late, NULL, sample_late, NULL) == 0);
    report_samples();
    size_t count = stop_and_read(session).count;
    pthread_join(late, NULL);
    assert_true(count == 52 || ep_now_ns() - start >= EP_SECOND_NS); /* No session waits for longer. */
}

TEST(sampling_ends_when_its_client_vanishes)
{
    start_host(0);
    recording *session = record_self(EP_SAMPLE_PROVIDER, 0, EP_LEVEL_INFORMATIONAL);
    assert_int_equal(sample_rate, 1000);
    stream_abandon(session);
    await_that(sample_rate == 0);
}

TEST(the_session_before_a_stock_dump_starts_no_sampling)
{
    start_host(0);
    ep_ipc_tracing request =
        request_for(PROVIDER(EP_SAMPLE_PROVIDER, 0xF00000000000, EP_LEVEL_INFORMATIONAL));
    request.buffer_mb = 1024;
    recording_stop(recording_start(getpid(), request));
    assert_int_equal(sampling_starts, 0);
}

static void report_one_of_everything(void)
{
    load_fake_module();
    load_fake_method(0, "Total");
    gcrt_report_gc_phase(GCRT_GC_AFTER_STOP, 1);
    gcrt_report_allocation((void *)0x1000, 8, 24);
    gcrt_report_allocation((void *)0x1018, 8, 24);
}

TEST(the_profiler_provider_is_off_by_default)
{
    start_host(0);
    recording *session = record_self(EP_PROFILER_PROVIDER, ALL_PROFILER, EP_LEVEL_VERBOSE);
    assert_false(reporting_allocations);
    report_one_of_everything();
    assert_int_equal(stop_and_read(session).count, 0);
    assert_int_equal(gcrt_features(), 0);
}

TEST(the_profiler_provider_names_a_class_once_before_its_allocations)
{
    start_host(GCRT_FEATURE_PROFILER);
    assert_false(reporting_allocations);
    for (unsigned round = 1; round <= 2; round++) {
        recording *session = record_self(EP_PROFILER_PROVIDER, ALL_PROFILER, EP_LEVEL_VERBOSE);
        assert_true(reporting_allocations);
        report_one_of_everything();
        recorded_trace trace = stop_and_read(session);
        assert_false(reporting_allocations);
        gcrt_code_freed(fake_code(0), 1);

        assert_string_equal(event_names(trace),
                            "ModuleLoaded JitDone JitDoneVerbose GCEvent ClassLoaded VTableLoaded "
                            "GCAllocation GCAllocation ClassLoaded VTableLoaded");
        assert_contains(trace.events[0].fields, " ModuleName=/app/Shop.dll ModuleSignature=build-7 ");
        assert_contains(trace.events[2].fields, " MethodID=1 MethodNamespace=Shop.Order MethodName=Total ");
        assert_string_equal(trace.events[3].fields, " GCEventType=7 GCGeneration=1 ");
        assert_contains(trace.events[4].fields, " ClassID=8 ModuleID=20480 ClassName=Shop.Line ");
        assert_contains(trace.events[5].fields, " VTableID=8 ClassID=8 ");
        assert_string_equal(trace.events[6].fields, " VTableID=8 ObjectID=4096 ObjectSize=24 ");
        assert_int_equal(types_described, round);
    }
}

TEST(a_class_whose_events_were_dropped_is_still_named)
{
    start_host(GCRT_FEATURE_PROFILER);
    ep_ipc_tracing request = request_for(PROVIDER(EP_PROFILER_PROVIDER, ALL_PROFILER, EP_LEVEL_VERBOSE));
    request.buffer_mb = 1;
    recording *session = recording_start(getpid(), request);
    for (int i = 0; i < 100000; i++)
        gcrt_report_allocation((void *)0x1000, 8, 24);
    gcrt_report_allocation((void *)0x2000, 16, 24);
    recorded_trace trace = stop_and_read(session);
    assert_true(trace.lost > 0);
    first_event(trace, "ClassLoaded", "ClassName=Shop.Rare");
}

static uint64_t features_with(const char *mono_diagnostics, uint64_t options)
{
    setenv("MONO_DIAGNOSTICS", mono_diagnostics, 1);
    start_host(options);
    unsetenv("MONO_DIAGNOSTICS");
    uint64_t features = gcrt_features();
    gcrt_stop();
    return features;
}

TEST(the_environment_switches_the_profiler_provider)
{
    assert_int_equal(features_with("--other --diagnostic-mono-profiler=enable --more", 0),
                     GCRT_FEATURE_PROFILER);
    assert_int_equal(features_with("--diagnostic-mono-profiler=disable", GCRT_FEATURE_PROFILER), 0);
    assert_int_equal(features_with("--diagnostic-mono-profiler=enabled-not", 0), 0);
}

TEST(a_feature_of_a_later_release_is_refused)
{
    assert_int_equal(gcrt_start(&(gcrt_options){.struct_size = sizeof(gcrt_options), .features = 1 << 20}),
                     GCRT_E_ARGUMENT);
    assert_contains(gcrt_error_message(), "newer libgcdump-runtime");
}

TEST_MAIN(CASE(the_host_samples_only_while_some_session_asks),
          CASE(a_short_session_waits_for_a_thread_that_is_kept_from_its_core),
          CASE(sampling_ends_when_its_client_vanishes),
          CASE(the_session_before_a_stock_dump_starts_no_sampling),
          CASE(the_profiler_provider_is_off_by_default),
          CASE(the_profiler_provider_names_a_class_once_before_its_allocations),
          CASE(a_class_whose_events_were_dropped_is_still_named),
          CASE(the_environment_switches_the_profiler_provider), CASE(a_feature_of_a_later_release_is_refused))
