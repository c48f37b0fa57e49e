/* Fills glibc's heaps in known ways, prints "ready" with malloc's own totals, and then answers lines of
 * input: "trim" with the bytes of RSS that malloc_trim returned, and "churn" by keeping two threads busy in
 * malloc.
 *
 * It starts at `begin`, without libc's start-up files, which would tie it to one version of glibc. */
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "tests/malloc/planted.h"

#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* 2.31 has no mallinfo2. */

typedef struct link {
    struct link *next;
} link_in_list;

static link_in_list *volatile list;
static char *volatile middle;
static void *volatile latest;
static pthread_barrier_t filled;

static void *filled_block(size_t size)
{
    void *block = latest = memset(malloc(size), 'x', size);
    latest = NULL;
    return block;
}

static void keep(size_t size)
{
    link_in_list *block = filled_block(size);
    block->next = list;
    list = block;
}

/* Small chunks go to the thread's cache and then to a fast bin; large ones leave holes. */
static void free_some(size_t size, size_t count)
{
    link_in_list *doomed = NULL;
    for (size_t i = 0; i < count; i++) {
        link_in_list *block = filled_block(size);
        block->next = doomed;
        doomed = block;
        keep(24);
    }
    for (link_in_list *next; doomed; doomed = next) {
        next = doomed->next;
        free(doomed);
    }
}

/* More than one heap of an arena holds, so that the first ends in a fence. */
static void *fill_arena(void *unused)
{
    for (int i = 0; i < PLANTED_KEPT_COUNT; i++)
        keep(PLANTED_KEPT_SIZE);
    free_some(60000, 200);
    for (int i = 0; i < PLANTED_LOST_COUNT; i++)
        filled_block(PLANTED_LOST_SIZE);
    free_some(500, 5);
    free_some(72, 300);
    pthread_barrier_wait(&filled);
    pause();
    return unused;
}

static void *churn(void *seed)
{
    void *blocks[512] = {0};
    for (unsigned state = (unsigned)(size_t)seed; seed;) {
        void **slot = &blocks[rand_r(&state) % 512];
        free(*slot);
        *slot = malloc(1 + (size_t)rand_r(&state) % (rand_r(&state) % 8 ? 2000 : 100000));
    }
    return NULL;
}

static long anonymous_bytes(void)
{
    char text[4096] = "";
    int fd = open("/proc/self/smaps_rollup", O_RDONLY);
    const char *line = read(fd, text, sizeof text - 1) > 0 ? strstr(text, "Anonymous:") : NULL;
    close(fd);
    return line ? strtol(line + strlen("Anonymous:"), NULL, 10) * 1024 : 0;
}

static void say(const char *word, long first, long second, long third)
{
    char line[128];
    if (write(1, line, (size_t)snprintf(line, sizeof line, "%s %ld %ld %ld\n", word, first, second, third)) <
        0)
        _exit(1);
}

#ifdef __x86_64__
__attribute__((force_align_arg_pointer))
#endif
_Noreturn void
begin(void)
{
    pthread_t thread;
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    pthread_barrier_init(&filled, NULL, 2);
    pthread_create(&thread, NULL, fill_arena, NULL);
    pthread_barrier_wait(&filled);
    keep(PLANTED_MAPPED_SIZE);
    middle = (char *)filled_block(PLANTED_INTERIOR_SIZE) + 1000;
    free_some(60000, 200);
    free_some(40, 300);
    struct mallinfo totals = mallinfo();
    say("ready", totals.uordblks, totals.fordblks, totals.hblkhd);
    for (char order[16]; read(0, order, sizeof order) > 0;) {
        long before = anonymous_bytes();
        if (*order == 't')
            malloc_trim(0);
        for (size_t seed = 1; *order == 'c' && seed <= 2; seed++)
            pthread_create(&thread, NULL, churn, (void *)seed); // NOLINT(performance-no-int-to-ptr)
        say("done", before - anonymous_bytes(), 0, 0);
    }
    _exit(0);
}
