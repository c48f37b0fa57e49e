#include "gcdump/collect/plan.h"

#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/watch/schedule.h"
#include "tests/support/support.h"

#define GB (1024 * GCD_MB)

static gcd_situation sized(gcd_runtime runtime, gcd_heap_size size, uint64_t free_bytes)
{
    uint64_t limit = size.bytes + free_bytes;
    return (gcd_situation){
        .runtime = runtime,
        .size = size,
        .estimate = gcd_estimate_dump(gcd_behaviour_of(&runtime), &size),
        .room = {.known = true, .limit_bytes = limit, .bound_bytes = limit, .free_bytes = free_bytes},
        .spool_folder = "/spool",
        .spool.free_bytes = 1000 * GB};
}

static gcd_runtime coreclr(unsigned major)
{
    return (gcd_runtime){.kind = GCD_RUNTIME_DOTNET, .major = major};
}

/* A heap that is known to be small objects. */
static gcd_situation dotnet(unsigned major, uint64_t heap_bytes, uint64_t free_bytes)
{
    return sized(coreclr(major),
                 (gcd_heap_size){.basis = GCD_BASIS_SURVEY,
                                 .bytes = heap_bytes,
                                 .dense_bytes = heap_bytes,
                                 .copied_bytes = heap_bytes},
                 free_bytes);
}

static gcd_plan plan_with(gcd_situation situation, gcd_collect_options options)
{
    gcd_plan plan;
    gcd_make_plan(&situation, &options, &plan);
    return plan;
}

static gcd_plan plan_for(gcd_situation situation)
{
    return plan_with(situation, (gcd_collect_options){0});
}

TEST(from_dotnet_10_on_a_dump_drains_through_two_sessions_unless_memory_is_plentiful)
{
    for (unsigned major = 10; major <= 12; major++) {
        assert_int_equal(plan_for(dotnet(major, 400 * GCD_MB, 8 * GB)).sessions, 1);
        assert_int_equal(plan_for(dotnet(major, 400 * GCD_MB, 2 * GB)).sessions, 2);
        assert_int_equal(plan_for(dotnet(major, 2 * GB, 100 * GB)).sessions, 2);
        assert_false(plan_for(dotnet(major, 400 * GCD_MB, 8 * GB)).blocking);
    }
}

TEST(the_copy_for_naming_takes_only_memory_that_nothing_else_needs)
{
    const gcd_collect_options events = {.method = GCD_COLLECT_EVENTS};
    gcd_situation situation = dotnet(8, 100 * GCD_MB, 8 * GB);
    situation.our_room = situation.room;
    assert_int_equal(plan_with(situation, events).copy_limit, 256 * GCD_MB);
    assert_int_equal(plan_with(situation, (gcd_collect_options){.without_names = true}).copy_limit, 0);
    situation.our_room.free_bytes = 256 * GCD_MB;
    assert_between(plan_with(situation, events).copy_limit, 16 * GCD_MB, 128 * GCD_MB);
    situation.room.shared = situation.spool.in_memory = true;
    assert_int_equal(plan_with(situation, events).copy_limit, 0);
}

TEST(a_series_that_began_by_events_leaves_them_only_for_a_danger)
{
    const gcd_collect_options later = {.follows_events = true, .names_from = "earlier.gcdump"};
    gcd_situation slow = dotnet(10, 2 * GB, 100 * GB), cramped = dotnet(10, 400 * GCD_MB, 4 * GCD_MB);
    slow.readable = cramped.readable = true;
    assert_int_equal(plan_for(slow).method, GCD_COLLECT_MEMORY);
    assert_int_equal(plan_with(slow, later).method, GCD_COLLECT_EVENTS);
    assert_int_equal(plan_with(cramped, later).method, GCD_COLLECT_MEMORY);
    slow.has_collectible_assemblies = true;
    assert_int_equal(plan_with(slow, later).method, GCD_COLLECT_MEMORY);
}

TEST(an_older_runtime_gets_a_second_session_only_when_memory_is_the_greater_risk)
{
    gcd_plan roomy = plan_for(dotnet(8, 400 * GCD_MB, 8 * GB));
    gcd_plan tight = plan_for(dotnet(8, 400 * GCD_MB, 500 * GCD_MB));
    assert_int_equal(roomy.sessions, 1);
    assert_true(roomy.buffer_mb > 520);
    assert_int_equal(tight.sessions, 2);
    assert_int_equal(tight.objection.status, EP_OK);
    assert_true(tight.pause_ns > roomy.pause_ns);
    assert_int_equal(plan_for(dotnet(8, 10 * GB, 500 * GB)).sessions, 2); /* No buffer is that large. */
    assert_int_equal(plan_for((gcd_situation){.runtime.major = 8, .spool.free_bytes = GB}).sessions, 2);
}

