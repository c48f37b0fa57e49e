#include "gcdump/base/pipeline.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

/* With spare slots a thread goes on to its next job while another's holds up the commits. It commits its
 * own jobs, because passing their memory between cores costs more than the waiting would. */
enum {
    SLOTS = 4
};

typedef struct run {
    const gcd_pipeline *pipeline;
    pthread_mutex_t lock;
    pthread_cond_t turn_passed;
    size_t next_job, turn;
    bool failed;
    ep_error *error;
} run;

typedef struct slot {
    void *scratch;
    size_t job;
    bool ok;
} slot;

typedef struct worker {
    run *run;
    pthread_t thread;
    slot slots[SLOTS]; /* The prepared jobs, oldest first, and then the slot that was freed last. */
    size_t slot_count, prepared;
    ep_error error; /* Of the last job that was prepared. None follows one that failed. */
} worker;

/* These two are called under the lock, and drop it while they work. */
static void prepare_next(worker *self)
{
    const gcd_pipeline *pipeline = self->run->pipeline;
    slot *next = &self->slots[self->prepared++];
    next->job = self->run->next_job++;
    pthread_mutex_unlock(&self->run->lock);
    next->ok = pipeline->prepare(pipeline->context, next->scratch, next->job, &self->error);
    pthread_mutex_lock(&self->run->lock);
}

static void commit_oldest(worker *self)
{
    run *shared = self->run;
    const gcd_pipeline *pipeline = shared->pipeline;
    const slot due = self->slots[0];
    pthread_mutex_unlock(&shared->lock);
    memmove(self->slots, self->slots + 1, --self->prepared * sizeof due);
    self->slots[self->prepared] = due;
    bool ok = due.ok &&
              (!pipeline->commit || pipeline->commit(pipeline->context, due.scratch, due.job, &self->error));
    pthread_mutex_lock(&shared->lock);
    shared->turn++;
    shared->failed = !ok;
    if (!ok && shared->error)
        *shared->error = self->error;
    pthread_cond_broadcast(&shared->turn_passed);
}

static bool can_prepare(const worker *self)
{
    return self->run->next_job < self->run->pipeline->job_count && self->prepared < self->slot_count &&
           (self->prepared == 0 || self->slots[self->prepared - 1].ok);
}

static void *work(void *argument)
{
    worker *self = argument;
    run *shared = self->run;
    pthread_mutex_lock(&shared->lock);
    while (!shared->failed && (self->prepared > 0 || can_prepare(self))) {
        if (self->prepared > 0 && self->slots[0].job == shared->turn)
            commit_oldest(self);
        else if (can_prepare(self))
            prepare_next(self);
        else
            pthread_cond_wait(&shared->turn_passed, &shared->lock);
    }
    pthread_mutex_unlock(&shared->lock);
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

/* False if it got no slot at all. */
static bool open_worker(worker *self, run *shared, size_t slots_wanted)
{
    *self = (worker){.run = shared};
    while (self->slot_count < slots_wanted &&
           (self->slots[self->slot_count].scratch = calloc(1, shared->pipeline->scratch_size)))
        self->slot_count++;
    return self->slot_count > 0;
}

static void close_worker(const worker *self)
{
    for (size_t i = 0; i < self->slot_count; i++) {
        if (self->run->pipeline->release)
            self->run->pipeline->release(self->slots[i].scratch);
        free(self->slots[i].scratch);
    }
}

bool gcd_pipeline_run(const gcd_pipeline *pipeline, ep_error *error)
{
    run shared = {.pipeline = pipeline,
                  .lock = PTHREAD_MUTEX_INITIALIZER,
                  .turn_passed = PTHREAD_COND_INITIALIZER,
                  .error = error};
    worker workers[GCD_MAX_THREADS];
    size_t wanted = thread_count(pipeline), started = 1;
    if (!open_worker(&workers[0], &shared, wanted > 1 ? SLOTS : 1))
        return ep_fail_memory(error, "a working buffer");

    /* A thread that cannot be had is done without. */
    for (; started < wanted; started++) {
        worker *helper = &workers[started];
        if (!open_worker(helper, &shared, SLOTS) ||
            pthread_create(&helper->thread, NULL, work, helper) != 0) {
            close_worker(helper);
            break;
        }
    }
    work(&workers[0]);
    for (size_t i = 0; i < started; i++) {
        if (i > 0)
            pthread_join(workers[i].thread, NULL);
        close_worker(&workers[i]);
    }
    return !shared.failed;
}

static void *run_side_task(void *argument)
{
    const gcd_side_task *task = argument;
    task->run(task->context);
    return NULL;
}

void gcd_side_task_start(gcd_side_task *task, void (*function)(void *context), void *context)
{
    *task = (gcd_side_task){.run = function, .context = context};
    task->is_running = pthread_create(&task->thread, NULL, run_side_task, task) == 0;
    if (!task->is_running)
        function(context);
}

void gcd_side_task_finish(gcd_side_task *task)
{
    if (task->is_running)
        pthread_join(task->thread, NULL);
    task->is_running = false;
}
