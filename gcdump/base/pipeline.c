#include "gcdump/base/pipeline.h"

#include <pthread.h>
#include <sched.h>
#include <stdlib.h>

typedef struct run {
    const gcd_pipeline *pipeline;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    size_t next_job, turn;
    bool failed;
    ep_error *error;
} run;

typedef struct worker {
    run *run;
    void *scratch;
    pthread_t thread;
} worker;

static bool take_job(run *shared, size_t *job)
{
    pthread_mutex_lock(&shared->lock);
    *job = shared->next_job++;
    bool taken = !shared->failed && *job < shared->pipeline->job_count;
    pthread_mutex_unlock(&shared->lock);
    return taken;
}

/* False if an earlier job has failed. */
static bool await_turn(run *shared, size_t job)
{
    pthread_mutex_lock(&shared->lock);
    while (shared->turn != job && !shared->failed)
        pthread_cond_wait(&shared->turn_passed, &shared->lock);
    bool granted = !shared->failed;
    pthread_mutex_unlock(&shared->lock);
    return granted;
}

static void pass_turn(run *shared, bool ok, const ep_error *error)
{
    pthread_mutex_lock(&shared->lock);
    shared->turn++;
    shared->failed = !ok;
    if (!ok && shared->error)
        *shared->error = *error;
    pthread_mutex_unlock(&shared->lock);
    pthread_cond_broadcast(&shared->turn_passed);
}

static void *work(void *argument)
{
    const worker *self = argument;
    const gcd_pipeline *pipeline = self->run->pipeline;
    ep_error error = {0};
    for (size_t job; take_job(self->run, &job);) {
        bool ok = pipeline->prepare(pipeline->context, self->scratch, job, &error);
        if (!await_turn(self->run, job))
            break;
        ok = ok && (!pipeline->commit || pipeline->commit(pipeline->context, self->scratch, job, &error));
        pass_turn(self->run, ok, &error);
    }
    return NULL;
}

static size_t thread_count(const gcd_pipeline *pipeline)
{
    const size_t jobs_worth_a_thread = 4;
    size_t count = pipeline->threads;
    cpu_set_t allowed;
    if (count == 0 && pipeline->job_count >= jobs_worth_a_thread &&
        sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = (size_t)CPU_COUNT(&allowed);
    return count == 0 ? 1 : count < GCD_MAX_THREADS ? count : GCD_MAX_THREADS;
}

bool gcd_pipeline_run(const gcd_pipeline *pipeline, ep_error *error)
{
    run shared = {.pipeline = pipeline,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .turn_passed = PTHREAD_COND_INITIALIZER,
                  .error = error};
    worker workers[GCD_MAX_THREADS] = {{.run = &shared, .scratch = calloc(1, pipeline->scratch_size)}};
    if (!workers[0].scratch)
        return ep_fail_memory(error, "a working buffer");

    /* A thread that cannot be had is done without. */
    size_t started = 1;
    for (size_t wanted = thread_count(pipeline); started < wanted; started++) {
        worker *helper = &workers[started];
        *helper = (worker){.run = &shared, .scratch = calloc(1, pipeline->scratch_size)};
        if (!helper->scratch || pthread_create(&helper->thread, NULL, work, helper) != 0) {
            free(helper->scratch);
            break;
        }
    }
    work(&workers[0]);
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        if (pipeline->release)
            pipeline->release(workers[i].scratch);
        free(workers[i].scratch);
    }
    return !shared.failed;
}
