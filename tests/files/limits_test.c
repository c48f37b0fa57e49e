/* Input past a limit is refused, and a hostile file never uses much of anything. */
#include <fcntl.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/limits.h"
#include "tests/files/checks.h"

/* Offsets in a foreign dump. */
enum {
    TYPE_COUNT_AT = 96,
    FIRST_NAME_AT = 100,
    NODE_COUNT_AT = 210,
    BLOB_SIZE_AT = 234,
};

/* With 200 MB of address space, 5 s of processor time and files of 300 MB. */
static outcome info_under_caps(const char *path)
{
    need_memory_cap();
    return run_shell("ulimit -v 200000 -t 5 -f 300000; '%s' info '%s'", built("gcdump"), path);
}

static void check_refused(const char *path, const char *message)
{
    assert_contains(expect_status(info_under_caps(path), 1).err, message);
}

static const char *save_with_count(size_t offset, uint32_t count, off_t padded_size)
{
    ep_buffer bytes = foreign_dump_bytes(&(foreign_dump){.version = 10});
    memcpy(bytes.bytes + offset, &count, sizeof count);
    const char *path = save_bytes("d", bytes);
    require(padded_size == 0 || truncate(path, padded_size) == 0);
    return path;
}

TEST(a_count_that_the_file_cannot_hold_or_that_passes_a_limit_allocates_nothing)
{
    check_refused(save_with_count(TYPE_COUNT_AT, INT32_MAX, 0), "bad type count at byte 96");
    check_refused(save_with_count(NODE_COUNT_AT, INT32_MAX, 0), "bad node count at byte 210");
    check_refused(save_with_count(BLOB_SIZE_AT, INT32_MAX, 0), "bad size of the node records at byte 234");
    check_refused(save_with_count(TYPE_COUNT_AT, GCD_MAX_TYPES + 1, 1 << 30), "more types than the limit");
    check_refused(save_with_count(FIRST_NAME_AT, GCD_MAX_NAME_UNITS + 1, 1 << 30),
                  "limit is a million characters");
}

TEST(nodes_that_share_one_record_cannot_multiply_its_edges)
{
    const size_t blob = 238 + 4 * 1000;
    ep_buffer bytes = foreign_dump_bytes(&(foreign_dump){.version = 10, .extra_nodes = 1000});
    memcpy(bytes.bytes + blob, (const uint8_t[]){0, 2, 0, 0},
           4); /* The undefined nodes' record gains two edges. */
    assert_contains(load_failure(save_bytes("d", bytes)), "bad edge count");
}

/* The blob has 15 bytes and 4 edges, and each sharer adds 2. */
static const char *save_with_distant_sharers(size_t count)
{
    const size_t offsets = 214, spacing = 20000;
    const uint32_t record_with_two_edges = 8;
    ep_buffer bytes = foreign_dump_bytes(&(foreign_dump){.version = 10, .extra_nodes = 130000});
    for (size_t i = 1; i <= count; i++)
        memcpy(bytes.bytes + offsets + i * spacing * sizeof(uint32_t), &record_with_two_edges,
               sizeof(uint32_t));
    return save_bytes("d", bytes);
}

TEST(nor_can_nodes_so_far_apart_that_different_threads_decode_them)
{
    assert_int_equal(load_checked(save_with_distant_sharers(5))->graph.edge_count, 14);
    assert_contains(load_failure(save_with_distant_sharers(6)), "bad edge count");
}

TEST(a_trace_that_claims_more_than_the_limits_is_refused)
{
    script *trace = new_script();
    script_begin_dump(trace);
    script_node(trace, 0x1000, 1, 24, (uint64_t)GCD_MAX_EDGES + 1);
    check_refused(save_script("t", trace), "pass the limit of 4000000000 references");

    trace = new_script();
    script_begin_dump(trace);
    script_node(trace, 0x1000, 1, 24, 0);
    script_type(trace, 1, memset(test_memory(GCD_MAX_NAME_UNITS + 2), 'x', GCD_MAX_NAME_UNITS + 1));
    check_refused(save_script("t", trace), "name passes the limit");

    memset(script_find(trace, EP_BULK_NODE, 0)->payload.bytes + 4, 0xFF, 4);
    check_refused(save_script("t", trace), "bad record count at byte");
}

/* A trace whose dump has `events` events of one kind, each with `count` records. The records are holes in the
 * file, so it takes no room on the disk. */
