/* Damaged files give an error or an honest partial result. */
#include <unistd.h>

#include "tests/files/checks.h"
#include "tests/files/seeds.h"

typedef const char *exerciser(const void *bytes, size_t size);

static char *read_seed(size_t number, size_t *size)
{
    return read_whole_file(scratch(text_of("seed-%zu", number)), size);
}

/* A cut file either fails with an offset, or claims to be whole only if it gives what the whole gives. */
static void check_cut(const char *bytes, size_t size, const gcd_heap *whole)
{
    int fd = memory_file(bytes, size);
    gcd_heap dump;
    ep_error error;
    bool loaded =
        gcd_heap_load_descriptor(&dump, fd, &(gcd_load_options){.addresses = true, .fields = true}, &error);
    close(fd);
    const char *fault = loaded                            ? graph_fault(&dump.graph)
                        : strstr(error.message, " byte ") ? NULL
                                                          : error.message;
    if (loaded && !fault && dump.facts.verdict.completeness == GCD_COMPLETE)
        fault = dump.facts.from_trace ? "a cut trace is whole" : graph_difference(&dump.graph, &whole->graph);
    gcd_heap_free(&dump);
    if (fault)
        test_fail("cut to %zu bytes: %s", size, fault);
}

static void check_every_cut(size_t seed_count)
{
    require(seed_count > 0);
    for (size_t seed = 0; seed < seed_count; seed++) {
        size_t size;
        const char *bytes = read_seed(seed, &size);
        const gcd_heap *whole = load_checked(scratch(text_of("seed-%zu", seed)));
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

TEST(a_dump_with_any_block_zeroed_never_passes_as_whole)
{
    const size_t block = 4096;
    expect_success(run_program(built("bench/make-trace"), "shop", "20000", scratch("t.nettrace")));
    expect_success(run_gcdump("convert", scratch("t.nettrace")));
    size_t size, by_checksum = 0;
    const char *whole = read_whole_file(scratch("t.gcdump"), &size);
    char *torn = test_memory(size);
    for (size_t start = 0; start < size; start += block) {
        memcpy(torn, whole, size);
        memset(torn + start, 0, size - start < block ? size - start : block);
        int fd = memory_file(torn, size);
        gcd_heap dump;
        gcd_heap_load_descriptor(&dump, fd, NULL, NULL);
        close(fd);
        gcd_verdict verdict = dump.facts.verdict;
        gcd_heap_free(&dump);
        if (verdict.completeness == GCD_COMPLETE && memcmp(torn, whole, size) != 0)
            test_fail("the block at %zu went unnoticed", start);
        by_checksum += strstr(verdict.reason, "checksum") != NULL;
    }
    assert_true(by_checksum > size / block / 4);
}

TEST(a_dump_that_went_through_a_terminal_is_named_as_such)
{
    static const char *const cases[][2] = {
        {"sed -z 's/\\n/\\r\\n/g' $f", "CRLF"},
        {"gzip -c $f | sed -z 's/\\n/\\r\\n/g'", "CRLF"},
        {"echo 'Defaulted container \"app\" out of: app, proxy'; cat $f", "text in front"},
        {"printf 'Unable to use a TTY\\r\\n'; sed -z 's/\\n/\\r\\n/g' $f", "text in front"},
        {"iconv -f latin1 -t utf-16 $f", "UTF-16"},
    };
    expect_success(run_program(built("bench/make-trace"), "shop", "20000", scratch("t.nettrace")));
    expect_success(run_gcdump("convert", scratch("t.nettrace")));
    for (const char *const *name = WORDS("t.nettrace", "t.gcdump"); *name; name++) {
        for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
            expect_success(
                run_shell("f='%s'; { %s; } > '%s'", scratch(*name), cases[i][0], scratch("mangled")));
            const char *message = expect_status(run_gcdump("info", scratch("mangled")), 1).err;
            assert_contains(message, cases[i][1]);
            assert_contains(message, "copy it again as binary");
        }
    }
}

TEST(a_log_of_monos_own_profiler_is_named_as_such)
{
    write_whole_file(scratch("output.mlpd"), "\x01\x5A\x50\x4D\x03\x00\x11\x08", 8);
    assert_contains(expect_status(run_gcdump("report", scratch("output.mlpd")), 1).err, "--profile=gcdump");
}

TEST_MAIN(CASE(every_truncation_of_a_trace_gives_an_offset_or_an_incomplete_dump),
          CASE(every_truncation_of_a_gcdump_gives_an_offset_or_no_false_verdict),
          CASE(mutated_traces_are_refused_or_give_a_sound_graph_that_converts),
          CASE(mutated_gcdumps_are_refused_or_give_a_sound_graph_that_can_be_analysed),
          CASE(a_dump_with_any_block_zeroed_never_passes_as_whole),
          CASE(a_dump_that_went_through_a_terminal_is_named_as_such),
          CASE(a_log_of_monos_own_profiler_is_named_as_such))
