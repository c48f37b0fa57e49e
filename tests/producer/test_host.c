#include "tests/producer/test_host.h"

#include <dirent.h>
#include <signal.h>
#include <unistd.h>

#include "tests/producer/faults.h"

static void stop_runtime(void *unused)
{
    (void)unused;
    faults_clear();
    gcrt_stop();
}

void start_runtime(const gcrt_options *options)
{
    at_test_end(stop_runtime, NULL);
    if (gcrt_start(options) != GCRT_OK)
        test_fail("gcrt_start: %s", gcrt_error_message());
}

void start_walker(gcrt_heap_walker walker)
{
    walker.struct_size = sizeof walker;
    start_runtime(NULL);
    assert_int_equal(gcrt_dumps_enable(&walker), GCRT_OK);
}

static void unset_variable(void *name)
{
    unsetenv(name);
}

void set_variable(const char *name, const char *value)
{
    require(setenv(name, value, 1) == 0);
    at_test_end(unset_variable, (void *)name);
}

static void destroy_heap(void *heap)
{
    gcheap_destroy(heap);
}

gcheap *test_heap(const gcheap_options *options)
{
    gcheap *heap = gcheap_create(options);
    require(heap);
    return at_test_end(destroy_heap, heap);
}

size_t count_entries(const char *folder)
{
    DIR *listing = opendir(folder);
    require(listing);
    size_t count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += entry->d_name[0] != '.';
    closedir(listing);
    return count;
}

/* The heap's walker, with gates and counters around it. Its callbacks take the heap as their context. */

static test_host *current;

static void pass_gate(dump_stage stage)
{
    while (atomic_load(&current->gate) == stage) {
        atomic_store(&current->waiting_at, stage);
        usleep(500);
    }
    atomic_store(&current->waiting_at, NO_STAGE);
}

static void walk_heap(void *heap, gcrt_sink *sink)
{
    current->walks++;
    pass_gate(BEFORE_THE_WALK);
    /* As on a collector's own thread, where this signal would end the process. */
    sigset_t file_size;
    sigemptyset(&file_size);
    sigaddset(&file_size, SIGXFSZ);
    pthread_sigmask(SIG_UNBLOCK, &file_size, NULL);
    size_t before = faults_calls_on_this_thread(FAULT_MEMORY);
    gcheap_walker(heap)->walk_heap(heap, sink);
    current->allocations_in_walks += faults_calls_on_this_thread(FAULT_MEMORY) - before;
}

static void describe_type(void *heap, uintptr_t type, gcrt_type_info *info)
{
    pass_gate(WHILE_NAMING);
    gcheap_walker(heap)->describe_type(heap, type, info);
}

static void dump_done(void *heap)
{
    gcheap_walker(heap)->dump_done(heap);
    current->dumps_done++;
}

void host_await_gate(test_host *host)
{
    await_that(host->waiting_at == host->gate);
}

static void *tick(void *argument)
{
    test_host *host = argument;
    faults_exempt_this_thread(true);
    gcheap_thread *thread = gcheap_attach(host->heap);
    while (thread && !host->finished) {
        host->ticks++;
        gcheap_blocking_begin(thread);
        usleep(500);
        gcheap_blocking_end(thread);
    }
    if (thread)
        gcheap_detach(thread);
    return NULL;
}

static void plant_chain(test_host *host)
{
    gcheap_type_options node = {.struct_size = sizeof node,
                                .name = "Test.Node",
                                .size = sizeof(void *),
                                .fields = &(gcheap_field){"Next", 0},
                                .field_count = 1};
    const gcheap_type *type = gcheap_define_type(host->heap, &node);
    gcheap_thread *thread = gcheap_attach(host->heap);
    require(type && thread);
    void **last = gcheap_define_static(thread, type, "First");
    for (size_t i = 0; i < host->nodes; i++) {
        require(last);
        last = *last = gcheap_new(thread, type);
    }
    gcheap_detach(thread);
}

static void stop_host(void *argument)
{
    test_host *host = argument;
    host->gate = NO_STAGE;
    host->finished = true;
    pthread_join(host->ticker, NULL);
}

/* A session's thread outlives the reply to its stop. */
static bool has_session_threads(void)
{
    DIR *tasks = opendir("/proc/self/task");
    require(tasks);
    bool found = false;
    for (const struct dirent *task; !found && (task = readdir(tasks));) {
        char text[300] = "";
        (void)snprintf(text, sizeof text, "/proc/self/task/%s/comm", task->d_name);
        FILE *name = fopen(text, "re");
        found = name && fgets(text, sizeof text, name) && strcmp(text, "gcdump-session\n") == 0;
        if (name)
            (void)fclose(name);
    }
    closedir(tasks);
    return found;
}

static holdings holdings_now(void)
{
    return (holdings){.descriptors = count_entries("/proc/self/fd"),
                      .threads = count_entries("/proc/self/task"),
                      .blocks = faults_live_blocks()};
}

static bool holds_no_more_than(holdings most)
{
    holdings now = holdings_now();
    return now.descriptors <= most.descriptors && now.threads <= most.threads && now.blocks <= most.blocks;
}

test_host *host_start_with(size_t nodes, const gcheap_options *options)
{
    test_host *host = current = test_memory(sizeof *host);
    host->heap = test_heap(options);
    host->nodes = nodes;
    plant_chain(host);

    gcrt_heap_walker walker = *gcheap_walker(host->heap);
    walker.walk_heap = walk_heap;
    walker.describe_type = describe_type;
    walker.dump_done = dump_done;
    start_runtime(NULL);
    assert_int_equal(gcrt_dumps_enable(&walker), GCRT_OK);
    require(pthread_create(&host->ticker, NULL, tick, host) == 0);
    at_test_end(stop_host, host);

    whole_dump_of(getpid());
    await_that(host->dumps_done == 1 && !has_session_threads());
    host->walks = host->dumps_done = 0;
    host->at_rest = holdings_now();
    return host;
}

test_host *host_start(size_t nodes)
{
    return host_start_with(nodes, NULL);
}

void assert_host_is_well(test_host *host)
{
    host->gate = NO_STAGE;
    size_t ticks = host->ticks;
    await_that(host->ticks > ticks);
    /* Before the next dump as well as after it, so that this dump is not what cleans up. */
    await_that(holds_no_more_than(host->at_rest));
    assert_int_equal(whole_dump_of(getpid())->status.nodes, host->nodes);
    await_that(host->dumps_done == host->walks && holds_no_more_than(host->at_rest));
}
