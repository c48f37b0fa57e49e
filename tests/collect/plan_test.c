#include "gcdump/collect/plan.h"

#include "eventpipe/base/thread.h"
#include "gcdump/base/units.h"
#include "gcdump/watch/schedule.h"
#include "tests/support/support.h"

#define GB (1024 * GCD_MB)

static gcd_situation dotnet(unsigned major, uint64_t heap_bytes, uint64_t free_bytes)
{
    gcd_situation situation = {
        .runtime = {.kind = GCD_RUNTIME_DOTNET, .major = major},
        .room = {.known = true, .limit_bytes = heap_bytes + free_bytes, .free_bytes = free_bytes},
        .spool_folder = "/spool",
        .spool_free_bytes = 1000 * GB};
    situation.estimate = gcd_estimate_dump(&situation.runtime, heap_bytes);
    return situation;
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

TEST(dotnet_10_always_drains_with_two_sessions)
{
    assert_int_equal(plan_for(dotnet(10, 10 * GCD_MB, 100 * GB)).sessions, 2);
    assert_int_equal(plan_for(dotnet(10, 10 * GB, 1 * GB)).sessions, 2);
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
    assert_int_equal(plan_for((gcd_situation){.runtime.major = 8, .spool_free_bytes = GB}).sessions, 2);
}

TEST(our_own_hosts_get_one_blocking_session_and_need_little_memory)
{
    gcd_situation situation = dotnet(0, 10 * GB, 40 * GCD_MB);
    situation.runtime.kind = GCD_RUNTIME_OWN_HOST;
    gcd_plan plan = plan_for(situation);
    assert_int_equal(plan.sessions, 1);
    assert_true(plan.blocking);
    assert_int_equal(plan.objection.status, EP_OK);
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

TEST(a_dump_that_would_get_the_process_killed_is_refused_with_the_figures)
{
    gcd_plan plan = plan_for(dotnet(10, 924 * GCD_MB, 100 * GCD_MB));
    assert_int_equal(plan.objection.status, EP_E_LIMIT);
    assert_contains(plan.objection.message, gcd_bytes_text(100 * GCD_MB).text);
    assert_contains(plan.objection.message, gcd_bytes_text(GB).text);
    assert_contains(plan.objection.message, "--force");

    plan = plan_with(dotnet(10, 2 * GB, GB), (gcd_collect_options){.sessions = 1});
    assert_contains(plan.objection.message, "--sessions 2");
    plan = plan_with(dotnet(10, 2 * GB, GB), (gcd_collect_options){.sessions = 1, .buffer_bytes = 2 * GB});
    assert_int_equal(plan.objection.status, EP_E_LIMIT);
}

TEST(a_spool_on_tmpfs_counts_against_the_memory_that_we_share_with_the_process)
{
    gcd_situation situation = dotnet(10, GB, GB);
    situation.spool_in_memory = true;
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
    situation.spool_free_bytes = situation.estimate.trace_bytes;
    assert_int_equal(plan_for(situation).objection.status, EP_OK);
    situation.output_beside_spool = true;
    gcd_plan plan = plan_for(situation);
    assert_contains(plan.objection.message, "/spool has 1.3 GB free");
}

TEST(after_a_loss_one_session_is_used_if_the_whole_dump_fits)
{
    gcd_situation situation = dotnet(10, GB, 8 * GB);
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

TEST_MAIN(CASE(dotnet_10_always_drains_with_two_sessions),
          CASE(an_older_runtime_gets_a_second_session_only_when_memory_is_the_greater_risk),
          CASE(our_own_hosts_get_one_blocking_session_and_need_little_memory),
          CASE(the_buffer_never_exceeds_the_memory_that_is_free_even_when_forced),
          CASE(a_dump_that_would_get_the_process_killed_is_refused_with_the_figures),
          CASE(a_spool_on_tmpfs_counts_against_the_memory_that_we_share_with_the_process),
          CASE(a_disk_must_hold_the_trace_and_the_dump_if_that_goes_there_too),
          CASE(after_a_loss_one_session_is_used_if_the_whole_dump_fits),
          CASE(a_watch_dumps_at_once_and_then_on_its_interval),
          CASE(a_watch_dumps_past_the_threshold_and_again_only_after_growth_and_a_rest),
          CASE(a_watch_pauses_the_process_for_a_tenth_of_the_time_at_most_unless_told))
