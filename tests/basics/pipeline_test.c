#include <stdatomic.h>
#include <unistd.h>

#include "gcdump/base/pipeline.h"
#include "tests/support/support.h"

#define JOBS 300U
#define NONE SIZE_MAX

typedef struct trial {
    size_t first_bad_prepare, bad_commit; /* Every later preparation fails too. */
    size_t committed, out_of_order;
    atomic_size_t prepared;
} trial;

/* The naps only vary which thread is ahead. */
static bool prepare(void *context, void *scratch, size_t job, ep_error *error)
{
    trial *run = context;
    if (job % 37 == 0)
        usleep(500);
    *(size_t *)scratch = job;
    run->prepared++;
    return job < run->first_bad_prepare || ep_fail(error, EP_E_MALFORMED, "prepare %zu", job);
}

static bool commit(void *context, void *scratch, size_t job, ep_error *error)
{
    trial *run = context;
    run->out_of_order += job != run->committed || *(size_t *)scratch != job;
    run->committed += job != run->bad_commit;
    return job != run->bad_commit || ep_fail(error, EP_E_SYSTEM, "commit %zu", job);
}

static void check(size_t first_bad_prepare, size_t bad_commit, size_t committed, const char *message)
{
    for (unsigned threads = 1; threads <= GCD_MAX_THREADS; threads++) {
        trial run = {.first_bad_prepare = first_bad_prepare, .bad_commit = bad_commit};
        gcd_pipeline pipeline = {.job_count = JOBS,
                                 .threads = threads,
                                 .context = &run,
                                 .scratch_size = sizeof(size_t),
                                 .prepare = prepare,
                                 .commit = commit};
        ep_error error = {0};
        assert_int_equal(gcd_pipeline_run(&pipeline, &error), committed == JOBS);
        assert_string_equal(error.message, message);
        assert_int_equal(run.committed, committed);
        assert_int_equal(run.out_of_order, 0);
        assert_int_equal(run.prepared == JOBS, committed == JOBS);
    }
}

TEST(jobs_are_committed_in_order_with_their_own_scratch_on_any_number_of_threads)
{
    check(NONE, NONE, JOBS, "");
}

TEST(the_first_failure_by_number_ends_the_run_and_is_the_one_reported)
{
    for (size_t job = 35; job < 42; job++) {
        check(job, NONE, job, text_of("prepare %zu", job));
        check(job + 1, job, job, text_of("commit %zu", job));
    }
}

TEST_MAIN(CASE(jobs_are_committed_in_order_with_their_own_scratch_on_any_number_of_threads),
          CASE(the_first_failure_by_number_ends_the_run_and_is_the_one_reported))
