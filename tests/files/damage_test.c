/* Damaged and hostile files give an error or an honest partial result, and never use much of anything. */
#include <glob.h>
#include <unistd.h>

#include "gcdump/graph/limits.h"
#include "tests/files/checks.h"
#include "tests/files/seeds.h"

typedef const char *exerciser(const void *bytes, size_t size);

static char *read_seed(size_t number, size_t *size)
{
    return read_whole_file(scratch(text_of("seed-%zu", number)), size);
}

/* A cut file either fails with an offset, or claims to be whole only if it gives what the whole gives. */
static void check_cut(const char *bytes, size_t size, const gcd_dump *whole)
{
    int fd = memory_file(bytes, size);
    gcd_dump dump;
    ep_error error;
    bool loaded =
        gcd_dump_load_descriptor(&dump, fd, &(gcd_load_options){.addresses = true, .fields = true}, &error);
    close(fd);
    const char *fault = loaded                            ? graph_fault(&dump.graph)
                        : strstr(error.message, " byte ") ? NULL
                                                          : error.message;
    if (loaded && !fault && dump.facts.verdict.completeness == GCD_COMPLETE)
        fault = dump.facts.from_trace ? "a cut trace is whole" : graph_difference(&dump.graph, &whole->graph);
    gcd_dump_free(&dump);
    if (fault)
        test_fail("cut to %zu bytes: %s", size, fault);
}

static void check_every_cut(size_t seed_count)
{
    require(seed_count > 0);
    for (size_t seed = 0; seed < seed_count; seed++) {
        size_t size;
        const char *bytes = read_seed(seed, &size);
        const gcd_dump *whole = load_checked(scratch(text_of("seed-%zu", seed)));
        while (--size > 0)
            check_cut(bytes, size, whole);
    }
}

TEST(every_truncation_of_a_trace_gives_an_offset_or_an_incomplete_dump)
{
    require(write_trace_seeds(scratch_folder()) > 2);
    check_every_cut(2);
}

TEST(every_truncation_of_a_gcdump_gives_an_offset_or_no_false_verdict)
{
    check_every_cut(write_gcdump_seeds(scratch_folder()));
}

static void check_mutations(size_t seed_count, exerciser *exercise)
{
    static const uint8_t telling[] = {0, 1, 0x7F, 0x80, 0xFF};
    uint64_t random = test_seed(3);
    require(seed_count > 0);
    for (size_t seed = 0; seed < seed_count; seed++) {
        size_t size;
        const char *original = read_seed(seed, &size);
        uint8_t *bytes = test_memory(size);
        for (int round = 0; round < 250; round++) {
            memcpy(bytes, original, size);
            for (uint64_t left = round ? 1 + random_below(&random, 3) : 0; left > 0; left--) {
                uint64_t choice = random_next(&random);
                bytes[random_below(&random, size)] =
                    choice & 256 ? telling[choice % sizeof telling] : (uint8_t)choice;
            }
            const char *fault = exercise(bytes, size);
            if (fault)
                test_fail("seed %zu, round %d: %s", seed, round, fault);
        }
    }
}

TEST(mutated_traces_are_refused_or_give_a_sound_graph_that_converts)
{
    check_mutations(write_trace_seeds(scratch_folder()), exercise_trace);
}

TEST(mutated_gcdumps_are_refused_or_give_a_sound_graph_that_can_be_analysed)
{
    check_mutations(write_gcdump_seeds(scratch_folder()), exercise_gcdump);
}

/* Returns how many there were. */
static size_t replay_finds(const char *pattern, exerciser *exercise)
{
    glob_t finds;
    if (glob(pattern, 0, NULL, &finds) != 0)
        return 0;
    const char *fault = NULL;
    for (size_t i = 0; i < finds.gl_pathc && !fault; i++) {
        size_t size;
        const char *bytes = read_whole_file(finds.gl_pathv[i], &size);
        fault = exercise(bytes, size);
        fault = fault ? text_of("%s: %s", finds.gl_pathv[i], fault) : NULL;
    }
    size_t count = finds.gl_pathc;
    globfree(&finds);
    if (fault)
        test_fail("%s", fault);
    return count;
}

TEST(what_the_fuzzers_found_stays_fixed)
{
    size_t count = replay_finds("tests/fuzz/finds/trace/*", exercise_trace);
    count += replay_finds("tests/fuzz/finds/gcdump/*", exercise_gcdump);
    if (count == 0)
        skip_because("the fuzzers have found nothing to replay");
}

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
    const size_t type_count = 96, first_name = 100, node_count = 210, blob_size = 234;
    check_refused(save_with_count(type_count, INT32_MAX, 0), "bad type count at byte 96");
    check_refused(save_with_count(node_count, INT32_MAX, 0), "bad node count at byte 210");
    check_refused(save_with_count(blob_size, INT32_MAX, 0), "bad size of the node records at byte 234");
    check_refused(save_with_count(type_count, GCD_MAX_TYPES + 1, 1 << 30), "more types than the limit");
    check_refused(save_with_count(first_name, GCD_MAX_NAME_UNITS + 1, 1 << 30),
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

TEST_MAIN(CASE(every_truncation_of_a_trace_gives_an_offset_or_an_incomplete_dump),
          CASE(every_truncation_of_a_gcdump_gives_an_offset_or_no_false_verdict),
          CASE(mutated_traces_are_refused_or_give_a_sound_graph_that_converts),
          CASE(mutated_gcdumps_are_refused_or_give_a_sound_graph_that_can_be_analysed),
          CASE(what_the_fuzzers_found_stays_fixed),
          CASE(a_count_that_the_file_cannot_hold_or_that_passes_a_limit_allocates_nothing),
          CASE(nodes_that_share_one_record_cannot_multiply_its_edges),
          CASE(nor_can_nodes_so_far_apart_that_different_threads_decode_them),
          CASE(a_trace_that_claims_more_than_the_limits_is_refused),
          CASE(a_claim_of_billions_of_edges_and_addresses_spread_thin_cost_little),
          CASE(a_decompression_bomb_is_refused_early))
