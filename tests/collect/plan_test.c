#include "gcdump/collect/plan.h"

#include "eventpipe/base/thread.h"
#include "gcdump/base/remedies.h"
#include "gcdump/watch/watch.h"
#include "tests/support/support.h"

#define GB (1024 * GCD_MB)

static gcd_situation sized(gcd_process_runtime runtime, gcd_heap_size size, uint64_t free_bytes)
{
    uint64_t limit = size.bytes + free_bytes;
    return (gcd_situation){
        .runtime = runtime,
        .size = size,
        .estimate = gcd_estimate_dump(gcd_behaviour_of(&runtime), &size),
        .room = {.known = true, .limit_bytes = limit, .bound_bytes = limit, .free_bytes = free_bytes},
        .obstacles = {[GCD_COLLECT_MEMORY] = {.status = EP_E_SYSTEM, .message = "denied"},
                      [GCD_COLLECT_CORE] = {.status = EP_E_UNSUPPORTED, .message = "no createdump"}},
        .spool_folder = "/spool",
        .spool.free_bytes = 1000 * GB};
}

static gcd_process_runtime coreclr(unsigned major)
{
    return (gcd_process_runtime){.kind = GCD_RUNTIME_DOTNET, .major = major};
}

/* A heap that is known to be small objects. */
static gcd_situation dotnet(unsigned major, uint64_t heap_bytes, uint64_t free_bytes)
{
    return sized(coreclr(major),
                 (gcd_heap_size){.basis = GCD_BASIS_SURVEY,
                                 .bytes = heap_bytes,
                                 .dense_bytes = heap_bytes,
                                 .small_bytes = heap_bytes,
                                 .private_bytes = heap_bytes,
                                 .mapped_bytes = heap_bytes,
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
    return plan_with(situation, (gcd_collect_options){.max_pause_ns = 3600 * EP_SECOND_NS});
}

static gcd_situation able_to(gcd_collect_method method, gcd_situation situation)
{
    situation.obstacles[method].status = EP_OK;
    return situation;
}

/* In the process's container, as its user, under Yama. */
static gcd_situation pod(uint64_t heap_bytes, uint64_t free_bytes)
{
    gcd_situation situation = able_to(GCD_COLLECT_CORE, dotnet(10, heap_bytes, free_bytes));
    situation.room.shared = true;
    situation.room.spare_bytes = free_bytes / 4;
    situation.our_room = situation.room;
    situation.way_to_trace = GCD_TRACE_BY_CONSENT;
    return situation;
}

/* GCD_COLLECT_AUTO stands for a refusal. */
static gcd_collect_method method_for(gcd_situation situation, gcd_collect_options options)
{
    gcd_plan plan = plan_with(situation, options);
    return plan.ground == GCD_NO_GROUND ? plan.method : GCD_COLLECT_AUTO;
}

static const gcd_collect_options USUAL = {0}, BY_EVENTS = {.method = GCD_COLLECT_EVENTS};

TEST(only_a_small_trace_is_left_to_pile_up_in_the_process)
{
    for (unsigned major = 8; major <= 12; major++) {
        assert_int_equal(plan_for(dotnet(major, 100 * GCD_MB, 8 * GB)).sessions, 1);
        assert_int_equal(plan_for(dotnet(major, 100 * GCD_MB, 200 * GCD_MB)).sessions, 2);
        gcd_plan large = plan_for(dotnet(major, 600 * GCD_MB, 100 * GB));
        assert_int_equal(large.sessions, 2);
        assert_between(large.growth_bytes, 1, 250 * GCD_MB);
        assert_between(large.buffer_mb, 330, 450);
        assert_between(plan_for(dotnet(major, 600 * GCD_MB, GB)).buffer_mb, 200, 230);
        assert_false(large.blocking);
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

TEST(a_series_keeps_to_its_method_until_that_is_a_danger)
{
    gcd_situation slow = pod(GB, 100 * GB), cramped = pod(400 * GCD_MB, 200 * GCD_MB);
    assert_int_equal(method_for(slow, USUAL), GCD_COLLECT_CORE);
    slow.earlier_method = cramped.earlier_method = GCD_COLLECT_EVENTS;
    assert_int_equal(method_for(slow, USUAL), GCD_COLLECT_EVENTS);
    assert_int_equal(method_for(cramped, USUAL), GCD_COLLECT_CORE);
    slow.unloading = GCD_UNLOADING_POSSIBLE;
    assert_int_equal(method_for(slow, USUAL), GCD_COLLECT_CORE);
}

TEST(an_older_runtime_gets_a_second_session_only_when_memory_is_the_greater_risk)
{
    gcd_plan roomy = plan_for(dotnet(8, 150 * GCD_MB, 600 * GCD_MB));
    gcd_plan tight = plan_for(dotnet(8, 150 * GCD_MB, 300 * GCD_MB));
    assert_int_equal(roomy.sessions, 1);
    assert_true(roomy.buffer_mb > 195);
    assert_int_equal(tight.sessions, 2);
    assert_int_equal(tight.objection.status, EP_OK);
    assert_true(tight.pause_ns > roomy.pause_ns);
    assert_int_equal(plan_for(dotnet(8, 10 * GB, 500 * GB)).sessions, 2); /* No buffer is that large. */
    assert_int_equal(plan_for(sized((gcd_process_runtime){.major = 8}, (gcd_heap_size){0}, GB)).sessions, 2);
}

TEST(our_own_hosts_get_one_blocking_session_and_need_little_memory)
{
    gcd_situation situation = sized((gcd_process_runtime){.kind = GCD_RUNTIME_OWN_HOST},
                                    gcd_size_by_process(10 * GB, 0), 40 * GCD_MB);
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
    assert_true(gcd_offers(&plan.objection, GCD_TRY_FORCE));
    assert_contains(plan.objection.message, ", and risk the process");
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
    assert_true(gcd_offers(&plan.objection, GCD_TRY_TWO_SESSIONS));
    plan = plan_with(dotnet(10, 2 * GB, GB), (gcd_collect_options){.buffer_bytes = 2 * GB});
    assert_int_equal(plan.objection.status, EP_E_LIMIT);
}

TEST(the_counters_bound_the_large_objects_even_those_made_since_the_last_collection)
{
    gcd_heap_size size = gcd_size_by_process(480 * GCD_MB, 450 * GCD_MB);
    gcd_heap_size fresh_array = size;
    gcd_size_by_counters(&size, &(gcd_gc_counters){440 * GCD_MB, 438 * GCD_MB, GCD_MB, 0, 0, 0});
    assert_int_equal(size.most_references * 8, 2 * GCD_MB);
    assert_int_equal(plan_with(sized(coreclr(10), size, 32 * GCD_MB), BY_EVENTS).objection.status, EP_OK);

    gcd_size_by_counters(&fresh_array, &(gcd_gc_counters){440 * GCD_MB, 400 * GCD_MB, 0, 0.5, 0, 0});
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

TEST(the_default_is_memory_then_harmless_events_then_a_core_then_any_safe_events)
{
    gcd_situation small = pod(20 * GCD_MB, 400 * GCD_MB), tight = pod(200 * GCD_MB, 300 * GCD_MB);
    assert_int_equal(method_for(able_to(GCD_COLLECT_MEMORY, small), USUAL), GCD_COLLECT_MEMORY);
    assert_int_equal(method_for(small, USUAL), GCD_COLLECT_EVENTS);
    assert_int_equal(method_for(small, (gcd_collect_options){.values = true}), GCD_COLLECT_CORE);
    assert_int_equal(method_for(tight, USUAL), GCD_COLLECT_CORE);
    tight.output_feeds_another = true;
    assert_int_equal(method_for(tight, USUAL), GCD_COLLECT_EVENTS);
    gcd_situation lossy = tight;
    lossy.room.free_bytes = 70 * GCD_MB;
    assert_contains(plan_for(lossy).objection.message, "would likely be lost");
    assert_int_equal(method_for(tight, (gcd_collect_options){.method = GCD_COLLECT_CORE}), GCD_COLLECT_CORE);
}

TEST(only_asking_for_the_events_or_force_takes_the_risk_of_an_assembly_that_unloads)
{
    static const gcd_collect_options tuned[] = {{0},
                                                {.retries = 2},
                                                {.buffer_bytes = GB},
                                                {.sessions = 1},
                                                {.buffering = GCD_BUFFERING_DROP},
                                                {.names_from = "earlier"}};
    static const gcd_collect_options traced[] = {{.kept_trace = "trace"}, {.trace_only = true}};
    gcd_situation situation = pod(20 * GCD_MB, 8 * GB);
    situation.unloading = GCD_UNLOADING_POSSIBLE;
    for (size_t i = 0; i < EP_COUNT_OF(tuned); i++)
        assert_int_equal(method_for(situation, tuned[i]), GCD_COLLECT_CORE);
    for (size_t i = 0; i < EP_COUNT_OF(traced); i++) {
        gcd_plan plan = plan_with(situation, traced[i]);
        assert_int_equal(plan.ground, GCD_GROUND_UNLOADING);
        assert_false(plan.objection_is_final);
        assert_true(gcd_offers(&plan.objection, GCD_TRY_CORE_METHOD) &&
                    gcd_offers(&plan.objection, GCD_TRY_EVENTS_METHOD));
    }
    assert_int_equal(method_for(situation, (gcd_collect_options){.method = GCD_COLLECT_EVENTS}),
                     GCD_COLLECT_EVENTS);
}

TEST(no_core_is_taken_of_a_process_that_has_consented_to_being_traced)
{
    gcd_situation situation = able_to(GCD_COLLECT_MEMORY, pod(20 * GCD_MB, GB));
    situation.has_consented = true;
    gcd_plan plan = plan_with(situation, (gcd_collect_options){.method = GCD_COLLECT_CORE});
    assert_int_equal(plan.ground, GCD_GROUND_SIDE_EFFECT);
    assert_true(gcd_offers(&plan.objection, GCD_TRY_MEMORY_METHOD));
}

TEST(a_refusal_offers_only_what_would_work_for_this_user)
{
    gcd_situation situation = pod(100 * GCD_MB, 90 * GCD_MB);
    situation.spool = (gcd_file_system){.in_memory = true, .free_bytes = 64 * GCD_MB};
    gcd_plan plan = plan_with(situation, USUAL);
    assert_true(gcd_offers(&plan.objection, GCD_TRY_SPOOL));
    assert_true(gcd_offers(&plan.objection, GCD_TRY_RUN)); /* Packed, the heap needs no disk. */
    gcd_situation larger = pod(180 * GCD_MB, 90 * GCD_MB);
    larger.spool = situation.spool;
    plan = plan_with(larger, USUAL);
    assert_int_not_equal(plan.ground, GCD_NO_GROUND);
    assert_false(gcd_offers(&plan.objection, GCD_TRY_RUN));

    situation = pod(100 * GCD_MB, GB);
    situation.unloading = GCD_UNLOADING_POSSIBLE;
    situation.obstacles[GCD_COLLECT_CORE].status = EP_E_UNSUPPORTED;
    plan = plan_with(situation, USUAL);
    assert_true(gcd_offers(&plan.objection, GCD_TRY_RUN));
    assert_false(gcd_offers(&plan.objection, GCD_TRY_SPOOL) ||
                 gcd_offers(&plan.objection, GCD_TRY_CORE_METHOD));
    assert_lacks(plan.objection.message, "SYS_PTRACE");
    situation.way_to_trace = GCD_TRACE_AS_ROOT;
    plan = plan_with(situation, USUAL);
    assert_false(gcd_offers(&plan.objection, GCD_TRY_RUN));
    assert_contains(plan.objection.message, "as root");
}

TEST(a_remedy_is_reworded_by_its_place_whatever_the_message_quotes)
{
    const char *flags[GCD_REMEDY_COUNT] = {[GCD_TRY_FORCE] = "-f", [GCD_TRY_PID] = "-p"};
    const char *words = gcd_remedy_for(NULL, GCD_TRY_FORCE);
    ep_error error;
    ep_error_set(&error, EP_E_LIMIT, "no type %s", words);
    gcd_advise(&error, GCD_TRY_PID, "for %s, {} %d", "{}", 7);
    gcd_advise(&error, GCD_TRY_FORCE, "or {}");
    ep_error_prefix(&error, "a.gcdump");
    assert_string_equal(gcd_message_for(&(gcd_observer){.remedies = flags}, &error).text,
                        text_of("a.gcdump: no type %s; for {}, -p 7; or -f", words));
    assert_string_equal(gcd_message_for(NULL, &error).text, error.message);
}

TEST(the_reader_keeps_to_a_small_share_only_of_memory_that_the_process_needs_too)
{
    gcd_situation situation = able_to(GCD_COLLECT_MEMORY, pod(100 * GCD_MB, 400 * GCD_MB));
    assert_int_equal(plan_for(situation).our_bytes, 100 * GCD_MB);
    situation.room.shared = false;
    assert_int_equal(plan_for(situation).our_bytes, 320 * GCD_MB);
    assert_int_equal(plan_for(situation).spilled_bytes, 0);
}

TEST(the_pause_allows_for_the_disk_and_the_quota_and_has_a_limit)
{
    gcd_situation situation = able_to(GCD_COLLECT_MEMORY, pod(800 * GCD_MB, 200 * GCD_MB));
    situation.disk_speed = 125 * GCD_MB;
    assert_between(plan_for(situation).pause_ns, EP_SECOND_NS, 2 * EP_SECOND_NS);
    situation.disk_speed = 25 * GCD_MB;
    assert_between(plan_for(situation).pause_ns, 2 * EP_SECOND_NS, 7 * EP_SECOND_NS);
    gcd_plan plan = plan_with(
        situation, (gcd_collect_options){.method = GCD_COLLECT_MEMORY, .max_pause_ns = EP_SECOND_NS});
    assert_int_equal(plan.ground, GCD_GROUND_PAUSE);
    assert_true(gcd_offers(&plan.objection, GCD_TRY_MAX_PAUSE));

    situation = able_to(GCD_COLLECT_MEMORY, pod(2 * GB, 100 * GB));
    uint64_t unlimited = plan_for(situation).pause_ns;
    situation.our_cpu_quota = 0.25;
    assert_between(plan_for(situation).pause_ns / unlimited, 6, 8);

    /* The runtime's walk cannot be ended, so there the estimate itself must fit, after earlier attempts too.
     */
    situation = dotnet(10, 2 * GB, 100 * GB);
    assert_int_equal(method_for(situation, USUAL), GCD_COLLECT_EVENTS);
    situation.paused_ns = 4 * EP_SECOND_NS;
    assert_int_equal(plan_with(situation, USUAL).ground, GCD_GROUND_PAUSE);
}

TEST(no_core_is_begun_if_createdump_could_not_reach_its_pipe_in_time)
{
    gcd_situation situation = pod(8 * GCD_MB, GB);
    const gcd_collect_options by_core = {.method = GCD_COLLECT_CORE};
    situation.cpu_quota = 0.05;
    assert_int_equal(plan_with(situation, by_core).ground, GCD_NO_GROUND);
    situation.cpu_quota = 0.02;
    assert_int_equal(plan_with(situation, by_core).ground, GCD_GROUND_PAUSE);
}

TEST(only_native_aot_that_is_known_to_crash_or_to_send_nothing_cannot_be_forced)
{
    static const struct {
        gcd_process_runtime runtime;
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
    assert_int_equal(plan_with(situation, BY_EVENTS).objection.status, EP_OK);
}

TEST(under_a_limit_that_cannot_be_seen_the_process_is_not_made_to_grow)
{
    gcd_situation situation = dotnet(8, 100 * GCD_MB, 100 * GB);
    situation.room = (gcd_memory_room){.limit_hidden = true};
    assert_int_equal(method_for(able_to(GCD_COLLECT_CORE, situation), USUAL), GCD_COLLECT_CORE);
    gcd_plan plan = plan_for(situation);
    assert_int_equal(plan.sessions, 2);
    assert_between(plan.growth_bytes, 1, GCD_BLIND_ROOM);

    situation.estimate.reference_bytes = 240 * GCD_MB;
    plan = plan_for(situation);
    assert_int_equal(plan.ground, GCD_GROUND_HIDDEN_LIMIT);
    assert_contains(plan.objection.message, "in the process's own container");
    assert_int_equal(method_for(situation, (gcd_collect_options){.method = GCD_COLLECT_EVENTS}),
                     GCD_COLLECT_EVENTS);
}

TEST_MAIN(CASE(only_a_small_trace_is_left_to_pile_up_in_the_process),
          CASE(the_copy_for_naming_takes_only_memory_that_nothing_else_needs),
          CASE(a_series_keeps_to_its_method_until_that_is_a_danger),
          CASE(an_older_runtime_gets_a_second_session_only_when_memory_is_the_greater_risk),
          CASE(our_own_hosts_get_one_blocking_session_and_need_little_memory),
          CASE(the_buffer_never_exceeds_the_memory_that_is_free_even_when_forced),
          CASE(what_may_be_one_large_array_is_refused_with_figures_that_add_up),
          CASE(a_buffer_that_the_options_would_overfill_is_refused),
          CASE(the_counters_bound_the_large_objects_even_those_made_since_the_last_collection),
          CASE(an_earlier_dump_with_few_references_clears_a_heap_until_it_grows),
          CASE(the_default_is_memory_then_harmless_events_then_a_core_then_any_safe_events),
          CASE(only_asking_for_the_events_or_force_takes_the_risk_of_an_assembly_that_unloads),
          CASE(no_core_is_taken_of_a_process_that_has_consented_to_being_traced),
          CASE(a_refusal_offers_only_what_would_work_for_this_user),
          CASE(a_remedy_is_reworded_by_its_place_whatever_the_message_quotes),
          CASE(the_reader_keeps_to_a_small_share_only_of_memory_that_the_process_needs_too),
          CASE(the_pause_allows_for_the_disk_and_the_quota_and_has_a_limit),
          CASE(no_core_is_begun_if_createdump_could_not_reach_its_pipe_in_time),
          CASE(only_native_aot_that_is_known_to_crash_or_to_send_nothing_cannot_be_forced),
          CASE(a_spool_on_tmpfs_counts_against_the_memory_that_we_share_with_the_process),
          CASE(a_disk_must_hold_the_trace_and_the_dump_if_that_goes_there_too),
          CASE(after_a_loss_one_session_is_used_if_the_whole_dump_fits),
          CASE(a_watch_dumps_at_once_and_then_on_its_interval),
          CASE(a_watch_dumps_past_the_threshold_and_again_only_after_growth_and_a_rest),
          CASE(a_watch_pauses_the_process_for_a_tenth_of_the_time_at_most_unless_told),
          CASE(close_to_the_limit_there_must_be_room_to_compact_the_young_generations),
          CASE(under_a_limit_that_cannot_be_seen_the_process_is_not_made_to_grow))