TEST(our_own_hosts_get_one_blocking_session_and_need_little_memory)
{
    gcd_situation situation =
        sized((gcd_runtime){.kind = GCD_RUNTIME_OWN_HOST}, gcd_size_by_process(10 * GB, 0), 40 * GCD_MB);
    gcd_plan plan = plan_for(situation);
    assert_int_equal(plan.sessions, 1);
    assert_true(plan.blocking);
    assert_int_equal(plan.objection.status, EP_OK);
    situation.host_spool_in_memory = true;
    plan = plan_for(situation);
    assert_contains(plan.objection.message, "GCDUMP_SPOOL_DIR");
}

TEST(the_buffer_never_exceeds_the_memory_that_is_free_even_when_forced)
{
    for (uint64_t free_mb = 2; free_mb < 20000; free_mb += free_mb / 2) {
        for (unsigned sessions = 0; sessions <= 2; sessions++) {
            gcd_plan plan = plan_with(dotnet(8, 2 * GB, free_mb * GCD_MB),
                                      (gcd_collect_options){.sessions = sessions, .force = true});
            assert_between(plan.buffer_mb, 1, free_mb - 1);
        }
    }
}

TEST(what_may_be_one_large_array_is_refused_with_figures_that_add_up)
{
    gcd_situation situation =
        sized(coreclr(10), gcd_size_by_process(300 * GCD_MB, 240 * GCD_MB + 8), 212 * GCD_MB);
    gcd_plan plan = plan_for(situation);
    assert_int_equal(plan.objection.status, EP_E_LIMIT);
    assert_contains(
        plan.objection.message,
        "needs up to 261 MB more memory (241 MB for a copy of what may be one array of references, 4 MB for "
        "events, 16 MB for the collection), and 212 MB is free under its limit of 512");
    assert_contains(plan.objection.message, GCD_REMEDY_FORCE ", and risk the process");
    situation.room.throttles = true;
    plan = plan_for(situation);
    assert_contains(plan.objection.message, "under its memory.high of 512");
    situation.room.bound_bytes = 0;
    plan = plan_for(situation);
    assert_contains(plan.objection.message, "212 MB is free on the machine");
}

TEST(a_buffer_that_the_options_would_overfill_is_refused)
{
    gcd_plan plan = plan_with(dotnet(10, 2 * GB, GB), (gcd_collect_options){.sessions = 1});
    assert_contains(plan.objection.message, GCD_REMEDY_TWO_SESSIONS);
    plan = plan_with(dotnet(10, 2 * GB, GB), (gcd_collect_options){.buffer_bytes = 2 * GB});
    assert_int_equal(plan.objection.status, EP_E_LIMIT);
}

TEST(the_counters_bound_the_large_objects_even_those_made_since_the_last_collection)
{
    gcd_heap_size size = gcd_size_by_process(480 * GCD_MB, 450 * GCD_MB);
    gcd_heap_size fresh_array = size;
    gcd_size_by_counters(&size, &(gcd_gc_counters){440 * GCD_MB, 438 * GCD_MB, GCD_MB, 0, 0});
    assert_int_equal(size.most_references * 8, 2 * GCD_MB);
    assert_int_equal(plan_for(sized(coreclr(10), size, 32 * GCD_MB)).objection.status, EP_OK);

    gcd_size_by_counters(&fresh_array, &(gcd_gc_counters){440 * GCD_MB, 400 * GCD_MB, 0, 0.5, 0});
    assert_int_equal(fresh_array.most_references * 8, 240 * GCD_MB);
}

TEST(an_earlier_dump_with_few_references_clears_a_heap_until_it_grows)
{
    const gcd_earlier_dump earlier = {
        .private_bytes = 440 * GCD_MB, .trace_bytes = GCD_MB, .references = 9000};
    gcd_heap_size size = gcd_size_by_process(450 * GCD_MB, 0);
    assert_int_equal(plan_for(sized(coreclr(6), size, 60 * GCD_MB)).objection.status, EP_E_LIMIT);
    gcd_size_by_earlier_dump(&size, &earlier, 450 * GCD_MB);
    assert_int_equal(plan_for(sized(coreclr(6), size, 60 * GCD_MB)).objection.status, EP_OK);
    size = gcd_size_by_process(500 * GCD_MB, 0);
    gcd_size_by_earlier_dump(&size, &earlier, 500 * GCD_MB);
    assert_int_equal(plan_for(sized(coreclr(6), size, 60 * GCD_MB)).objection.status, EP_E_LIMIT);
}

