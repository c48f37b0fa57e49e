/* What reading a running process costs it, and what it leaves on a disk. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/vault.h"
#include "gcdump/heap/parts.h"
#include "gcdump/heap/state.h"
#include "gcdump/report/overview.h"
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

/* Goes through the unnamed files that this process has open, and notes the size of the largest. */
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

/* With values the strings are kept. */
TEST(no_string_of_a_heap_that_is_kept_on_disk_can_be_read_there)
{
    child *program = start_shop();
    gcd_heap_survey survey;
    gcd_conversion result;
    ep_error error;
    uint64_t largest = 0;
    gcd_memory_options options = {.memory_bytes = 1,
                                  .overflow_folder = scratch_folder(),
                                  .values = true,
                                  .before_writing = search_spill,
                                  .context = &largest};
    require_ok(gcd_memory_survey(program->pid, &survey, &error), error);
    require_ok(gcd_memory_dump(program->pid, &options, OUT, &result, &error), error);
    assert_int_equal(result.facts.verdict.completeness, GCD_COMPLETE);
    assert_between(largest, survey.copied_bytes / 20, survey.copied_bytes / GCD_USUAL_PACKING);
}

/* All but the facts, which hold the time and the pause. */
static void assert_same_graph(const gcd_graph *a, const gcd_graph *b)
{
    assert_int_equal(a->node_count, b->node_count);
    assert_int_equal(a->edge_count, b->edge_count);
    assert_memory_equal(a->addresses, b->addresses, a->node_count * sizeof *a->addresses);
    assert_memory_equal(a->node_sizes, b->node_sizes, a->node_count * sizeof *a->node_sizes);
    assert_memory_equal(a->first_edge, b->first_edge, a->node_count * sizeof *a->first_edge);
    assert_memory_equal(a->edge_targets, b->edge_targets, a->edge_count * sizeof *a->edge_targets);
    assert_memory_equal(gcd_find_byte_column(&a->columns, GCD_COLUMN_GENERATION),
                        gcd_find_byte_column(&b->columns, GCD_COLUMN_GENERATION), a->node_count);
    for (gcd_node node = 0; node < a->node_count; node++)
        require(strcmp(gcd_node_type(a, node)->name, gcd_node_type(b, node)->name) == 0);
    for (uint32_t edge = 0; edge < a->edge_count; edge++)
        require(strcmp(a->field_names[gcd_edge_field(a, edge)], b->field_names[gcd_edge_field(b, edge)]) ==
                0);
    static const char *const attachments[] = {GCD_STATE_ATTACHMENT, GCD_DEAD_ATTACHMENT};
    for (size_t i = 0; i < EP_COUNT_OF(attachments); i++) {
        const ep_buffer *one = gcd_find_attachment(&a->columns, attachments[i]),
                        *other = gcd_find_attachment(&b->columns, attachments[i]);
        assert_int_equal(one->size, other->size);
        assert_memory_equal(one->bytes, other->bytes, one->size);
    }
}

static void free_heap(void *heap)
{
    gcd_heap_free(heap);
}

/* The program is suspended, so that each reading is of the same moment. With no folder to spill to, the
 * packed copy must fit in a third of the heap's size. */
TEST(a_file_is_the_graph_whether_the_copy_was_packed_or_not_and_on_any_threads)
{
    child *program = start_dotnet("10", dotnet_program("AppHeap"), "1000000", "2000");
    kill(program->pid, SIGSTOP);
    gcd_heap *expected = at_test_end(free_heap, test_memory(sizeof *expected));
    gcd_conversion result;
    gcd_totals unrooted;
    ep_error error;
    gcd_memory_options options = {.addresses = true, .fields = true, .threads = 1};
    require_ok(gcd_memory_read(program->pid, &options, expected, &error), error);
    require_ok(gcd_count_unrooted(&expected->graph, &unrooted, &error), error);
    assert_memory_equal(&expected->facts.unrooted, &unrooted, sizeof unrooted);
    assert_true(unrooted.objects > 0);

    options = (gcd_memory_options){.threads = 4, .overflow_folder = scratch("missing")};
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        options.memory_bytes = is_packed ? GCD_LEAST_MEMORY_BYTES + expected->facts.gc.heap_bytes / 3 : 0;
        require_ok(gcd_memory_dump(program->pid, &options, OUT, &result, &error), error);
        assert_same_graph(&load_heap(OUT)->graph, &expected->graph);
    }
    kill(program->pid, SIGCONT);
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
          CASE(a_file_is_the_graph_whether_the_copy_was_packed_or_not_and_on_any_threads),
          CASE(reading_adds_no_page_of_a_file_to_the_process),
          CASE(large_buffers_are_not_copied_and_still_read_whole))