static const char *save_hollow_trace(ep_heap_event kind, uint32_t events, uint32_t count,
                                     uint32_t record_size)
{
    enum {
        FRAME_SIZE = 26,
        BLOCK_HEADER_SIZE = 20,
        RECORD_HEADER_SIZE = 80,
        CLOSING_TAG = 6
    };
    script *trace = new_script();
    trace->plain_headers = true;
    script_begin_dump(trace);
    script_node(trace, 0x1000, 1, 24, 0);
    ep_codec head = script_add(trace, &ep_heap_events[kind]);
    ep_code_bulk_head(&head, kind, &(ep_bulk_head){.count = count});
    script_event *model = &trace->events[trace->event_count - 1];
    model->thread = 1; /* This gives it the last block to itself. */

    size_t size;
    const char *path = save_script("hollow", trace), *bytes = read_whole_file(path, &size), *name = NULL;
    for (const char *at = bytes; (at = memmem(at, size - (size_t)(at - bytes), "EventBlock", 10)); at++)
        name = at;
    require(name);
    const char *frame = name + sizeof "EventBlock" - FRAME_SIZE;
    uint32_t kept = BLOCK_HEADER_SIZE + RECORD_HEADER_SIZE + (uint32_t)model->payload.size;
    uint32_t block_size = kept + count * record_size,
             payload_size = block_size - BLOCK_HEADER_SIZE - RECORD_HEADER_SIZE;
    uint32_t event_size = block_size - BLOCK_HEADER_SIZE - sizeof event_size;
    char *content = memcpy(test_memory(kept), bytes + (frame - bytes + FRAME_SIZE + 4 + 3) / 4 * 4, kept);
    memcpy(content + BLOCK_HEADER_SIZE, &event_size, 4);
    memcpy(content + BLOCK_HEADER_SIZE + RECORD_HEADER_SIZE - 4, &payload_size, 4);

    require(truncate(path, frame - bytes) == 0);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    off_t at = frame - bytes;
    for (uint32_t index = 1; index <= events; index++) {
        if (ep_bulk_is_indexed(kind))
            memcpy(content + BLOCK_HEADER_SIZE + RECORD_HEADER_SIZE, &index, 4);
        require(ep_pwrite_whole(fd, frame, FRAME_SIZE, at) &&
                ep_pwrite_whole(fd, &block_size, 4, at + FRAME_SIZE));
        at = (at + FRAME_SIZE + 4 + 3) / 4 * 4;
        require(ep_pwrite_whole(fd, content, kept, at) &&
                ep_pwrite_whole(fd, &(char){CLOSING_TAG}, 1, at + block_size));
        at += block_size + 1;
    }
    close(fd);
    return path;
}

TEST(a_trace_with_too_many_objects_roots_or_fields_is_refused_without_reading_them)
{
    check_refused(save_hollow_trace(EP_BULK_NODE, 40, GCD_MAX_OBJECTS / 40, ep_node_record_size(8)),
                  "more objects than the limit of 2000000000");
    check_refused(save_hollow_trace(EP_BULK_ROOT, 4, GCD_MAX_ROOTS / 4 + 1, 21),
                  "more roots than the limit of 100000000");
    check_refused(save_hollow_trace(EP_BULK_FIELD_NAME, 1, GCD_MAX_TYPES + 1, 6),
                  "more fields than the limit of 4000000");
}

TEST(a_gcdump_whose_names_together_pass_the_limit_is_refused)
{
    const uint32_t count = GCD_MAX_TYPE_TEXT / GCD_MAX_NAME_UNITS + 2, units = GCD_MAX_NAME_UNITS;
    const off_t type_size = (off_t)sizeof units + units + 8; /* Then its size and an empty module. */
    const char *path = save_with_count(TYPE_COUNT_AT, count, FIRST_NAME_AT + count * type_size);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    for (uint32_t i = 0; i < count; i++)
        require(ep_pwrite_whole(fd, &units, sizeof units, FIRST_NAME_AT + i * type_size));
    require(
        ep_pwrite_whole(fd, test_memory(4096), 4096, FIRST_NAME_AT + sizeof units)); /* Its old content. */
    close(fd);
    need_memory_cap();
    outcome result = run_shell("ulimit -v 1500000 -t 30; '%s' info '%s'", built("gcdump"), path);
    assert_contains(expect_status(result, 1).err, "types pass the limit of 512 MB");
}

TEST(a_claim_of_billions_of_edges_and_addresses_spread_thin_cost_little)
{
    script *trace = new_script();
    script_begin_dump(trace);
    for (uint64_t i = 1; i <= 100000; i++)
        script_node(trace, i << 32, 1, 24, GCD_MAX_EDGES / 100000);
    script_end_dump(trace);
    assert_contains(expect_success(info_under_caps(save_script("t", trace))).out, "100,000");
}

TEST(a_decompression_bomb_is_refused_early)
{
    tool_path("zstd");
    const char *bomb = "head -c 64M /dev/zero | zstd -q > z && { printf '%s' | zstd -q; for i in {1..1000}; "
                       "do cat z; done; } > bomb";
    expect_success(run_shell("cd '%s' && %s", scratch_folder(), text_of(bomb, "Nettrace")));
    check_refused(scratch("bomb"), "unpacks to more than the limit");
    expect_success(run_shell("cd '%s' && %s", scratch_folder(), text_of(bomb, "Nothing")));
    check_refused(scratch("bomb"), "neither a .gcdump nor");
}

TEST_MAIN(CASE(a_count_that_the_file_cannot_hold_or_that_passes_a_limit_allocates_nothing),
          CASE(nodes_that_share_one_record_cannot_multiply_its_edges),
          CASE(nor_can_nodes_so_far_apart_that_different_threads_decode_them),
          CASE(a_trace_that_claims_more_than_the_limits_is_refused),
          CASE(a_trace_with_too_many_objects_roots_or_fields_is_refused_without_reading_them),
          CASE(a_gcdump_whose_names_together_pass_the_limit_is_refused),
          CASE(a_claim_of_billions_of_edges_and_addresses_spread_thin_cost_little),
          CASE(a_decompression_bomb_is_refused_early))
