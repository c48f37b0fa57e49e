/* Stopping a process never leaves it stopped and never costs it a signal, whatever happens to us. */
#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/sources/live/stop.h"
#include "tests/support/support.h"

#define WORKERS 3
#define PATIENCE_NS UINT64_C(30000000000)

/* Shared with the target. Real-time signals queue, so each that is sent must be taken. */
typedef struct counters {
    _Atomic uint64_t sent[WORKERS], taken, threads_made;
    atomic_bool is_quiet;
    pid_t target;
} counters;

static counters *shared;

static void take_signal(int signal)
{
    (void)signal;
    shared->taken++;
}

/* It spends its time taking signals, so that a stop often catches it at one. */
static void *work(void *sent)
{
    for (;; usleep(shared->is_quiet ? 1000 : 20))
        for (int i = 0; i < 20 && !shared->is_quiet; i++)
            *(_Atomic uint64_t *)sent += raise(SIGRTMIN) == 0;
    return NULL;
}

static void *do_nothing(void *argument)
{
    return argument;
}

static _Noreturn void run_target(void)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = take_signal}, NULL);
    pthread_t thread;
    for (int i = 0; i < WORKERS; i++)
        pthread_create(&thread, NULL, work, &shared->sent[i]);
    for (;; usleep(100))
        if (pthread_create(&thread, NULL, do_nothing, NULL) == 0 && pthread_join(thread, NULL) == 0)
            shared->threads_made++;
}

static void end_target(void *unused)
{
    (void)unused;
    kill(shared->target, SIGKILL);
    waitpid(shared->target, NULL, 0);
    munmap(shared, sizeof *shared);
}

static void await_change(const _Atomic uint64_t *counter)
{
    uint64_t before = *counter, start = ep_now_ns();
    while (*counter == before) {
        require(ep_now_ns() - start < PATIENCE_NS);
        usleep(200);
    }
}

static void check_all_threads_run(void)
{
    await_change(&shared->threads_made);
    for (int i = 0; i < WORKERS; i++)
        await_change(&shared->sent[i]);
}

static pid_t start_target(void)
{
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED);
    pid_t target = fork();
    require(target >= 0);
    if (target == 0)
        run_target();
    shared->target = target;
    at_test_end(end_target, NULL);
    check_all_threads_run();
    ep_error error;
    if (!gcd_stop_is_allowed(target, &error))
        skip_because(text_of("%s", error.message));
    return target;
}

static void check_no_signal_is_lost(void)
{
    shared->is_quiet = true;
    for (uint64_t start = ep_now_ns();; usleep(1000)) {
        uint64_t sent = shared->sent[0] + shared->sent[1] + shared->sent[2];
        if (sent == shared->taken)
            return;
        if (ep_now_ns() - start > PATIENCE_NS / 10)
            test_fail("%ju signals were sent, and %ju taken", (uintmax_t)sent, (uintmax_t)shared->taken);
    }
}

TEST(no_thread_runs_during_a_stop_even_while_threads_come_and_go)
{
    pid_t target = start_target();
    for (int round = 0; round < 200; round++) {
        gcd_stop stop;
        ep_error error;
        require_ok(gcd_stop_begin(&stop, target, 0, &error), error);
        uint64_t before = shared->taken + shared->threads_made;
        assert_between(stop.thread_count, WORKERS + 1, WORKERS + 100);
        assert_int_equal(stop.threads[0].thread_id, target);
        assert_true(gcd_stack_pointer(&stop.threads[0]) != 0);
        usleep(500);
        uint64_t after = shared->taken + shared->threads_made;
        if (gcd_stop_end(&stop))
            assert_int_equal(after, before);
    }
    check_all_threads_run();
    check_no_signal_is_lost();
}

TEST(a_stop_lasts_while_it_is_renewed_and_ends_by_itself_otherwise)
{
    gcd_stop stop;
    ep_error error;
    require_ok(gcd_stop_begin(&stop, start_target(), 0, &error), error);
    uint64_t before = shared->taken;
    for (int i = 0; i < GCD_STOP_LEASE_MS * 13 / 100; i++) {
        assert_true(gcd_stop_renew(&stop));
        usleep(10000);
    }
    assert_int_equal(shared->taken, before);
    check_all_threads_run();
    assert_false(gcd_stop_end(&stop));
    check_no_signal_is_lost();
}

TEST(a_stop_ends_at_its_limit_however_it_is_renewed_and_tells_its_pause)
{
    const uint64_t limit = 300000000;
    gcd_stop stop;
    ep_error error;
    pid_t target = start_target();
    if (gcd_stop_begin(&stop, target, limit, &error)) {
        for (uint64_t before = shared->taken, start = ep_now_ns(); shared->taken == before; usleep(10000)) {
            gcd_stop_renew(&stop);
            require(ep_now_ns() - start < PATIENCE_NS);
        }
        assert_false(gcd_stop_end(&stop));
    }
    assert_int_equal(stop.pause_ns, limit);
    check_no_signal_is_lost();
}