static gcd_collect_method method_for(gcd_situation situation, gcd_collect_options options)
{
    situation.readable = true;
    return plan_with(situation, options).method;
}

TEST(memory_is_read_when_the_events_would_take_a_second_or_much_of_what_is_free)
{
    const gcd_collect_options usual = {0};
    gcd_situation harmless = dotnet(10, 100 * GCD_MB, 8 * GB);
    assert_int_equal(method_for(harmless, usual), GCD_COLLECT_EVENTS);
    assert_int_equal(method_for(harmless, (gcd_collect_options){.first_of_series = true}),
                     GCD_COLLECT_MEMORY);
    assert_int_equal(method_for(dotnet(10, 100 * GCD_MB, 200 * GCD_MB), usual), GCD_COLLECT_MEMORY);
    harmless.cpu_quota = 0.5;
    assert_int_equal(method_for(harmless, usual), GCD_COLLECT_MEMORY);

    gcd_situation large = dotnet(10, GB, 8 * GB);
    assert_int_equal(method_for(large, usual), GCD_COLLECT_MEMORY);
    assert_int_equal(method_for(large, (gcd_collect_options){.kept_trace = "t"}), GCD_COLLECT_EVENTS);
    assert_int_equal(plan_for(large).method, GCD_COLLECT_EVENTS);
}

TEST(only_native_aot_that_is_known_to_crash_or_to_send_nothing_cannot_be_forced)
{
    static const struct {
        gcd_runtime runtime;
        const char *objection;
        bool is_final;
    } cases[] = {
        {{.major = 10, .patch = 12, .server_gc = true}, "DOTNET_gcServer=0", true},
        {{.major = 10, .patch = 99, .server_gc = true}, "has the fix", false},
        {{.major = 11, .server_gc = true}, "has the fix", false},
        {{.major = 10, .server_gc = true, .guessed = true}, "perhaps with server GC", false},
        {{.major = 9}, "no heap dump before .NET 10", true},
        {{.major = 10}, "", false},
    };
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        gcd_situation situation = dotnet(10, GCD_MB, GB);
        situation.runtime = cases[i].runtime;
        situation.runtime.kind = GCD_RUNTIME_NATIVE_AOT;
        gcd_plan plan = plan_for(situation);
        assert_int_equal(plan.objection.status, *cases[i].objection ? EP_E_UNSUPPORTED : EP_OK);
        assert_contains(plan.objection.message, cases[i].objection);
        assert_int_equal(plan.objection_is_final, cases[i].is_final);
    }
}

TEST(a_spool_on_tmpfs_counts_against_the_memory_that_we_share_with_the_process)
{
    gcd_situation situation = dotnet(10, GB, GB);
    situation.spool.in_memory = true;
    situation.our_room = (gcd_memory_room){.known = true, .free_bytes = 8 * GB};
    gcd_plan apart = plan_for(situation);
    assert_int_equal(apart.objection.status, EP_OK);
    assert_between(apart.spool_limit, 2 * GB, 8 * GB);

    situation.room.shared = true;
    situation.our_room = situation.room;
    gcd_plan together = plan_for(situation);
    assert_contains(together.objection.message, "the spool, which is in memory");
}

TEST(a_disk_must_hold_the_trace_and_the_dump_if_that_goes_there_too)
{
    gcd_situation situation = dotnet(10, GB, 8 * GB);
    situation.spool.free_bytes = situation.estimate.trace_bytes;
    assert_int_equal(plan_for(situation).objection.status, EP_OK);
    situation.output = (gcd_output_place){.is_file = true, .system = situation.spool};
    gcd_plan plan = plan_for(situation);
    assert_contains(plan.objection.message, "/spool has 1.3 GB free");
}

TEST(after_a_loss_one_session_is_used_if_the_whole_dump_fits)
{
    gcd_situation situation = dotnet(10, GB, 8 * GB);
    assert_int_equal(plan_for(situation).sessions, 2);
    situation.losses = 1;
    assert_int_equal(plan_for(situation).sessions, 1);
    situation.room.free_bytes = GB;
    assert_int_equal(plan_for(situation).sessions, 2);
}

#define AT(seconds) ((1000 + (seconds)) * EP_SECOND_NS)

