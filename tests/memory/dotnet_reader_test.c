/* What reading a running process costs it, and what it leaves on a disk. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/base/remedies.h"
#include "gcdump/sources/coreclr/memory_source.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "tests/memory/rooted.h"

#define MILLISECOND UINT64_C(1000000)

static child *start_shop(void)
{
    return start_dotnet("10", dotnet_program("ShopHeap"), "1000000");
}

static void check_runs_on(child *program)
{
    child_say(program, "");
    child_await(program, "pause_ms=");
}

TEST(the_process_is_let_go_within_the_limit_and_every_stop_counts)
{
    child *program = start_shop();
    uint64_t paused_ns = 0;
    gcd_memory_options options = {.max_pause_ns = MILLISECOND, .paused_ns = &paused_ns};
    gcd_conversion result;
    ep_error error;
    assert_false(gcd_memory_dump(program->pid, &options, OUT, &result, &error));
    assert_true(gcd_offers(&error, GCD_TRY_MAX_PAUSE));
    assert_between(paused_ns, MILLISECOND / 2, MILLISECOND);
    assert_false(file_exists(OUT));
    check_runs_on(program);

    uint64_t earlier = paused_ns = 3600000 * MILLISECOND;
    options.max_pause_ns = 2 * earlier;
    require_ok(gcd_memory_dump(program->pid, &options, OUT, &result, &error), error);
    assert_true(paused_ns > earlier);
    assert_int_equal(result.facts.process.pause_ns, paused_ns);
}

/* Goes through the unnamed files that this process has open, and adds up their sizes. */
static bool search_spill(void *spilled_bytes, gcd_heap *heap, ep_error *error)
{
    (void)heap;
    static const char secret[] = "c\0u\0s\0t\0o\0m\0e\0r\0-";
    for (int fd = 3; fd < 256; fd++) {
        struct stat status;
        if (fstat(fd, &status) != 0 || !S_ISREG(status.st_mode) || status.st_nlink || !status.st_size)
            continue;
        size_t size = (size_t)status.st_size;
        void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
        if (bytes == MAP_FAILED || memmem(bytes, size, secret, sizeof secret))
            return ep_fail(error, EP_E_SYSTEM, "the spill shows a string, or cannot be read");
        munmap(bytes, size);
        if (size > *(uint64_t *)spilled_bytes)
            *(uint64_t *)spilled_bytes = size;
    }
    return true;
}

TEST(no_string_of_a_heap_that_is_kept_on_disk_can_be_read_there)
{
    child *program = start_shop();
    gcd_heap_survey survey;
    gcd_conversion result;
    ep_error error;
    uint64_t largest = 0;
    gcd_memory_options options = {.memory_bytes = 1,
                                  .overflow_folder = scratch_folder(),
                                  .before_writing = search_spill,
                                  .context = &largest};
    require_ok(gcd_memory_survey(program->pid, &survey, &error), error);
    require_ok(gcd_memory_dump(program->pid, &options, OUT, &result, &error), error);
    assert_int_equal(result.facts.verdict.completeness, GCD_COMPLETE);
    uint64_t foreseen = gcd_spilled_bytes(&survey, options.memory_bytes);
    assert_true(foreseen > 40000000);
    assert_between(largest, foreseen - foreseen / 10, foreseen + foreseen / 10);
}

TEST(reading_adds_no_page_of_a_file_to_the_process)
{
    child *program = start_shop();
    check_runs_on(program);
    long before = process_status_kb(program->pid, "RssFile");
    gcd_conversion result;
    ep_error error;
    require_ok(gcd_memory_dump(program->pid, NULL, OUT, &result, &error), error);
    assert_int_equal(result.facts.verdict.unnamed_types, 0);
    assert_between((uint64_t)process_status_kb(program->pid, "RssFile"), 0, (uint64_t)before + 256);
}

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

TEST(large_buffers_are_not_copied_and_still_read_whole)
{
    const uint64_t size = 1 << 20;
    child *program = start_dotnet("10", dotnet_program("Heaps"), "buffers", "200");
    gcd_heap *heap = at_test_end(free_heap, test_memory(sizeof *heap));
    ep_error error;
    /* With no folder to spill to, a copy of the buffers would fail. */
    gcd_memory_options options = {
        .addresses = true, .memory_bytes = 80 * size, .overflow_folder = scratch("missing")};
    require_ok(gcd_memory_read(program->pid, &options, heap, &error), error);
    gcd_node buffer = heap->graph.node_count - 1;
    while (gcd_node_size(&heap->graph, buffer) != size + 24)
        require(buffer-- > 0);
    uint8_t *bytes = test_memory(size);
    require(gcd_space_read(gcd_clr_space(gcd_heap_runtime(heap)), heap->graph.addresses[buffer] + 16, bytes,
                           size));
    assert_int_not_equal(bytes[0], 0);
    assert_int_equal(bytes[size - 4096], bytes[0]);
}

TEST_MAIN(CASE(the_process_is_let_go_within_the_limit_and_every_stop_counts),
          CASE(no_string_of_a_heap_that_is_kept_on_disk_can_be_read_there),
          CASE(reading_adds_no_page_of_a_file_to_the_process),
          CASE(large_buffers_are_not_copied_and_still_read_whole))
