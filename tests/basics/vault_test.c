/* A vault gives back what it was given, to any number of threads, and its file shows none of it. */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/base/vault.h"
#include "tests/support/support.h"

#define SIZE (GCD_LEAST_VAULT_CACHE * 3)
#define SECRET "hunter2!"

static void close_vault(void *vault)
{
    gcd_vault_close(vault);
}

static gcd_vault *open_vault(const char *name)
{
    gcd_vault *vault = gcd_vault_open(open(scratch(name), O_RDWR | O_CREAT, 0600), SIZE, 0);
    require(vault);
    return at_test_end(close_vault, vault);
}

typedef struct twins {
    const uint8_t *plain, *view;
} twins;

static bool compare_at_random(void *context, void *scratch, size_t job, ep_error *error)
{
    (void)scratch;
    const twins *both = context;
    uint64_t generator = job + 1;
    for (int i = 0; i < 500; i++) {
        size_t at = random_below(&generator, SIZE - 100);
        if (memcmp(both->plain + at, both->view + at, 100) != 0)
            return ep_fail(error, EP_E_MALFORMED, "they differ near %zu", at);
    }
    return true;
}

TEST(what_was_written_in_any_pieces_reads_back_from_all_threads_with_zeros_between)
{
    gcd_vault *vault = open_vault("vault");
    uint8_t *plain = test_memory(SIZE), *piece = test_memory(SIZE);
    uint64_t generator = test_seed(3);
    for (size_t at = 0, size; (size = 8 * (1 + random_below(&generator, 9000))) < SIZE - at; at += size) {
        if (random_below(&generator, 4) == 0)
            continue;
        for (size_t i = 0; i < size; i++)
            plain[at + i] = piece[i] = at % 3 ? (uint8_t)random_next(&generator) : 0;
        assert_true(gcd_vault_write(vault, at, piece, size));
    }
    twins both = {plain, gcd_vault_bytes(vault)};
    gcd_pipeline readers = {
        .job_count = 8, .threads = 4, .context = &both, .scratch_size = 1, .prepare = compare_at_random};
    ep_error error;
    require_ok(gcd_pipeline_run(&readers, &error), error);
    assert_memory_equal(both.view, plain, SIZE);
    assert_int_equal(gcd_vault_failure(vault), 0);

    size_t page = (size_t)getpagesize(), resident = 0;
    require(mincore((void *)both.view, SIZE, piece) == 0);
    for (size_t i = 0; i < SIZE / page; i++)
        resident += piece[i] & 1;
    assert_between(resident * page, 1, GCD_LEAST_VAULT_CACHE);
}

TEST(the_file_shows_neither_the_text_nor_that_it_repeats)
{
    const char *files[2];
    size_t size = 65536, file_size;
    for (int i = 0; i < 2; i++) {
        uint8_t *bytes = test_memory(size);
        for (size_t at = 0; at < size; at++)
            bytes[at] = (uint8_t)SECRET[at % 8];
        assert_true(gcd_vault_write(open_vault(i ? "second" : "first"), 0, bytes, size));
        files[i] = read_whole_file(scratch(i ? "second" : "first"), &file_size);
        assert_null(memmem(files[i], file_size, SECRET, 8));
        assert_null(memmem(files[i] + 1, size - 1, files[i], 8));
    }
    assert_memory_not_equal(files[0], files[1], 16);
}

TEST(a_file_that_was_cut_is_a_failure_and_no_crash)
{
    gcd_vault *vault = open_vault("vault");
    require(truncate(scratch("vault"), 0) == 0);
    assert_int_equal(gcd_vault_bytes(vault)[SIZE / 2], 0);
    assert_int_not_equal(gcd_vault_failure(vault), 0);
}

TEST(a_fault_elsewhere_still_ends_the_program)
{
    pid_t pid = fork();
    if (pid == 0) {
        alarm(30);
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(SIGSEGV, SIG_DFL);
        open_vault("vault");
        _exit(*(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    }
    int status;
    waitpid(pid, &status, 0);
    assert_int_equal(WTERMSIG(status), SIGSEGV);
}

TEST_MAIN(CASE(what_was_written_in_any_pieces_reads_back_from_all_threads_with_zeros_between),
          CASE(the_file_shows_neither_the_text_nor_that_it_repeats),
          CASE(a_file_that_was_cut_is_a_failure_and_no_crash), CASE(a_fault_elsewhere_still_ends_the_program))
