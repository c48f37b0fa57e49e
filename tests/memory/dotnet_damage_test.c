/* A damaged core gets a message or an honest verdict, within a cap on memory and time. */
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "gcdump/heap/parts.h"
#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/heap/snapshot.h"
#include "gcdump/sources/coreclr/internal.h"
#include "gcdump/sources/coreclr/memory_source.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/load.h"
#include "tests/memory/rooted.h"
#include "tests/memory/small_core.h"
#include "tests/producer/faults.h"

#define MEMORY_CAP ((rlim_t)1 << 30)
#define SECONDS_CAP 60 /* For one reading, which takes milliseconds. SIGALRM ends the program. */

static void close_core(void *core)
{
    changing_core_close(core);
}

static void lift_caps(void *before)
{
    setrlimit(RLIMIT_AS, before);
    alarm(0);
}

/* .NET cannot start under the cap, and neither can a sanitizer run. */
static changing_core *open_capped(const char *path)
{
    changing_core *core = test_memory(sizeof *core);
    require(changing_core_open(core, path));
    struct rlimit *before = test_memory(sizeof *before);
    getrlimit(RLIMIT_AS, before);
    at_test_end(lift_caps, before);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    setrlimit(RLIMIT_AS, &(struct rlimit){MEMORY_CAP, before->rlim_max});
#endif
    return at_test_end(close_core, core);
}

static bool reads_whole(const changing_core *core, const word_change *changes, size_t count)
{
    bool is_whole;
    alarm(SECONDS_CAP);
    const char *fault = exercise_changes(core, changes, count, &is_whole);
    if (fault)
        test_fail("%s", fault);
    return is_whole;
}

static void mutate_and_cut(const char *version)
{
    changing_core *core = open_capped(make_small_core(version));
    uint64_t generator = test_seed(20);
    size_t whole_count = 0, rounds = 100;
    assert_true(reads_whole(core, NULL, 0));
    for (size_t round = 0; round < rounds; round++) {
        word_change changes[64];
        for (size_t i = 0; i < EP_COUNT_OF(changes); i++) {
            uint64_t bits = random_next(&generator);
            changes[i] = (word_change){(uint32_t)bits, (uint32_t)random_next(&generator),
                                       (uint8_t)(bits >> 32), (uint8_t)(bits >> 40)};
        }
        whole_count += reads_whole(core, changes, 1 + round % EP_COUNT_OF(changes));
    }
    assert_between(whole_count, 1, rounds - 1);
    for (uint64_t size = core->size; size > 0;) {
        size -= 1 + random_below(&generator, size / 3 + 1);
        require(ftruncate(core->fd, (off_t)size) == 0);
        assert_false(reads_whole(core, NULL, 0));
    }
}

TEST(mutations_and_cuts_never_crash_and_a_cut_is_never_whole_on_8)
{
    mutate_and_cut("8");
}

TEST(mutations_and_cuts_never_crash_and_a_cut_is_never_whole_on_11)
{
    mutate_and_cut("11");
}

/* A core, its heap as it was, and the means to write to its memory. */
typedef struct subject {
    changing_core *core;
    gcd_core parsed;
    gcd_heap heap;
    gcd_clr *clr;
} subject;

static void close_subject(void *opened)
{
    gcd_core_close(&((subject *)opened)->parsed);
    gcd_heap_free(&((subject *)opened)->heap);
}

static subject *open_subject(void)
{
    subject *it = test_memory(sizeof *it);
    ep_error error;
    it->core = open_capped(make_small_core("10"));
    require_ok(gcd_core_open(&it->parsed, it->core->fd, NULL, &error), error);
    require_ok(gcd_core_read(it->core->fd, &(gcd_memory_options){.addresses = true}, &it->heap, &error),
               error);
    it->clr = gcd_heap_runtime(&it->heap);
    return at_test_end(close_subject, it);
}

static uint64_t word_at(const subject *it, uint64_t address)
{
    return gcd_space_u64(gcd_clr_space(it->clr), address);
}

static uint8_t *word_in_core(const subject *it, uint64_t address)
{
    const gcd_core_segment *last = &it->parsed.segments[it->parsed.segment_count - 1];
    uint64_t size;
    const uint8_t *bytes = gcd_core_view(&it->parsed, address, &size);
    require(bytes);
    return (uint8_t *)it->core->words + it->core->size -
           (size_t)(last->bytes + (last->end - last->start) - bytes);
}