TEST(a_watch_dumps_at_once_and_then_on_its_interval)
{
    gcd_schedule schedule = {.interval_ns = 300 * EP_SECOND_NS};
    assert_int_equal(gcd_schedule_due(&schedule, AT(0), GB), GCD_DUE_BY_CLOCK);
    schedule.started_ns = AT(0);
    schedule.ended_ns = AT(5);
    assert_int_equal(gcd_schedule_due(&schedule, AT(299), 100 * GB), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, AT(300), GB), GCD_DUE_BY_CLOCK);
}

TEST(a_watch_dumps_past_the_threshold_and_again_only_after_growth_and_a_rest)
{
    gcd_schedule schedule = {.rss_threshold = 1000};
    assert_int_equal(gcd_schedule_due(&schedule, AT(0), 999), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, AT(0), 1000), GCD_DUE_BY_RSS);
    schedule.started_ns = schedule.ended_ns = AT(0);
    schedule.rss_after = 1000;
    assert_int_equal(gcd_schedule_due(&schedule, AT(59), 5000), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, AT(9999), 1099), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, AT(60), 1100), GCD_DUE_BY_RSS);
}

TEST(a_watch_pauses_the_process_for_a_tenth_of_the_time_at_most_unless_told)
{
    gcd_schedule schedule = {
        .interval_ns = EP_SECOND_NS, .started_ns = AT(0), .ended_ns = AT(2), .pause_ns = 2 * EP_SECOND_NS};
    assert_int_equal(gcd_schedule_due(&schedule, AT(19), 0), GCD_NOT_DUE);
    assert_int_equal(gcd_schedule_due(&schedule, AT(20), 0), GCD_DUE_BY_CLOCK);
    schedule.min_interval_ns = EP_SECOND_NS;
    assert_int_equal(gcd_schedule_due(&schedule, AT(3), 0), GCD_DUE_BY_CLOCK);
}

TEST(close_to_the_limit_there_must_be_room_to_compact_the_young_generations)
{
    gcd_situation situation = dotnet(10, 470 * GCD_MB, 42 * GCD_MB);
    situation.size.young_bytes = 30 * GCD_MB;
    gcd_plan plan = plan_for(situation);
    assert_contains(plan.objection.message, "46 MB for the collection");
    situation.room.limit_bytes = 128 * GCD_MB;
    assert_int_equal(plan_for(situation).objection.status, EP_OK);
}

TEST(under_a_limit_that_cannot_be_seen_nothing_is_left_to_pile_up)
{
    gcd_situation situation = dotnet(8, 100 * GCD_MB, 100 * GB);
    situation.room.limit_hidden = true;
    assert_int_equal(plan_for(situation).sessions, 2);
    assert_int_equal(method_for(situation, (gcd_collect_options){0}), GCD_COLLECT_MEMORY);
}

TEST_MAIN(CASE(from_dotnet_10_on_a_dump_drains_through_two_sessions_unless_memory_is_plentiful),
          CASE(the_copy_for_naming_takes_only_memory_that_nothing_else_needs),
          CASE(a_series_that_began_by_events_leaves_them_only_for_a_danger),
          CASE(an_older_runtime_gets_a_second_session_only_when_memory_is_the_greater_risk),
          CASE(our_own_hosts_get_one_blocking_session_and_need_little_memory),
          CASE(the_buffer_never_exceeds_the_memory_that_is_free_even_when_forced),
          CASE(what_may_be_one_large_array_is_refused_with_figures_that_add_up),
          CASE(a_buffer_that_the_options_would_overfill_is_refused),
          CASE(the_counters_bound_the_large_objects_even_those_made_since_the_last_collection),
          CASE(an_earlier_dump_with_few_references_clears_a_heap_until_it_grows),
          CASE(memory_is_read_when_the_events_would_take_a_second_or_much_of_what_is_free),
          CASE(only_native_aot_that_is_known_to_crash_or_to_send_nothing_cannot_be_forced),
          CASE(a_spool_on_tmpfs_counts_against_the_memory_that_we_share_with_the_process),
          CASE(a_disk_must_hold_the_trace_and_the_dump_if_that_goes_there_too),
          CASE(after_a_loss_one_session_is_used_if_the_whole_dump_fits),
          CASE(a_watch_dumps_at_once_and_then_on_its_interval),
          CASE(a_watch_dumps_past_the_threshold_and_again_only_after_growth_and_a_rest),
          CASE(a_watch_pauses_the_process_for_a_tenth_of_the_time_at_most_unless_told),
          CASE(close_to_the_limit_there_must_be_room_to_compact_the_young_generations),
          CASE(under_a_limit_that_cannot_be_seen_nothing_is_left_to_pile_up))
