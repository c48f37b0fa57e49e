/* Running out of memory or of disk gives a message, and leaves what was there. */
#include "gcdump/analysis/fleet/fleet.h"
#include "tests/files/checks.h"
#include "tests/producer/faults.h"

typedef bool attempt(const char *path, const char *earlier, ep_error *error);

static bool try_loading(const char *path, const char *earlier, ep_error *error)
{
    gcd_heap dump;
    gcd_load_options options = {.addresses = true, .fields = true, .names_from = earlier};
    bool ok = gcd_heap_load(&dump, path, &options, error);
    bool is_right = dump.facts.totals.objects == 8 && dump.facts.verdict.completeness == GCD_COMPLETE &&
                    dump.graph.edge_fields;
    gcd_heap_free(&dump);
    return ok && (is_right || ep_fail(error, EP_E_MALFORMED, "a wrong dump"));
}

static char output[4096];

static bool try_converting(const char *path, const char *earlier, ep_error *error)
{
    gcd_conversion result;
    return gcd_convert(path, output, &(gcd_convert_options){.names_from = earlier}, &result, error);
}

/* A failure may be overcome, as when a shrinking reallocation fails, but the result must then be right. */
static void fail_each_call(fault_kind kind, attempt *work, const char *path, const char *earlier)
{
    (void)snprintf(output, sizeof output, "%s", scratch("out.gcdump"));
    size_t size, expected_size, failures = 0;
    const char *expected = read_whole_file(scratch("d.gcdump"), &expected_size);
    for (size_t nth = 1, struck = true; struck; nth++) {
        write_whole_file(output, "old", 3);
        ep_error error = {0};
        faults_fail_nth(kind, nth);
        faults_exempt_this_thread(false);
        bool ok = work(path, earlier, &error);
        faults_exempt_this_thread(true);
        struck = faults_clear();
        assert_int_equal(faults_live_blocks(), 0);
        if (!ok)
            assert_contains(error.message, kind == FAULT_MEMORY ? "memory" : "Input/output error");
        failures += !ok;
        const char *written = read_whole_file(output, &size);
        bool is_new = ok && work == try_converting;
        assert_int_equal(size, is_new ? expected_size : 3);
        assert_memory_equal(written, is_new ? expected : "old", size);
    }
    assert_true(failures > 3);
}

TEST(each_allocation_and_each_read_can_fail_without_a_leak_or_a_wrong_result)
{
    const char *trace = save_sample("d.nettrace"), *dump = scratch("d.gcdump");
    expect_success(run_gcdump("convert", trace));
    static const fault_kind kinds[] = {FAULT_MEMORY, FAULT_SPOOL_READ};
    for (size_t i = 0; i < EP_COUNT_OF(kinds); i++) {
        fail_each_call(kinds[i], try_loading, trace, NULL);
        fail_each_call(kinds[i], try_loading, dump, trace);
        fail_each_call(kinds[i], try_converting, trace, dump);
    }
}

static bool try_analysing(const char *path, const char *other, ep_error *error)
{
    const gcd_series_options how = {0};
    gcd_dump_files files;
    gcd_fleet fleet = {0};
    bool ok = gcd_dump_files_list(&files, WORDS(path, other, path), 3, &how, error) &&
              gcd_fleet_study(&fleet, &files, &how, &(gcd_leaks_options){0}, NULL, error);
    gcd_fleet_free(&fleet);
    gcd_dump_files_free(&files);
    return ok;
}

TEST(so_can_those_for_the_facts_and_the_columns_and_a_series)
{
    void (*const makers[])(script *) = {script_coreclr_dump, script_host_dump};
    const char *dump = scratch("d.gcdump"), *other = save_sample("other");
    for (size_t i = 0; i < EP_COUNT_OF(makers); i++) {
        script *trace = new_script();
        makers[i](trace);
        for (size_t k = 0; k < trace->event_count; k++)
            trace->events[k].timestamp += 1000000000;
        const char *path = save_script("d.nettrace", trace);
        expect_success(run_gcdump("convert", path));
        fail_each_call(FAULT_MEMORY, try_converting, path, NULL);
        fail_each_call(FAULT_MEMORY, try_analysing, dump, other);
    }
}

static outcome run_limited(const char *limits, const char *arguments)
{
    return run_shell("cd '%s' && ulimit %s && '%s' %s", scratch_folder(), limits, built("gcdump"), arguments);
}

TEST(a_full_disk_gives_a_message_and_the_old_file_survives)
{
    expect_success(run_program(built("bench/make-trace"), "shop", "100000", scratch("t.nettrace")));
    write_whole_file(scratch("t.gcdump"), "old", 3);
    for (const char *const *limit = WORDS("-f 1", "-f 500", "-f 1400"); *limit; limit++)
        assert_contains(expect_status(run_limited(*limit, "convert t.nettrace"), 1).err, "free some space");
    assert_contains(expect_status(run_limited("-c 0", "convert t.nettrace -o - > /dev/full"), 1).err,
                    "No space left");
    assert_contains(expect_status(run_limited("-f 100", "info - < <(cat t.nettrace)"), 1).err, "TMPDIR");
    assert_string_equal(read_whole_file(scratch("t.gcdump"), NULL), "old");
    assert_string_equal(expect_success(run_program("ls", "-A", scratch_folder())).out,
                        "t.gcdump\nt.nettrace\n");
}

TEST(a_graph_that_does_not_fit_in_memory_gives_a_message)
{
    need_memory_cap();
    save_bytes("big.gcdump", foreign_dump_bytes(&(foreign_dump){.version = 10, .extra_nodes = 8000000}));
    assert_contains(expect_status(run_limited("-v 100000", "info big.gcdump"), 1).err, "out of memory");
}

TEST_MAIN(CASE(each_allocation_and_each_read_can_fail_without_a_leak_or_a_wrong_result),
          CASE(so_can_those_for_the_facts_and_the_columns_and_a_series),
          CASE(a_full_disk_gives_a_message_and_the_old_file_survives),
          CASE(a_graph_that_does_not_fit_in_memory_gives_a_message))
