/* A host that forks, execs and exits when a line of input says so, and never calls gcrt_stop.
 * Its heap is a chain of argv[1] made-up objects. With "hold" as argv[2], each walk prints "walking" halfway
 * and waits there for the line "release". On SIGUSR1 it dumps itself to $TMPDIR/inside.nettrace. */
#include <gcdump/host.h>

#include <limits.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static uintptr_t object_count;
static bool holds;
static sem_t released;

static char dump_path[PATH_MAX];

static void report_heap(void *context, gcrt_sink *sink)
{
    (void)context;
    gcrt_sink_root(sink, (void *)16, GCRT_ROOT_STACK, 0, 0);
    for (uintptr_t i = 1; i <= object_count; i++) {
        gcrt_sink_object(sink, (void *)(16 * i), 8, 16);
        gcrt_sink_edge(sink, i < object_count ? (void *)(16 * (i + 1)) : NULL, 0);
        if (holds && i == object_count / 2) {
            (void)!write(STDOUT_FILENO, "walking\n", 8);
            sem_wait(&released);
        }
    }
}

static void walk_heap(void *context, gcrt_sink *sink)
{
    if (!gcrt_sink_fork(sink, report_heap, context))
        report_heap(context, sink);
}

static void dump_on_signal(int number)
{
    (void)number;
    gcrt_dump_to_file(dump_path, GCRT_DUMP_NO_WAIT);
}

static void file_done(void *context, const char *path, const char *failure)
{
    (void)context, (void)path;
    printf("file %s\n", failure ? failure : "written");
}

/* As a signal handler or a fatal error would, in the middle of a report. */
static size_t exit_in_walk_stack(void *context, uint64_t *frames, size_t capacity)
{
    (void)context, (void)frames, (void)capacity;
    exit(8);
}

static void start(void)
{
    gcrt_profiling_hooks hooks = {.struct_size = sizeof hooks, .walk_stack = exit_in_walk_stack};
    gcrt_options options = {.struct_size = sizeof options, .profiling = &hooks};
    gcrt_heap_walker walker = {.struct_size = sizeof walker, .walk_heap = walk_heap, .file_done = file_done};
    if (gcrt_start(&options) != GCRT_OK || gcrt_dumps_enable(&walker) != GCRT_OK) {
        puts(gcrt_error_message());
        exit(1);
    }
}

static void fork_lingering_child(bool serving)
{
    if (fork() != 0)
        return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    holds = false;
    if (serving)
        start();
    printf("child %d\n", getpid());
    for (;;)
        pause();
}

/* The bare system call, which crash handlers use, runs no fork handlers. */
static void fork_exiting_child(bool bare)
{
    pid_t child = bare ? (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0) : fork();
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        exit(0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    printf("reaped %d\n", status);
}

/* posix_spawn runs no fork handlers, so only close-on-exec keeps our descriptors out of this child. */
static void list_descriptors_of_spawned_child(void)
{
    pid_t child;
    char *const words[] = {"sh", "-c", "echo spawned $(ls -l /proc/$$/fd)", NULL};
    if (posix_spawnp(&child, words[0], NULL, NULL, words, environ) == 0)
        waitpid(child, NULL, 0);
}

int main(int argc, char **argv)
{
    object_count = argc > 1 ? strtoul(argv[1], NULL, 10) : 0;
    holds = argc > 2;
    sem_init(&released, 0, 0);
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    (void)snprintf(dump_path, sizeof dump_path, "%s/inside.nettrace",
                   getenv("TMPDIR") ? getenv("TMPDIR") : ".");
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = dump_on_signal}, NULL);
    start();
    puts("ready");
    for (char line[32]; scanf("%31s", line) == 1 && strcmp(line, "exit") != 0;) {
        if (strcmp(line, "release") == 0)
            sem_post(&released);
        else if (strcmp(line, "fork") == 0 || strcmp(line, "fork-and-serve") == 0)
            fork_lingering_child(strcmp(line, "fork") != 0);
        else if (strcmp(line, "fork-and-exit") == 0 || strcmp(line, "clone-and-exit") == 0)
            fork_exiting_child(strcmp(line, "clone-and-exit") == 0);
        else if (strcmp(line, "load-module") == 0)
            gcrt_module_loaded(&(gcrt_module){.struct_size = sizeof(gcrt_module), .id = 1});
        else if (strcmp(line, "dump-on-signal") == 0)
            (void)raise(SIGUSR1);
        else if (strcmp(line, "spawn") == 0)
            list_descriptors_of_spawned_child();
        else if (strcmp(line, "exec") == 0)
            execv(argv[0], argv);
    }
    return 7;
}
