#include <poll.h>

#include "eventpipe/events/code_events.h"
#include "eventpipe/events/heap_events.h"
#include "tests/code/recording.h"
#include "tests/mono/mono_host.h"

enum {
    BUSY_EXIT_STATUS = 7
};

static void assert_kept(const char *dump, int64_t count)
{
    json_t *report = gcdump_json("report", dump);
    assert_true(json_is_true(member(report, "complete")));
    assert_int_equal(integer_member(type_row(report, "Busy.Kept"), "count"), count);
}

/* Mono can exit with any status after a native crash, but not without a report. */
static void assert_clean_exit(child *program)
{
    outcome ending = expect_status(child_finish(program), BUSY_EXIT_STATUS);
    assert_string_equal(ending.out, "");
    assert_string_equal(ending.err, "");
}

static void await_progress(child *program)
{
    child_say(program, "progress");
    child_await(program, "rounds=");
}

static recording *ask_for_dump(const child *program)
{
    return recording_start(program->pid, request_for(PROVIDER(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT,
                                                              EP_LEVEL_VERBOSE)));
}

TEST(fifty_dumps_are_exact_while_threads_allocate_from_one_malloc_arena)
{
    child *program = start_mono("gcdump", "MALLOC_ARENA_MAX=1", mono_program("Busy"), "20000", "allocate");
    for (int i = 0; i < 50; i++)
        assert_kept(collect_from(program, "busy.gcdump"), 20000);
    await_progress(program);
    assert_clean_exit(program);
}

TEST(dumps_are_exact_while_app_domains_load_and_unload)
{
    child *program = start_mono("gcdump", "MALLOC_PERTURB_=165", mono_program("Busy"), "20000", "domains");
    for (int i = 0; i < 24; i++) {
        assert_kept(collect_from(program, "domains.gcdump"), 20000);
        if (i % 6 == 5)
            await_progress(program);
    }
    assert_clean_exit(program);
}

TEST(dumps_work_in_each_way_that_mono_can_stop_its_threads)
{
    const char *const modes[] = {"MONO_THREADS_SUSPEND=preemptive", "MONO_THREADS_SUSPEND=coop",
                                 "MONO_GC_PARAMS=major=marksweep"};
    for (size_t i = 0; i < EP_COUNT_OF(modes); i++) {
        child *program = start_mono("gcdump", modes[i], mono_program("Busy"), "20000", "allocate");
        for (int round = 0; round < 3; round++)
            assert_kept(collect_from(program, "mode.gcdump"), 20000);
        assert_clean_exit(program);
    }
}

/* The pauses only vary where in the dump the exit falls. */
TEST(a_program_that_exits_in_mid_dump_ends_cleanly_and_no_part_passes_for_a_whole)
{
    for (int round = 0; round < 8; round++) {
        child *program = start_mono("gcdump", mono_program("Busy"), "300000", "allocate");
        recording *samples = recording_start(program->pid, request_for(PROVIDER(EP_SAMPLE_PROVIDER, 0, 0)));
        recording *session = ask_for_dump(program);
        poll(NULL, 0, round * round);
        child_say(program, round % 2 ? "exit" : "return");
        const char *trace = recording_save(session);
        recording_save(samples);
        assert_clean_exit(program);

        const char *dump = scratch("last.gcdump");
        outcome converted = run_gcdump("convert", trace, "-o", dump);
        if (converted.status == 0)
            assert_kept(dump, 300000);
        else
            assert_true(converted.status == 1 || converted.status == 3);
    }
}

TEST(clients_that_vanish_leave_the_program_dumpable)
{
    child *program = start_mono("gcdump", mono_program("Busy"), "300000", "allocate");
    for (int round = 0; round < 5; round++) {
        recording *dump = ask_for_dump(program);
        recording *samples = recording_start(program->pid, request_for(PROVIDER(EP_SAMPLE_PROVIDER, 0, 0)));
        poll(NULL, 0, round * 10);
        stream_abandon(dump);
        stream_abandon(samples);
    }
    assert_kept(collect_from(program, "after.gcdump"), 300000);
    assert_clean_exit(program);
}

TEST(a_client_that_never_reads_stops_neither_the_program_nor_its_exit)
{
    child *program = start_mono("gcdump", mono_program("Busy"), "300000", "allocate");
    ask_for_dump(program);
    assert_kept(collect_from(program, "beside.gcdump"), 300000);
    await_progress(program);
    assert_clean_exit(program);
}

static recording *record_everything(const child *program)
{
    ep_ipc_provider providers[] = {
        PROVIDER(EP_PROFILER_PROVIDER, UINT64_MAX, EP_LEVEL_VERBOSE),
        PROVIDER(EP_SAMPLE_PROVIDER, 0, EP_LEVEL_VERBOSE),
        PROVIDER(EP_RUNTIME_PROVIDER, EP_KEYWORD_JIT | EP_KEYWORD_LOADER, EP_LEVEL_VERBOSE)};
    ep_ipc_tracing request = request_for(providers[0]);
    request.providers = providers;
    request.provider_count = EP_COUNT_OF(providers);
    request.buffer_mb = 1;
    return recording_start(program->pid, request);
}

TEST(dumps_are_exact_beside_the_sampler_and_the_profiler_provider)
{
    child *program = start_mono("gcdump:profiler", "MALLOC_ARENA_MAX=1", mono_program("Busy"), "20000",
                                "allocate", "domains");
    recording *session = record_everything(program);
    for (int i = 0; i < 10; i++)
        assert_kept(collect_from(program, "profiled.gcdump"), 20000);
    await_progress(program);

    recorded_trace trace = read_trace(recording_stop(session));
    assert_true(count_events(trace, "GCAllocation", "") > 0);
    assert_clean_exit(program);
}

/* Either would hang the program, but only on the rare occasion that a stopped thread holds that lock. */
TEST(no_stop_of_the_world_calls_malloc_or_takes_a_lock_of_the_module)
{
#ifdef __SANITIZE_ADDRESS__
    skip_because("the probe and AddressSanitizer both replace malloc");
#endif
    child *program =
        start_mono("stops", text_of("LD_PRELOAD=%s", built("tests/mono/stop_probe.so")),
                   "--profile=gcdump:profiler", mono_program("Busy"), "20000", "allocate", "domains");
    recording *session = record_everything(program);
    for (int i = 0; i < 3; i++) {
        assert_kept(collect_from(program, "probed.gcdump"), 20000);
        await_progress(program);
    }
    recording_stop(session);
    assert_string_equal(expect_status(child_finish(program), BUSY_EXIT_STATUS).out,
                        "watched=yes heap_calls=0 locks=0\n");
}

TEST_MAIN(CASE(fifty_dumps_are_exact_while_threads_allocate_from_one_malloc_arena),
          CASE(dumps_are_exact_while_app_domains_load_and_unload),
          CASE(dumps_work_in_each_way_that_mono_can_stop_its_threads),
          CASE(a_program_that_exits_in_mid_dump_ends_cleanly_and_no_part_passes_for_a_whole),
          CASE(clients_that_vanish_leave_the_program_dumpable),
          CASE(a_client_that_never_reads_stops_neither_the_program_nor_its_exit),
          CASE(dumps_are_exact_beside_the_sampler_and_the_profiler_provider),
          CASE(no_stop_of_the_world_calls_malloc_or_takes_a_lock_of_the_module))
