/* The program tests/dotnet/Rooted, its cores, and checks on its heap. */
#ifndef TESTS_MEMORY_ROOTED_H
#define TESTS_MEMORY_ROOTED_H

#include "gcdump/heap/heap.h"
#include "tests/collect/runtimes.h"

/* Declares NAME_on_8 to NAME_on_11, which call NAME(version); ON_EACH_RUNTIME lists them for TEST_MAIN. */
#define TEST_ON(name, version) \
    TEST(name##_on_##version)  \
    {                          \
        name(#version);        \
    }
#define TEST_EACH_RUNTIME(name) TEST_ON(name, 8) TEST_ON(name, 9) TEST_ON(name, 10) TEST_ON(name, 11)
#define ON_EACH_RUNTIME(name) CASE(name##_on_8), CASE(name##_on_9), CASE(name##_on_10), CASE(name##_on_11)

#define ROOTED dotnet_program("Rooted")
#define ROOTED_CHAIN 10000
#define EXACT dotnet_program("Exact")

#define OUT scratch("out.gcdump")
#define COLLECT(program, method) \
    built("gcdump"), "collect", "-p", (program)->pid_text, "-o", OUT, "--method", method

/* `kind` is an option of createdump's, such as "--withheap". */
const char *take_core(const child *program, const char *kind);

/* With addresses and fields. It is freed when the test ends. */
gcd_heap *load_heap(const char *path);
/* Collects into OUT by that method, and loads it. */
gcd_heap *collect_heap(const child *program, const char *method);
uint64_t count_nodes_named(const gcd_heap *heap, const char *name);
gcd_node first_of_type(const gcd_heap *heap, const char *name);

/* For each type, by its names and module: its objects, their bytes and their references. For each static:
 * its name. The events' GC finds the scouts of dead dynamic methods awaiting their finalizer, and we do not.
 */
json_t *census_of(const gcd_heap *heap);
/* Prints and counts the rows of one census that the other lacks. */
size_t show_differences(json_t *one, const json_t *other, const char *label);

/* The heap is whole, and has exactly what Rooted plants. A crash adds to the objects on a stack. */
void check_planted(const gcd_heap *heap, uint64_t more_on_stack);
/* The program still runs, and finds its objects as they were. */
void check_unharmed(child *program);

#endif
