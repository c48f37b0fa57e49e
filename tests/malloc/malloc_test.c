/* The walk of malloc agrees with glibc itself, finds what was lost, and declines what it cannot vouch for. */

#include "eventpipe/base/io.h"
#include "gcdump/sources/coreclr/address_space.h"
#include "gcdump/sources/live/stop.h"
#include "tests/malloc/planted.h"
#include "tests/malloc/walk.h"
#include "tests/support/support.h"

#define NO_LIMITS ((gcd_malloc_limits){.memory_bytes = UINT64_MAX})
#define COMPILE "cc -O1 -I. -nostartfiles -Wl,--entry=begin tests/malloc/programs/allocator.c -o %s "

typedef struct allocator {
    child *process;
    uint64_t used, free, mapped; /* By mallinfo. */
} allocator;

static allocator start_allocator(const char *linking, const char *setting)
{
    expect_success(run_shell(COMPILE "%s", scratch("allocator"), linking));
    allocator program = {.process = child_start(WORDS(setting, scratch("allocator")))};
    char *figures = (char *)child_await(program.process, "ready") + strlen("ready");
    program.used = strtoull(figures, &figures, 10);
    program.free = strtoull(figures, &figures, 10);
    program.mapped = strtoull(figures, &figures, 10);
    return program;
}

static const char *linking_with(const char *version)
{
    const char *folder = text_of("%s/glibc-%s", test_tools_folder(), version);
    if (!file_exists(folder))
        missing_tool(text_of("glibc %s", version));
    return text_of("-nostdlib %1$s/libpthread.so.0 %1$s/libc.so.6 -Wl,-rpath,%1$s,--disable-new-dtags "
                   "-Wl,--dynamic-linker=$(ls %1$s/ld-linux-*)",
                   folder);
}

static void free_heaps(void *heaps)
{
    gcd_malloc_free(heaps);
}

static gcd_malloc *new_heaps(void)
{
    return at_test_end(free_heaps, test_memory(sizeof(gcd_malloc)));
}

static gcd_malloc *walk_process(const child *process, gcd_malloc_limits limits)
{
    gcd_memory_source memory;
    gcd_stop stop;
    ep_error error;
    if (!gcd_stop_is_allowed(process->pid, &error))
        skip_because(text_of("%s", error.message));
    require_ok(gcd_memory_source_of_process(process->pid, &memory, &error), error);
    at_test_end(memory.close, memory.context);
    gcd_malloc *heaps = new_heaps();
    heaps->areas = (gcd_areas){.read = memory.read, .context = memory.context};
    require_ok(gcd_stop_begin(&stop, process->pid, 0, &error), error);
    require(gcd_areas_of_process(&heaps->areas, process->pid));
    gcd_malloc_scan(heaps, stop.threads, stop.thread_count, &limits);
    gcd_stop_end(&stop);
    assert_null(finish_walk(heaps));
    return heaps;
}

/* A size of 0 stands for any. */
static uint64_t count_blocks(const gcd_malloc *heaps, gcd_owner_kind owner, uint64_t size)
{
    uint64_t count = 0;
    for (gcd_owned_block block = {0}; gcd_next_owned_block(heaps, &block);)
        count += block.owner.kind == owner && (!size || block.usable_size == size);
    return count;
}

