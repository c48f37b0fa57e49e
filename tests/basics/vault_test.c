/* A vault gives back what it was given, to any number of threads, and its file shows none of it. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "gcdump/base/pipeline.h"
#include "gcdump/base/vault.h"
#include "tests/support/support.h"

#define SIZE (GCD_LEAST_VAULT_CACHE * 3)
#define BLOCK_WORDS (GCD_VAULT_BLOCK / 8)
#define ADDRESS UINT64_C(0x7f00ffc00000) /* The vault crosses a multiple of 4 GB. */
#define SECRET "hunter2!"

static void close_vault(void *vault)
{
    gcd_vault_close(vault);
}

static gcd_vault *open_vault(uint64_t memory_bytes, const char *folder)
{
    ep_error error;
    gcd_vault *vault = gcd_vault_open(memory_bytes, folder, &error);
    require_ok(vault, error);
    return at_test_end(close_vault, vault);
}

typedef struct filling {
    gcd_vault *vault;
    const uint8_t *plain;
} filling;

/* From the last block to the first. */
static bool put_block(void *context, void *scratch, size_t job, ep_error *error)
{
    const filling *fill = context;
    size_t offset = SIZE - (job + 1) * GCD_VAULT_BLOCK;
    memcpy(scratch, fill->plain + offset, GCD_VAULT_BLOCK);
    return gcd_vault_put(fill->vault, offset, ADDRESS + offset, scratch, error);
}

static bool fill(gcd_vault *vault, const void *plain, ep_error *error)
{
    gcd_pipeline writers = {.job_count = SIZE / GCD_VAULT_BLOCK,
                            .threads = 4,
                            .context = &(filling){vault, plain},
                            .scratch_size = GCD_VAULT_BLOCK,
                            .prepare = put_block};
    return gcd_pipeline_run(&writers, error);
}

static uint64_t *make_noise(void)
{
    uint64_t *words = test_memory(SIZE), generator = test_seed(3);
    for (size_t i = 0; i < SIZE / 8; i++)
        words[i] = random_next(&generator);
    return words;
}

/* The path of the unnamed file that is open after the first `skipped`. */
static const char *unnamed_file(int skipped)
{
    struct stat status;
    for (int fd = 3; fd < 256; fd++)
        if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && !status.st_nlink && skipped-- == 0)
            return text_of("/proc/self/fd/%d", fd);
    return NULL;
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

static void check_read_back(uint64_t memory_bytes, uint64_t shrunk_bytes)
{
    gcd_vault *vault = open_vault(memory_bytes, scratch_folder());
    uint64_t *words = make_noise();
    /* Blocks of noise, of zeros, of pointers near and far, and of small numbers. */
    for (size_t i = 0; i < SIZE / 8; i++)
        words[i] = (uint64_t[]){words[i], 0, ADDRESS + words[i] % SIZE, words[i] % 50}[i / BLOCK_WORDS % 4];
    const uint8_t *plain = (uint8_t *)words;
    uint8_t *piece = test_memory(SIZE);
    ep_error error;
    require_ok(fill(vault, plain, &error) && gcd_vault_shrink(vault, shrunk_bytes, &error), error);
    assert_between(gcd_vault_memory(vault), 1, memory_bytes < shrunk_bytes ? memory_bytes : shrunk_bytes);
    twins both = {plain, gcd_vault_view(vault, SIZE, 0, &error)};
    require_ok(both.view, error);
    gcd_pipeline readers = {
        .job_count = 8, .threads = 4, .context = &both, .scratch_size = 1, .prepare = compare_at_random};
    require_ok(gcd_pipeline_run(&readers, &error), error);
    assert_memory_equal(both.view, plain, SIZE);
    require_ok(gcd_vault_check(vault, &error), error);

    size_t page = (size_t)getpagesize(), resident = 0;
    require(mincore((void *)both.view, SIZE, piece) == 0);
    for (size_t i = 0; i < SIZE / page; i++)
        resident += piece[i] & 1;
    assert_between(resident * page, 1, GCD_LEAST_VAULT_CACHE + 2 * GCD_VAULT_BLOCK);
}

TEST(what_was_put_reads_back_from_all_threads_wherever_it_is_kept)
{
    check_read_back(SIZE, SIZE);
    assert_null(unnamed_file(0));
    check_read_back(SIZE / 4, SIZE);
    check_read_back(SIZE, SIZE / 12);
    assert_non_null(unnamed_file(1));
}

TEST(objects_that_point_at_their_neighbours_take_next_to_nothing)
{
    gcd_vault *vault = open_vault(SIZE / 8, NULL);
    uint64_t *words = test_memory(SIZE);
    for (size_t i = 0; i < SIZE / 8; i++)
        words[i] = ADDRESS + i * 8 + i % 5 * 24;
    ep_error error;
    require_ok(fill(vault, words, &error), error);
    assert_false(fill(open_vault(SIZE / 8, NULL), make_noise(), &error));
    assert_contains(error.message, "even packed");
}

/* Noise does not pack, and so would reach the file as it is. */
TEST(the_file_shows_neither_the_text_nor_that_it_repeats)
{
    const char *files[2];
    size_t size;
    uint64_t *words = make_noise();
    for (size_t i = 0; i < SIZE / 8; i++)
        words[i] = words[i % BLOCK_WORDS];
    memcpy(words, SECRET, 8);
    ep_error error;
    for (int i = 0; i < 2; i++) {
        gcd_vault *vault = open_vault(0, scratch_folder());
        require_ok(fill(vault, words, &error) && gcd_vault_shrink(vault, 0, &error), error);
        files[i] = read_whole_file(unnamed_file(i), &size);
        assert_between(size, SIZE, SIZE + SIZE / 8);
        assert_null(memmem(files[i], size, SECRET, 8));
        assert_null(memmem(files[i], size, &words[1], 8));
        assert_null(memmem(files[i] + 9, size - 9, files[i] + 8, 8));
    }
    assert_memory_not_equal(files[0], files[1], 16);
}

TEST(a_file_that_was_cut_is_a_failure_and_no_crash)
{
    gcd_vault *vault = open_vault(0, scratch_folder());
    ep_error error;
    require_ok(fill(vault, make_noise(), &error), error);
    const uint8_t *view = gcd_vault_view(vault, SIZE, 0, &error);
    require(view && truncate(unnamed_file(0), 0) == 0);
    assert_int_equal(view[SIZE / 2], 0);
    assert_false(gcd_vault_check(vault, &error));
    assert_contains(error.message, "cannot read back");
}

TEST(a_fault_elsewhere_still_ends_the_program)
{
    pid_t pid = fork();
    if (pid == 0) {
        alarm(30);
        prctl(PR_SET_DUMPABLE, 0);
        (void)signal(SIGSEGV, SIG_DFL);
        ep_error error;
        require(gcd_vault_view(open_vault(0, NULL), SIZE, 0, &error));
        _exit(*(volatile char *)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    }
    int status;
    waitpid(pid, &status, 0);
    assert_int_equal(WTERMSIG(status), SIGSEGV);
}

TEST_MAIN(CASE(what_was_put_reads_back_from_all_threads_wherever_it_is_kept),
          CASE(objects_that_point_at_their_neighbours_take_next_to_nothing),
          CASE(the_file_shows_neither_the_text_nor_that_it_repeats),
          CASE(a_file_that_was_cut_is_a_failure_and_no_crash), CASE(a_fault_elsewhere_still_ends_the_program))
