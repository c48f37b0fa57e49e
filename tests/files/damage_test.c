/* Damaged files give an error or an honest partial result. */
#include <glob.h>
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

TEST_MAIN(CASE(every_truncation_of_a_trace_gives_an_offset_or_an_incomplete_dump),
          CASE(every_truncation_of_a_gcdump_gives_an_offset_or_no_false_verdict),
          CASE(mutated_traces_are_refused_or_give_a_sound_graph_that_converts),
          CASE(mutated_gcdumps_are_refused_or_give_a_sound_graph_that_can_be_analysed),
          CASE(what_the_fuzzers_found_stays_fixed))