static void check_planted(const gcd_malloc *heaps, allocator program)
{
    assert_string_equal(heaps->remark, "");
    assert_int_equal(heaps->totals.used_bytes, program.used);
    assert_int_equal(heaps->totals.free_bytes, program.free);
    assert_int_equal(heaps->totals.mapped_bytes, program.mapped);
    /* In a core, what is left on a stack below its frames is a root too. */
    uint64_t of_threads = heaps->areas.core ? count_blocks(heaps, GCD_OWNER_THREADS, PLANTED_KEPT_SIZE) : 0;
    assert_int_equal(count_blocks(heaps, GCD_OWNER_LIBRARY, PLANTED_KEPT_SIZE) + of_threads,
                     PLANTED_KEPT_COUNT);
    assert_int_equal(count_blocks(heaps, GCD_OWNER_LIBRARY, PLANTED_INTERIOR_SIZE), 1);
    assert_int_equal(count_blocks(heaps, GCD_OWNER_LIBRARY, PLANTED_MAPPED_SIZE) +
                         count_blocks(heaps, GCD_OWNER_LIBRARY, PLANTED_MAPPED_SIZE + GCD_AREA_PAGE),
                     1);
    uint64_t lost = count_blocks(heaps, GCD_OWNER_NONE, PLANTED_LOST_SIZE);
    assert_between(lost, PLANTED_LOST_COUNT * 99 / 100, PLANTED_LOST_COUNT);
    /* A free chunk that is a little larger is given out whole. */
    assert_between(count_blocks(heaps, GCD_OWNER_NONE, 0), lost, PLANTED_LOST_COUNT);
}

static void check_live(const char *linking, const char *setting)
{
    allocator program = start_allocator(linking, setting);
    long rss_kb = process_status_kb(program.process->pid, "RssAnon");
    const gcd_malloc *heaps = walk_process(program.process, NO_LIMITS);
    check_planted(heaps, program);
    assert_between((uint64_t)process_status_kb(program.process->pid, "RssAnon"), 0, (uint64_t)rss_kb + 256);
    child_say(program.process, "trim");
    uint64_t returned = strtoull(child_await(program.process, "done") + strlen("done"), NULL, 10);
    assert_between(heaps->totals.trimmable_bytes, returned - returned / 50, returned + returned / 50);
    assert_true(returned > 5000000);
}

TEST(totals_owners_and_the_trim_are_glibcs_own)
{
    check_live("-pthread", "MALLOC_ARENA_MAX=8");
}

TEST(the_same_with_one_arena)
{
    check_live("-pthread", "MALLOC_ARENA_MAX=1");
}

TEST(the_same_on_glibc_2_31)
{
    check_live(linking_with("2.31"), "MALLOC_ARENA_MAX=8");
}

TEST(the_same_on_glibc_2_41)
{
    check_live(linking_with("2.41"), "MALLOC_ARENA_MAX=8");
}

static size_t read_core(void *core, uint64_t address, void *bytes, size_t size)
{
    return gcd_core_copy(core, address, bytes, size);
}

static void close_core(void *core)
{
    gcd_core_close(core);
}

TEST(a_core_gives_the_same_but_for_what_is_resident)
{
    allocator program = start_allocator("-pthread", "MALLOC_ARENA_MAX=8");
    expect_success(run_program(tool_path("gcore"), "-o", scratch("core"), program.process->pid_text));
    FILE *file = fopen(scratch(text_of("core.%d", program.process->pid)), "rb");
    require(file);
    gcd_core *core = at_test_end(close_core, test_memory(sizeof *core));
    ep_error error;
    bool opened = gcd_core_open(core, fileno(file), NULL, &error);
    (void)fclose(file);
    require_ok(opened, error);
    gcd_malloc *heaps = new_heaps();
    heaps->areas = (gcd_areas){.read = read_core, .context = core};
    require(gcd_areas_of_core(&heaps->areas, core));
    gcd_malloc_scan(heaps, core->threads, core->thread_count,
                    &(gcd_malloc_limits){.memory_bytes = UINT64_MAX, .threads = 1});
    assert_null(finish_walk(heaps));
    check_planted(heaps, program);
    assert_false(heaps->totals.has_residency);
}