static int outlast_test(void *unused)
{
    (void)unused;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    shared->taken++;
    return pause();
}

/* The parent of a vfork sleeps in state D until its child ends. */
TEST(a_thread_that_cannot_be_woken_keeps_nobody_waiting_and_its_stack_is_found)
{
    static char stack[65536];
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    require(shared != MAP_FAILED);
    pid_t target = fork();
    if (target == 0) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        _exit(clone(outlast_test, stack + sizeof stack, CLONE_VFORK | CLONE_VM, NULL));
    }
    shared->target = target;
    at_test_end(end_target, NULL);
    while (!shared->taken || !strstr(read_whole_file(text_of("/proc/%d/stat", target), NULL), ") D "))
        usleep(1000);
    gcd_stop stop;
    ep_error error;
    if (!gcd_stop_is_allowed(target, &error))
        skip_because(text_of("%s", error.message));
    require_ok(gcd_stop_begin(&stop, target, 0, &error), error);
    uintptr_t frame = (uintptr_t)__builtin_frame_address(0);
    assert_between(gcd_stack_pointer(&stop.threads[0]), frame - 65536, frame);
    assert_true(gcd_stop_end(&stop));
    assert_true(gcd_stop_is_allowed(target, &error));
}

/* A process of its own that stops the target again and again. */
static pid_t start_stopper(pid_t target)
{
    pid_t stopper = fork();
    require(stopper >= 0);
    if (stopper > 0)
        return stopper;
    for (gcd_stop stop;;) {
        if (!gcd_stop_begin(&stop, target, 0, NULL))
            continue;
        usleep(200);
        gcd_stop_end(&stop);
    }
}

TEST(killing_the_caller_at_any_moment_lets_go_and_loses_no_signal)
{
    pid_t target = start_target();
    uint64_t generator = test_seed(7);
    for (int round = 0; round < 200; round++) {
        pid_t stopper = start_stopper(target);
        usleep((useconds_t)random_below(&generator, 3000));
        kill(stopper, SIGKILL);
        waitpid(stopper, NULL, 0);
        check_all_threads_run();
    }
    check_no_signal_is_lost();
}

TEST(killing_the_tracer_lets_go_and_loses_no_signal)
{
    pid_t target = start_target();
    for (int round = 0; round < 300; round++) {
        gcd_stop stop;
        ep_error error;
        require_ok(gcd_stop_begin(&stop, target, 0, &error), error);
        kill(stop.tracer, SIGKILL);
        await_change(&shared->taken);
        assert_false(gcd_stop_end(&stop));
    }
    check_all_threads_run();
    check_no_signal_is_lost();
}

TEST(suspending_the_caller_or_the_tracer_lets_go)
{
    pid_t target = start_target();
    gcd_stop stop;
    ep_error error;
    require_ok(gcd_stop_begin(&stop, target, 0, &error), error);
    kill(stop.tracer, SIGSTOP);
    check_all_threads_run();
    assert_false(gcd_stop_end(&stop));

    uint64_t generator = test_seed(11);
    for (int round = 0; round < 4; round++) {
        pid_t stopper = start_stopper(target);
        usleep((useconds_t)random_below(&generator, 5000));
        kill(stopper, SIGSTOP);
        waitpid(stopper, NULL, WUNTRACED);
        check_all_threads_run();
        kill(stopper, SIGKILL);
        waitpid(stopper, NULL, 0);
    }
    check_no_signal_is_lost();
}

TEST(a_process_that_is_traced_or_gone_is_refused_with_the_cause)
{
    gcd_stop stop;
    ep_error error;
    pid_t target = start_target();
    require_ok(gcd_stop_begin(&stop, target, 0, &error), error);
    assert_false(gcd_stop_is_allowed(target, &error));
    assert_contains(error.message, text_of("being traced by process %d", stop.tracer));
    gcd_stop_end(&stop);

    pid_t gone = fork();
    if (gone == 0)
        _exit(0);
    siginfo_t ended;
    waitid(P_PID, (id_t)gone, &ended, WEXITED | WNOWAIT);
    assert_false(gcd_stop_begin(&stop, gone, 0, &error));
    assert_int_equal(error.system_error, ESRCH);
    waitpid(gone, NULL, 0);
}

TEST_MAIN(CASE(no_thread_runs_during_a_stop_even_while_threads_come_and_go),
          CASE(a_stop_lasts_while_it_is_renewed_and_ends_by_itself_otherwise),
          CASE(a_stop_ends_at_its_limit_however_it_is_renewed_and_tells_its_pause),
          CASE(a_thread_that_cannot_be_woken_keeps_nobody_waiting_and_its_stack_is_found),
          CASE(killing_the_caller_at_any_moment_lets_go_and_loses_no_signal),
          CASE(killing_the_tracer_lets_go_and_loses_no_signal),
          CASE(suspending_the_caller_or_the_tracer_lets_go),
          CASE(a_process_that_is_traced_or_gone_is_refused_with_the_cause))
