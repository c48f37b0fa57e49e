/* Allocation sites from real runtimes. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/collect/allocations.h"
#include "tests/collect/runtimes.h"
#include "tests/mono/mono_host.h"
#include "tests/service/sampled.h"

static char last_notice[1024];

static void remember(__attribute__((unused)) void *context, gcd_notice_level level, const char *text)
{
    if (level >= GCD_NOTICE)
        (void)snprintf(last_notice, sizeof last_notice, "%s", text);
}

static const ep_buffer *sample(const child *program)
{
    const gcd_observer observer = {.notice = remember};
    const gcd_collect_options options = {.pid = program->pid, .observer = &observer};
    ep_error error;
    ep_buffer *attachment = test_buffer();
    gcd_target *target = gcd_target_open(&options, &error);
    require_ok(target, error);
    bool sampled = gcd_sample_allocations(target, EP_SECOND_NS / 2, attachment, &error);
    gcd_target_close(target);
    require_ok(sampled, error);
    return attachment;
}

static void check_dotnet(const char *version)
{
    child *shop = start_dotnet(version, dotnet_program("ShopHeap"), "1000", "1");
    const gcd_allocations *allocations = unpacked(sample(shop));
    found_sites found = sites_of(allocations, "ShopHeap.dll", WORDS("System.Byte[]"));
    require(found.count > 0);
    assert_string_equal(found.sites[0].frames[0]->method, "Shop.Program.MakeGarbage");
    assert_true(found.sites[0].share > 0.9);
    assert_int_equal(allocations->lost_events, 0);
    expect_success(child_finish(shop));
}

TEST(dotnet_8_and_9_give_sites_through_the_allocation_tick)
{
    check_dotnet("8");
    check_dotnet("9");
}

TEST(dotnet_10_and_11_give_sites_through_their_samples)
{
    check_dotnet("10");
    check_dotnet("11");
}

TEST(an_idle_process_gives_a_warning_and_no_attachment)
{
    child *idle = start_dotnet("10", dotnet_program("ShopHeap"), "1000");
    /* Starting a session allocates a little, and the runtime samples at random. */
    size_t size = 1;
    for (int attempt = 0; size && attempt < 10; attempt++)
        size = sample(idle)->size;
    assert_int_equal(size, 0);
    assert_contains(last_notice, "allocated too little");
}

static atomic_bool has_sampled;

static void *keep_allocating(void *worker)
{
    for (; !has_sampled; usleep(500))
        child_say(worker, "allocate");
    return NULL;
}

static const ep_buffer *sample_mono(const char *profile)
{
    child *worker = start_mono(profile, mono_program("Worker"));
    pthread_t thread;
    has_sampled = false;
    assert_int_equal(pthread_create(&thread, NULL, keep_allocating, worker), 0);
    const ep_buffer *attachment = sample(worker);
    has_sampled = true;
    pthread_join(thread, NULL);
    return attachment;
}

TEST(mono_gives_sites_through_the_profiler_provider)
{
    found_sites found = sites_of(unpacked(sample_mono("gcdump:profiler")), "Worker", WORDS("Work.Token"));
    assert_int_equal(found.count, 1);
    assert_string_equal(found.sites[0].frames[0]->method, "Work.Program.Allocate");
    assert_string_equal(found.sites[0].frames[1]->method, "Work.Program.Obey");
}

TEST(mono_without_the_provider_says_how_to_turn_it_on)
{
    assert_int_equal(sample_mono("gcdump")->size, 0);
    assert_contains(last_notice, "MONO_DIAGNOSTICS");
}

TEST_MAIN(CASE(dotnet_8_and_9_give_sites_through_the_allocation_tick),
          CASE(dotnet_10_and_11_give_sites_through_their_samples),
          CASE(an_idle_process_gives_a_warning_and_no_attachment),
          CASE(mono_gives_sites_through_the_profiler_provider),
          CASE(mono_without_the_provider_says_how_to_turn_it_on))