/* What is said of the core while the word has this value: the error, the verdict's reason and advice, or
 * "whole". */
static const char *said_with(const subject *it, uint64_t address, uint64_t value)
{
    uint8_t *word = word_in_core(it, address);
    uint64_t before;
    memcpy(&before, word, sizeof before);
    memcpy(word, &value, sizeof value);
    gcd_heap heap;
    ep_error error;
    alarm(SECONDS_CAP);
    bool ok = gcd_core_read(it->core->fd, NULL, &heap, &error);
    const gcd_verdict *verdict = &heap.facts.verdict;
    const char *said = text_of("%s", !ok ? error.message
                                     : verdict->completeness == GCD_COMPLETE
                                         ? "whole"
                                         : text_of("%s; %s", verdict->reason, verdict->advice));
    gcd_heap_free(&heap);
    memcpy(word, &before, sizeof before);
    return said;
}

/* The variable whose address is this word of the GC's block. */
static uint64_t gc_variable(const subject *it, uint64_t word)
{
    return word_at(it, gcd_clr_runtime_of(it->clr)->gc_variables + word * 8);
}

TEST(a_cycle_in_any_list_ends)
{
    const subject *it = open_subject();
    uint64_t region = word_at(it, gc_variable(it, 10)), map = gc_variable(it, 29);
    assert_contains(said_with(it, region + 48, region), "has no end");
    assert_string_equal(said_with(it, gc_variable(it, 35) + 40, region), "whole"); /* The free regions. */
    assert_contains(said_with(it, map + 8, map), "handle tables");
    uint64_t table = word_at(it, word_at(it, word_at(it, word_at(it, map)))),
             segment = word_at(it, table + 56);
    assert_contains(said_with(it, segment + 1998, segment), "handle tables");

    gcd_clr_thread *threads;
    size_t count;
    require(gcd_clr_threads(it->clr, &threads, &count, NULL) && count > 2);
    uint64_t first_link = threads[0].address + 112, last_link = threads[count - 1].address + 112;
    free(threads);
    assert_string_equal(said_with(it, last_link, first_link), "whole");
}

TEST(what_does_not_walk_or_land_on_an_object_is_in_the_verdict)
{
    const subject *it = open_subject();
    const gcd_graph *graph = &it->heap.graph;
    uint64_t link = graph->addresses[first_of_type(&it->heap, "Rooted.InStatic")];
    uint64_t leaf = graph->addresses[first_of_type(&it->heap, "Rooted.InHandle")];
    assert_string_equal(said_with(it, link + 16, 5), "whole");
    assert_contains(said_with(it, link + 8, leaf + 8), "1 reference leads to no object");
    assert_contains(said_with(it, link + 8, 4096), "1 reference leads to no object");
    assert_contains(said_with(it, leaf, 4096),
                    text_of("did not walk to the end, first at 0x%jx", (uintmax_t)leaf));
    assert_contains(said_with(it, leaf, 0), "did not walk to the end");
    assert_contains(said_with(it, gc_variable(it, 24), 1), "inside a garbage collection");
}

TEST(native_code_is_blamed_only_for_what_no_runtime_could_have_written)
{
    static const char blame[] = "native or unsafe code";
    const subject *it = open_subject();
    const gcd_graph *graph = &it->heap.graph;
    uint64_t link = graph->addresses[first_of_type(&it->heap, "Rooted.InStatic")];
    uint64_t leaf = graph->addresses[first_of_type(&it->heap, "Rooted.InHandle")], map = gc_variable(it, 29);
    assert_contains(said_with(it, leaf, 0x4141414141414141), blame);
    assert_contains(said_with(it, link + 8, leaf + 3), blame);
    assert_lacks(said_with(it, leaf, 0), blame);    /* As in a context that was missed. */
    assert_lacks(said_with(it, leaf, link), blame); /* As with a type that is not understood. */
    assert_lacks(said_with(it, link + 8, leaf + 8), blame);
    assert_lacks(said_with(it, map + 8, map), blame);
}

