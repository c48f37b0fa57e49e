/* Many dumps of a busy process leave it no larger. SOAK_DUMPS says how many; `make soak` asks for 1,000. */
#include "tests/collect/targets.h"
#include "tests/mono/mono_host.h"
#include "tests/producer/test_host.h"

#define SHORT_SOAK 24
/* A collector's heap breathes by about this much. A leak of one dump's buffers would pass it many times. */
#define TOLERANCE_KB 4096

static size_t dump_count(void)
{
    const char *setting = getenv("SOAK_DUMPS");
    size_t count = setting ? strtoul(setting, NULL, 10) : SHORT_SOAK;
    return count < 8 ? 8 : count;
}

static long least(const long *values, size_t count)
{
    long found = values[0];
    for (size_t i = 1; i < count; i++)
        found = values[i] < found ? values[i] : found;
    return found;
}

/* The first quarter warms up. The low points of the second and the last are compared. */
static void check_memory_is_flat(const long *kb, size_t dumps)
{
    size_t quarter = dumps / 4;
    long early = least(kb + quarter, quarter);
    long late = least(kb + dumps - quarter, quarter);
    printf("%zu dumps: %ld kB in the second quarter, %ld kB in the last\n", dumps, early, late);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_true(late <= early + TOLERANCE_KB);
#endif
}

static void soak(child *target, const char *type, int64_t count)
{
    const char *descriptors = text_of("/proc/%d/fd", target->pid);
    const char *threads = text_of("/proc/%d/task", target->pid);
    size_t descriptors_at_rest = count_entries(descriptors);
    size_t threads_at_rest = count_entries(threads);
    size_t dumps = dump_count();
    long *kb = test_memory(dumps * sizeof *kb);
    for (size_t i = 0; i < dumps; i++) {
        json_t *report = gcdump_json("report", collect_from(target, "soak.gcdump"));
        assert_true(json_is_true(member(report, "complete")));
        assert_int_equal(integer_member(find_row(member(report, "types"), "name", type), "count"), count);
        kb[i] = process_status_kb(target->pid, "RssAnon");
    }
    check_memory_is_flat(kb, dumps);
    /* Mono starts a few threads of its own as it goes. */
    await_that(count_entries(descriptors) <= descriptors_at_rest &&
               count_entries(threads) <= threads_at_rest + 3);
}

TEST(the_built_in_heap_stays_flat)
{
    child *shop = start_ready(WORDS(built("samples/shop-heap"), SHOP_OBJECTS, "3"));
    soak(shop, "Shop.Customer", SHOP_CUSTOMERS);
    expect_success(child_finish(shop));
}

static void soak_forked(child *target, const char *type, int64_t count)
{
    assert_int_equal(whole_dump_of(target->pid)->facts.flags, EP_DUMP_FORKED);
    soak(target, type, count);
    assert_string_equal(run_shell("cat /proc/%d/task/*/children", target->pid).out, "");
}

TEST(the_built_in_heap_stays_flat_when_forked)
{
    child *shop = start_ready(WORDS("GCDUMP_SNAPSHOT=fork", built("samples/shop-heap"), SHOP_OBJECTS, "3"));
    soak_forked(shop, "Shop.Customer", SHOP_CUSTOMERS);
    expect_success(child_finish(shop));
}

TEST(mono_stays_flat_and_never_hangs_when_forked)
{
    child *busy = start_mono("gcdump", "GCDUMP_SNAPSHOT=fork", "MONO_GC_PARAMS=no-concurrent-sweep",
                             mono_program("Busy"), "20000", "allocate");
    soak_forked(busy, "Busy.Kept", 20000);
    expect_status(child_finish(busy), 7);
}

TEST(mono_stays_flat)
{
    child *busy = start_mono("gcdump", mono_program("Busy"), "20000", "allocate");
    soak(busy, "Busy.Kept", 20000);
    expect_status(child_finish(busy), 7);
}

TEST_MAIN(CASE(the_built_in_heap_stays_flat), CASE(mono_stays_flat),
          CASE(the_built_in_heap_stays_flat_when_forked), CASE(mono_stays_flat_and_never_hangs_when_forked))
