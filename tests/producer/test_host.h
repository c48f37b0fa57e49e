/* The test's own process as a host: the built-in heap with a chain of nodes, and a thread that runs
 * whenever the world does. */
#ifndef TESTS_PRODUCER_TEST_HOST_H
#define TESTS_PRODUCER_TEST_HOST_H

#include <gcdump/heap.h>

#include <pthread.h>
#include <stdatomic.h>

#include "tests/producer/client.h"

/* Enough nodes for a dump that no socket buffer holds, and that takes several writes to spool. */
#define MANY_NODES 60000

/* A made-up object. */
#define AT(address) ((const void *)(uintptr_t)(address))

typedef enum dump_stage {
    NO_STAGE,
    BEFORE_THE_WALK,
    WHILE_NAMING,
} dump_stage;

typedef struct holdings {
    size_t descriptors, threads, blocks;
} holdings;

typedef struct test_host {
    gcheap *heap;
    size_t nodes;
    atomic_size_t walks, dumps_done;
    atomic_size_t allocations_in_walks;
    /* The dump's thread waits at `gate` for as long as that is set, and says so in `waiting_at`. */
    _Atomic dump_stage gate, waiting_at;

    atomic_size_t ticks;
    atomic_bool finished;
    pthread_t ticker;
    holdings at_rest;
} test_host;

/* Calls gcrt_start, and gcrt_stop when the test ends. */
void start_runtime(const gcrt_options *options);
/* The same, and enables dumps. The walker's struct_size is filled in. */
void start_walker(gcrt_heap_walker walker);
/* Sets an environment variable until the test ends. */
void set_variable(const char *name, const char *value);
/* A heap that is destroyed when the test ends. */
gcheap *test_heap(const gcheap_options *options);

/* Starts the runtime too. It has been dumped once, so that whatever is made on first use exists; the counts
 * of walks start after that. */
test_host *host_start(size_t nodes);
test_host *host_start_with(size_t nodes, const gcheap_options *options);
void host_await_gate(test_host *host);

/* The test has closed all its connections. Checks that the world runs, that the next dump is whole, and that
 * no descriptor, thread or block of memory is left over. */
void assert_host_is_well(test_host *host);

size_t count_entries(const char *folder);

#endif