TEST(short_of_memory_it_keeps_the_totals_and_short_of_time_it_says_so)
{
    allocator program = start_allocator("-pthread", "MALLOC_ARENA_MAX=8");
    const gcd_malloc *heaps = walk_process(program.process, (gcd_malloc_limits){.memory_bytes = 50000});
    assert_int_equal(heaps->detail, GCD_NATIVE_TOTALS);
    assert_contains(heaps->remark, "more memory");
    assert_int_equal(heaps->totals.used_bytes + heaps->totals.free_bytes, program.used + program.free);
    assert_between(heaps->totals.free_bytes, program.free - program.free / 100, program.free);
    assert_int_equal(heaps->totals.mapped_bytes, program.mapped);

    heaps = walk_process(program.process,
                         (gcd_malloc_limits){.memory_bytes = UINT64_MAX, .deadline_ns = ep_now_ns()});
    assert_int_equal(heaps->detail, GCD_NATIVE_NOTHING);
    assert_contains(heaps->remark, "limit on the pause");
}

TEST(threads_that_are_busy_in_malloc_give_a_right_answer_or_none)
{
    allocator program = start_allocator("-pthread", "MALLOC_ARENA_MAX=8");
    child_say(program.process, "churn");
    child_await(program.process, "done");
    unsigned answers = 0;
    for (int round = 0; round < 12; round++) {
        const gcd_malloc *heaps = walk_process(program.process, NO_LIMITS);
        assert_true(heaps->detail == GCD_NATIVE_UNREFERENCED || heaps->may_be_passing);
        if (heaps->may_be_passing)
            continue;
        answers++;
        assert_between(count_blocks(heaps, GCD_OWNER_NONE, 0), PLANTED_LOST_COUNT / 2,
                       PLANTED_LOST_COUNT + 20);
        assert_between(count_blocks(heaps, GCD_OWNER_LIBRARY, PLANTED_KEPT_SIZE), PLANTED_KEPT_COUNT,
                       PLANTED_KEPT_COUNT + 2);
    }
    assert_true(answers > 0);
}

TEST(another_allocator_is_named_and_not_walked)
{
    allocator program = start_allocator("-pthread -Wl,--no-as-needed -ljemalloc", "MALLOC_ARENA_MAX=8");
    const gcd_malloc *heaps = walk_process(program.process, NO_LIMITS);
    assert_int_equal(heaps->detail, GCD_NATIVE_NOTHING);
    assert_contains(heaps->remark, "allocates with libjemalloc.so");
}

TEST(any_damage_gives_figures_that_add_up_or_none)
{
    static _Alignas(8) uint8_t whole[SMALL_PROCESS_SIZE], damaged[SMALL_PROCESS_SIZE];
    gcd_malloc *heaps = new_heaps();
    make_small_process(whole);
    assert_null(walk_small_process(whole, sizeof whole, heaps));
    assert_int_equal(count_blocks(heaps, GCD_OWNER_NONE, 0), 2);
    assert_int_equal(count_blocks(heaps, GCD_OWNER_LIBRARY, 0), 3);
    uint64_t generator = test_seed(5), *words = (uint64_t *)damaged, declined = 0;
    for (size_t at = 0; at < sizeof whole / 8 * 8; at++) {
        memcpy(damaged, whole, sizeof whole);
        uint64_t *word = &words[at / 8];
        if (*word == 0)
            continue;
        *word = at % 8 == 0 ? 0
                : at % 2    ? *word ^ UINT64_C(1) << random_below(&generator, 14)
                            : *word + 16 * random_below(&generator, 600) - 4096;
        gcd_malloc_free(heaps);
        assert_null(walk_small_process(damaged, sizeof damaged, heaps));
        declined += heaps->detail == GCD_NATIVE_NOTHING;
    }
    assert_true(declined > 50);
}

TEST_MAIN(CASE(totals_owners_and_the_trim_are_glibcs_own), CASE(the_same_with_one_arena),
          CASE(the_same_on_glibc_2_31), CASE(the_same_on_glibc_2_41),
          CASE(a_core_gives_the_same_but_for_what_is_resident),
          CASE(short_of_memory_it_keeps_the_totals_and_short_of_time_it_says_so),
          CASE(threads_that_are_busy_in_malloc_give_a_right_answer_or_none),
          CASE(another_allocator_is_named_and_not_walked), CASE(any_damage_gives_figures_that_add_up_or_none))
