/* A series is in the order in which it was taken. */
#include <sys/stat.h>

#include "gcdump/sources/load.h"
#include "tests/analysis/heaps.h"
#include "tests/files/checks.h"

#define MINUTE_MS 60000U

/* Dump `number` of a process whose list gains 5,000 items each time. */
static const char *leaking_dump(const char *name, uint64_t number, uint64_t pid)
{
    sketch *heap = sketch_new();
    sketch_list(heap, sketch_static(heap, "App.Log.Entries"), "App.Entry", 5000 * number);
    heap->facts.verdict.completeness = GCD_COMPLETE;
    heap->facts.process =
        (gcd_process_facts){.pid = pid, .runtime_pid = pid, .time_unix_ms = number * MINUTE_MS};
    require(rename(sketch_file(heap), scratch(name)) == 0);
    return scratch(name);
}

static outcome gate(const char *arguments)
{
    return run_shell("cd '%s' && '%s' leaks --max-growth 100KB %s", scratch_folder(), built("gcdump"),
                     arguments);
}

TEST(the_gate_fails_however_the_dumps_of_one_process_are_given)
{
    require(mkdir(scratch("watched"), 0700) == 0);
    for (uint64_t number = 8; number <= 11; number++)
        leaking_dump(text_of("watched/%d.gcdump", (int)number), number, 7);
    write_whole_file(scratch("watched/notes.txt"), "x", 1);
    expect_success(run_shell("cd '%s' && gzip < watched/11.gcdump > copy.gz", scratch_folder()));
    assert_contains(expect_status(gate("watched/*.gcdump"), 4).err, "in the order in which they were taken");
    expect_status(gate("watched/{11,10,9,8}.gcdump"), 4);
    expect_status(gate("watched/{11,10}.gcdump - < watched/9.gcdump"), 4);
    assert_contains(expect_status(gate("watched/{9,10,11,11}.gcdump copy.gz"), 4).err,
                    "copy.gz is the same dump as");
    assert_int_equal(
        integer_member(parse_json(expect_status(gate("watched/ --format json"), 4).out), "dumps"), 4);
    assert_contains(expect_status(gate("watched/11.gcdump copy.gz"), 2).err, "needs two dumps");
    require(mkdir(scratch("empty"), 0700) == 0);
    assert_contains(expect_status(gate("empty"), 1).err, "holds no .gcdump");
}

TEST(diff_keeps_its_order_and_warns_of_different_processes)
{
    const char *early = leaking_dump("a", 1, 7), *late = leaking_dump("b", 2, 7),
               *other = leaking_dump("c", 1, 8);
    outcome reversed = expect_success(run_gcdump("diff", late, early, "--format", "json"));
    assert_true(integer_member(parse_json(reversed.out), "growth") < 0);
    assert_contains(reversed.err, "was taken earlier");
    assert_contains(expect_success(run_gcdump("diff", late, other)).err,
                    text_of("%s is of process 8", other));
}

static const char *trace_of_one_object(const char *name, bool is_named, uint64_t seconds)
{
    script *trace = new_script();
    script_begin_dump(trace);
    if (is_named)
        script_type(trace, 0x10, "App.Order");
    script_root(trace, 0x1000, EP_ROOT_HANDLE, 0);
    script_node(trace, 0x1000, 0x10, 24 * seconds, 0);
    script_end_dump(trace);
    for (size_t i = 0; i < trace->event_count; i++)
        trace->events[i].timestamp += seconds * 1000000000;
    return save_script(name, trace);
}

TEST(a_dump_without_names_takes_them_from_any_other_of_its_series)
{
    expect_success(run_gcdump("convert", trace_of_one_object("1", false, 1), "-o", scratch("1.gcdump")));
    const char *named = trace_of_one_object("2", true, 2), *last = trace_of_one_object("3", false, 3);
    assert_lacks(expect_success(run_gcdump("leaks", scratch("1.gcdump"), named, last)).err, "no name");
    json_t *types = member(gcdump_json("diff", scratch("1.gcdump"), named), "types");
    assert_int_equal(json_array_size(types), 1);
    assert_int_equal(integer_member(find_row(types, "name", "App.Order"), "bytes_change"), 24);
}

TEST_MAIN(CASE(the_gate_fails_however_the_dumps_of_one_process_are_given),
          CASE(diff_keeps_its_order_and_warns_of_different_processes),
          CASE(a_dump_without_names_takes_them_from_any_other_of_its_series))
