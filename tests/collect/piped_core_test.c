/* A core that is kept packed gives back what went in. */
#include "gcdump/sources/core/piped_core.h"

#include <elf.h>
#include <sys/param.h>

#include "tests/support/support.h"

#define MB ((size_t)1 << 20)
#define ADDRESS UINT64_C(0x7f0000000000)
#define SECRET "correct horse battery staple"

enum {
    HEAD_SIZE = 4096
};

/* One segment of noise, which holds no word that could be a pointer. */
static uint8_t *make_core(size_t size)
{
    uint8_t *core = test_memory(size);
    const Elf64_Phdr segments[] = {
        {.p_type = PT_NOTE, .p_offset = sizeof(Elf64_Ehdr) + 2 * sizeof(Elf64_Phdr), .p_filesz = 100},
        {.p_type = PT_LOAD, .p_offset = HEAD_SIZE, .p_vaddr = ADDRESS, .p_filesz = size - HEAD_SIZE}};
    memcpy(core, &(Elf64_Ehdr){.e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2}, sizeof(Elf64_Ehdr));
    memcpy(core + sizeof(Elf64_Ehdr), segments, sizeof segments);
    uint64_t generator = test_seed(24);
    for (size_t at = HEAD_SIZE; at + 8 <= size; at += 8)
        memcpy(core + at, &(uint64_t){random_next(&generator) | 1}, 8);
    return core;
}

static void close_core(void *core)
{
    gcd_piped_core_close(core);
}

/* In pieces of odd sizes. NULL if it fails. */
static gcd_piped_core *pipe_in(gcd_piping piping, const uint8_t *bytes, size_t size, ep_error *error)
{
    gcd_piped_core *core = at_test_end(close_core, gcd_piped_core_open(&piping, error));
    for (size_t at = 0, part = 7; at < size; at += part, part = part * 5 % 70001) {
        if (!gcd_piped_core_take(core, bytes + at, MIN(part, size - at), error))
            return NULL;
    }
    return gcd_piped_core_end(core, 0, error) ? core : NULL;
}

TEST(what_passes_the_memory_goes_to_the_disk_enciphered_and_comes_back_whole)
{
    size_t size = 20 * MB + 24;
    uint8_t *bytes = make_core(size);
    memset(bytes + 2 * MB, 0, 3 * MB);
    for (size_t at = 6 * MB; at + sizeof SECRET < size; at += 50000)
        memcpy(bytes + at, SECRET, sizeof SECRET);
    ep_error error;
    gcd_piped_core *core =
        pipe_in((gcd_piping){.memory_bytes = 8 * MB, .folder = scratch_folder()}, bytes, size, &error);
    require_ok(core, error);
    assert_between(gcd_piped_core_memory(core), MB, 8 * MB);
    assert_int_equal(memcmp(gcd_piped_core_bytes(core), bytes, size), 0);
    require_ok(gcd_vault_check(gcd_piped_core_vault(core), &error), error);

    const char *spill = text_of("$(find /proc/$PPID/fd -lname '%s/*')", scratch_folder());
    assert_between(strtoull(run_shell("tr -d '\\0' < %s | wc -c", spill).out, NULL, 10), 10 * MB, 17 * MB);
    assert_string_equal(run_shell("grep -ac '" SECRET "' %s", spill).out, "0\n");

    assert_null(pipe_in((gcd_piping){.memory_bytes = 8 * MB}, bytes, size, &error));
    assert_contains(error.message, "even packed");
}

TEST(only_the_bulk_of_a_large_array_is_dropped_and_no_page_of_it_that_holds_a_pointer)
{
    size_t size = 4 * MB, array = HEAD_SIZE + MB + 32, pointer = array + MB / 2;
    uint8_t *bytes = make_core(size);
    const uint64_t start[] = {ADDRESS, 8, 0, 0, ADDRESS + 64, MB / 8};
    memset(bytes + array - 32, 0, 32);
    memcpy(bytes + array, start, sizeof start);
    /* Native data that looks the same: before any region has begun, and with another type. */
    memcpy(bytes + MB / 4 + 512, start, sizeof start);
    memcpy(bytes + 3 * MB + 512, start, sizeof start);
    memcpy(bytes + 3 * MB + 512, &start[4], 8);
    memcpy(bytes + pointer, start, 8);
    ep_error error;
    gcd_piped_core *core = pipe_in((gcd_piping){.memory_bytes = 8 * MB}, bytes, size, &error);
    require_ok(core, error);
    const uint8_t *kept = gcd_piped_core_bytes(core);
    assert_int_equal(memcmp(kept, bytes, array + 8192), 0);
    assert_int_equal(memcmp(kept + array + MB / 4, test_memory(MB / 8), MB / 8), 0);
    assert_int_equal(memcmp(kept + pointer, bytes + pointer, 4000), 0);
    assert_int_equal(memcmp(kept + array + MB, bytes + array + MB, size - array - MB), 0);

    core = pipe_in((gcd_piping){.memory_bytes = 8 * MB, .whole_arrays = true}, bytes, size, &error);
    require_ok(core, error);
    assert_int_equal(memcmp(gcd_piped_core_bytes(core), bytes, size), 0);
}

TEST(a_stream_that_is_cut_short_runs_on_or_is_no_core_is_an_error)
{
    uint8_t *bytes = test_memory(20 * MB);
    const gcd_piping piping = {.memory_bytes = 8 * MB};
    ep_error error;
    memset(bytes, 0xFF, 20 * MB);
    assert_null(pipe_in(piping, bytes, 20 * MB, &error));
    assert_contains(error.message, "not a core");
    memcpy(bytes, make_core(MB), MB);
    assert_null(pipe_in(piping, bytes, MB - 1, &error));
    assert_contains(error.message, "not all of it");
    assert_null(pipe_in(piping, bytes, 3 * MB, &error));
    assert_contains(error.message, "goes on past");
}

TEST_MAIN(CASE(what_passes_the_memory_goes_to_the_disk_enciphered_and_comes_back_whole),
          CASE(only_the_bulk_of_a_large_array_is_dropped_and_no_page_of_it_that_holds_a_pointer),
          CASE(a_stream_that_is_cut_short_runs_on_or_is_no_core_is_an_error))