static size_t count_uncertain_handles(const subject *it, uint64_t address, uint64_t value)
{
    uint8_t *word = word_in_core(it, address);
    uint64_t before = word_at(it, address);
    gcd_heap heap;
    ep_error error;
    memcpy(word, &value, sizeof value);
    require_ok(gcd_core_read(it->core->fd, NULL, &heap, &error), error);
    size_t count = count_nodes_named(&heap, "[other Handles, uncertain]");
    assert_int_equal(count_nodes_named(&heap, "Rooted.InHandle"), 400);
    gcd_heap_free(&heap);
    memcpy(word, &before, sizeof before);
    return count;
}

TEST(what_cannot_be_vouched_for_is_said)
{
    const subject *it = open_subject();
    const gcd_clr_profile *profile = gcd_clr_profile_of(it->clr);
    uint64_t table = word_at(it, word_at(it, word_at(it, word_at(it, gc_variable(it, 29)))));
    uint64_t block_types = word_at(it, table + 56) + 1560, types = word_at(it, block_types);
    assert_int_equal(count_uncertain_handles(it, block_types, types), 0);
    uint8_t *strong = memchr(&types, 2, sizeof types);
    require(strong);
    *strong = 11;
    assert_int_equal(count_uncertain_handles(it, block_types, types), 1);

    assert_contains(said_with(it, it->clr->code_map, 0), "map of its code");
    gcd_clr_thread *threads;
    size_t count;
    require(gcd_clr_threads(it->clr, &threads, &count, NULL));
    uint64_t main_thread = threads[0].address;
    free(threads);
    /* Neither its stack nor its id then leads to its registers. */
    memset(word_in_core(it, main_thread + profile->thread_os_id), 0x7F, 4);
    uint64_t top = main_thread + profile->thread_stack_top;
    assert_contains(said_with(it, top, word_at(it, top + 8) + 4096), "a thread's registers");
}

/* The reading of malloc's heaps gives way to the dump, and says so. */
static void check_gave_up_malloc(const char *dump, const gcd_conversion *expected)
{
    gcd_heap heap;
    gcd_native native;
    ep_error error;
    require_ok(gcd_heap_load(&heap, dump, NULL, &error) && gcd_native_read(&heap.graph, &native, &error),
               error);
    assert_memory_equal(&heap.facts.totals, &expected->facts.totals, sizeof heap.facts.totals);
    assert_contains(native.remark, "memory");
    gcd_native_free(&native);
    gcd_heap_free(&heap);
}

TEST(each_allocation_can_fail_without_a_leak_or_a_wrong_result)
{
    int fd = open(make_small_core("10"), O_RDONLY);
    const char *output = scratch("out.gcdump");
    gcd_memory_options options = {.threads = 1};
    gcd_conversion expected, result;
    ep_error error;
    require_ok(gcd_core_dump(fd, &options, output, &expected, &error), error);
    size_t failures = 0, step = getenv("SOAK_DUMPS") ? 1 : 53;
    for (size_t nth = 1, struck = true; struck; nth += nth < 100 ? 1 : step) {
        faults_fail_nth(FAULT_MEMORY, nth);
        faults_exempt_this_thread(false);
        bool ok = gcd_core_dump(fd, &options, output, &result, &error);
        faults_exempt_this_thread(true);
        struck = faults_clear();
        if (faults_live_blocks())
            test_fail("failing allocation %zu leaks: %s", nth, ok ? "" : error.message);
        if (ok && result.file_size != expected.file_size)
            check_gave_up_malloc(output, &expected);
        else if (!ok)
            assert_contains(error.message, "memory");
        failures += !ok;
    }
    close(fd);
    assert_true(failures > 100);
}

TEST_MAIN(CASE(mutations_and_cuts_never_crash_and_a_cut_is_never_whole_on_8),
          CASE(mutations_and_cuts_never_crash_and_a_cut_is_never_whole_on_11), CASE(a_cycle_in_any_list_ends),
          CASE(what_does_not_walk_or_land_on_an_object_is_in_the_verdict),
          CASE(native_code_is_blamed_only_for_what_no_runtime_could_have_written),
          CASE(what_cannot_be_vouched_for_is_said),
          CASE(each_allocation_can_fail_without_a_leak_or_a_wrong_result))
