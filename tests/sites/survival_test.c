/* Samples through collections that no runtime can be made to run on demand: with lost, late and unordered
 * events. */
#include <fcntl.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/events/gc_events.h"
#include "eventpipe/nettrace/writer.h"
#include "gcdump/analysis/sites/program.h"
#include "gcdump/heap/packing.h"
#include "gcdump/sources/trace/survival.h"
#include "tests/sites/evidence.h"

enum {
    SIZE = 32,
    BLOCKING = 0,
    BACKGROUND = 1,
    /* Each generation has a region of 0x1000 bytes. */
    GEN0 = 0x10000,
    GEN1 = 0x11000,
    GEN2 = 0x12000,
};

static gcd_survival *survival;
static uint64_t now;

static bool write_bytes(void *fd, const void *bytes, size_t size)
{
    return ep_write_whole(*(int *)fd, bytes, size);
}

/* Each event goes through a trace of its own, at the next tick. */
static void deliver(uint32_t id, uint32_t version, const ep_buffer *payload, size_t copies)
{
    const ep_event_type type = {.provider = EP_RUNTIME_PROVIDER, .name = "", .id = id, .version = version};
    int fd = open(scratch("trace"), O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    ep_nettrace_writer *writer =
        ep_nettrace_writer_new(&(ep_nettrace_writer_options){.output = write_bytes, .context = &fd});
    ep_outgoing_event outgoing = ep_outgoing(&type, payload);
    require(ep_nettrace_write(writer, &outgoing) && ep_nettrace_finish(writer));
    ep_nettrace_writer_free(writer);
    ep_trace_reader *reader = ep_trace_open(fd, NULL);
    ep_trace_event event;
    assert_int_equal(ep_trace_next(reader, &event, NULL), EP_TRACE_EVENT);
    while (copies--) {
        event.timestamp = ++now;
        gcd_survival_note(survival, reader, &event, now);
    }
    ep_trace_close(reader);
    close(fd);
}

static void sample(uint64_t address, size_t copies)
{
    ep_codec out = ep_encoder(test_buffer(), 0);
    ep_code_sampled_object(
        &out, EP_ID_ALLOCATION_SAMPLED,
        &(ep_sampled_object){.type_id = 8, .type_name = ep_text_of("T"), .address = address, .size = SIZE});
    deliver(EP_ID_ALLOCATION_SAMPLED, 0, out.out, copies);
}

static void start(uint32_t count, uint32_t depth, uint32_t type)
{
    ep_codec out = ep_encoder(test_buffer(), 2);
    ep_code_gc_start(&out, &(ep_gc_start){.count = count, .depth = depth, .type = type});
    deliver(ep_heap_events[EP_GC_START].id, 2, out.out, 1);
    for (uint8_t generation = 0; generation <= 2; generation++) {
        out = ep_encoder(test_buffer(), 0);
        ep_code_generation_range(&out,
                                 &(ep_generation_range){generation, GEN0 + generation * 0x1000U, 0x1000});
        deliver(EP_ID_GC_GENERATION_RANGE, 0, out.out, 1);
    }
}

static void survive(uint64_t from, uint64_t to, uint64_t size)
{
    ep_codec out = ep_encoder(test_buffer(), 0);
    ep_code_object_ranges_head(&out, &(uint32_t){1});
    ep_code_object_range(&out, from != to, &(ep_object_range){from, to, size});
    deliver(from != to ? EP_ID_GC_MOVED_RANGES : EP_ID_GC_SURVIVING_RANGES, 0, out.out, 1);
}

static void end(uint32_t count, uint32_t depth)
{
    ep_codec out = ep_encoder(test_buffer(), 1);
    ep_code_gc_end(&out, &(ep_gc_end){count, depth});
    deliver(ep_heap_events[EP_GC_END].id, 1, out.out, 1);
}

static void free_survival(void *unused)
{
    (void)unused;
    gcd_survival_free(survival);
}

static void begin(void)
{
    now = 100;
    survival = at_test_end(free_survival, gcd_survival_new());
}

static void free_survivors(void *survivors)
{
    gcd_survivors_free(survivors);
}

static const ep_buffer *packed(void)
{
    ep_buffer *bytes = test_buffer();
    gcd_survival_settle(survival, UINT64_MAX);
    gcd_survival_pack(survival, 1, 1, bytes);
    return bytes;
}

static const gcd_survivors *survivors(void)
{
    gcd_survivors *unpacked = at_test_end(free_survivors, test_memory(sizeof *unpacked));
    require(gcd_survivors_unpack(gcd_cursor_of(packed()), unpacked));
    return unpacked;
}

static const char *addresses(void)
{
    const gcd_survivors *all = survivors();
    const char *text = "";
    for (const gcd_survivor *item = all->items; item < all->items + all->count; item++)
        text = text_of("%s%s%jx", text, *text ? " " : "",
                       (uintmax_t)item->places[item->place_count - 1].address);
    return text;
}

TEST(a_collection_moves_what_survives_drops_the_rest_and_leaves_older_generations)
{
    begin();
    sample(GEN0 + 0x20, 1);
    sample(GEN0 + 0x40, 1);
    sample(GEN1 + 0x800, 1);
    start(1, 0, BLOCKING);
    survive(GEN0, GEN1 + 0x100, 0x40);
    end(1, 0);
    assert_string_equal(addresses(), "11120 11800");
    start(2, 1, BLOCKING);
    survive(GEN1 + 0x800, GEN1 + 0x800, SIZE);
    end(2, 1);
    assert_string_equal(addresses(), "11800");
}

TEST(runs_that_arrive_after_the_end_of_their_collection_still_count)
{
    begin();
    sample(GEN0, 1);
    start(1, 0, BLOCKING);
    now += 10;
    end(1, 0);
    now -= 10;
    survive(GEN0, GEN1, SIZE);
    assert_string_equal(addresses(), "11000");
}

TEST(a_background_collection_drops_only_old_samples_and_lets_young_ones_move_meanwhile)
{
    begin();
    sample(GEN0, 1);
    sample(GEN2 + 0x100, 1);
    sample(GEN2 + 0x200, 1);
    start(1, 2, BACKGROUND);
    start(2, 1, BLOCKING);
    survive(GEN0, GEN2, SIZE);
    end(2, 1);
    survive(GEN2 + 0x200, GEN2 + 0x200, SIZE);
    end(1, 2);
    assert_string_equal(addresses(), "12000 12200");
}

TEST(a_lost_event_drops_the_samples_before_it_and_so_does_a_missing_end)
{
    begin();
    sample(GEN2, 1);
    now++;
    gcd_survival_note_loss(survival, now, now);
    sample(GEN2 + 0x20, 1);
    assert_string_equal(addresses(), "12020");
    start(1, 0, BLOCKING);
    start(2, 0, BLOCKING);
    assert_string_equal(addresses(), "");
    assert_int_equal(survivors()->dropped, 2);
}

TEST(a_sample_that_arrives_after_a_later_collection_is_dropped)
{
    begin();
    start(1, 0, BLOCKING);
    end(1, 0);
    gcd_survival_settle(survival, UINT64_MAX);
    now = 1;
    sample(GEN0, 1);
    assert_string_equal(addresses(), "");
}

TEST(samples_are_thinned_to_a_bound_and_all_are_counted)
{
    begin();
    sample(GEN0, (size_t)10 * GCD_MAX_FOLLOWED);
    assert_between(survivors()->count, GCD_MAX_FOLLOWED / 2, GCD_MAX_FOLLOWED);
    assert_int_equal(survivors()->sample_count, 10 * GCD_MAX_FOLLOWED);
}

TEST(the_heap_is_matched_as_it_was_taken_though_objects_have_moved_since)
{
    begin();
    for (uint64_t i = 0; i < 4; i++)
        sample(GEN0 + i * SIZE, 1);
    start(1, 0, BLOCKING);
    survive(GEN0, GEN1, (uint64_t)4 * SIZE);
    end(1, 0);
    start(2, 1, BLOCKING);
    survive(GEN1, GEN2, (uint64_t)4 * SIZE);
    end(2, 1);

    /* Two of the samples; then one of another size, one of another type, and a look-alike at a later address.
     */
    gcd_type types[] = {{.name = (char *)"T"}, {.name = (char *)"U"}};
    gcd_graph graph = {.node_count = 5,
                       .types = types,
                       .node_types = (uint32_t[]){0, 0, 0, 1, 0},
                       .node_sizes = (uint32_t[]){SIZE, SIZE, SIZE + 8, SIZE, SIZE},
                       .addresses = (uint64_t[]){GEN1, GEN1 + SIZE, GEN1 + 2 * SIZE, GEN1 + 3 * SIZE, GEN2}};
    const ep_buffer *bytes = packed();
    ep_buffer_put(gcd_add_attachment(&graph.columns, GCD_SURVIVORS_ATTACHMENT), bytes->bytes, bytes->size);
    const gcd_site_evidence *evidence = evidence_of(&graph, (uint32_t[]){10, 11, 12, 13, 14});
    gcd_columns_free(&graph.columns);
    assert_int_equal(evidence->sample_count, 2);
    assert_int_equal(evidence->samples[0].group, 10);
    assert_int_equal(evidence->samples[1].group, 11);
}

static void mark_time(ep_heap_event event, uint64_t ticks_later)
{
    now += ticks_later - 1;
    deliver(ep_heap_events[event].id, 1, test_buffer(), 1);
}

TEST(a_suspension_only_for_the_runs_counts_whole_and_a_collections_own_only_by_its_runs)
{
    begin();
    mark_time(EP_SUSPEND_BEGIN, 1);
    start(1, 2, BACKGROUND);
    mark_time(EP_RESTART_BEGIN, 500);
    mark_time(EP_SUSPEND_BEGIN, 1);
    start(2, 0, BLOCKING);
    survive(GEN0, GEN1, SIZE);
    now += 6;
    survive(GEN0 + SIZE, GEN1 + SIZE, SIZE);
    end(2, 0);
    mark_time(EP_RESTART_BEGIN, 500);
    assert_int_equal(gcd_survival_pauses(survival).total, 7);
    gcd_survival_settle(survival, UINT64_MAX);
    mark_time(EP_SUSPEND_BEGIN, 1);
    survive(GEN2, GEN2, SIZE);
    mark_time(EP_RESTART_BEGIN, 39);
    assert_int_equal(gcd_survival_pauses(survival).total, 47);
    assert_int_equal(gcd_survival_pauses(survival).longest, 40);
}

TEST_MAIN(CASE(a_suspension_only_for_the_runs_counts_whole_and_a_collections_own_only_by_its_runs),
          CASE(a_collection_moves_what_survives_drops_the_rest_and_leaves_older_generations),
          CASE(runs_that_arrive_after_the_end_of_their_collection_still_count),
          CASE(a_background_collection_drops_only_old_samples_and_lets_young_ones_move_meanwhile),
          CASE(a_lost_event_drops_the_samples_before_it_and_so_does_a_missing_end),
          CASE(a_sample_that_arrives_after_a_later_collection_is_dropped),
          CASE(samples_are_thinned_to_a_bound_and_all_are_counted),
          CASE(the_heap_is_matched_as_it_was_taken_though_objects_have_moved_since))
