/* What real runtimes say beyond the graph. */
#include "tests/collect/runtimes.h"

static const char *const *dump_three_times(const char *version, const char *work, const char *method)
{
    const char **dumps = test_memory(3 * sizeof *dumps);
    child *target = start_dotnet(version, "DOTNET_gcServer=0", dotnet_program("Facts"), work);
    for (int i = 0; i < 3; i++) {
        dumps[i] = scratch(text_of("%d.gcdump", i));
        expect_success(run_gcdump("collect", "-p", target->pid_text, "--method", method, "-o", dumps[i]));
        child_say(target, "");
        child_await(target, "ready");
    }
    expect_success(child_finish(target));
    return dumps;
}

static const json_t *process_row(const json_t *leaks, const char *name)
{
    const json_t *row = find_row(member(leaks, "process"), "name", name);
    require(row);
    return row;
}

TEST(a_collectible_assemblys_static_is_held_by_what_keeps_the_assembly_loaded)
{
    for (const char *const *version = WORDS("8", "10", "11"); *version; version++) {
        const char *const *dumps = dump_three_times(*version, "extensions", "events");
        const char *paths = expect_success(run_gcdump("paths", dumps[2], "--type", "Extension+Glossary")).out;
        assert_contains(paths, "3 objects");
        assert_contains(paths, "\n  static Facts.Host.Reloading");
        assert_contains(paths, "LoaderAllocator");
        assert_lacks(paths, "\n  static Facts.Extension.Words");
        assert_true(json_is_true(member(
            process_row(gcdump_json("leaks", dumps[0], dumps[1], dumps[2]), "load_contexts"), "growing")));
    }
}

TEST(free_space_in_the_gc_heap_reads_differently_from_native_memory)
{
    for (const char *const *method = WORDS("events", "memory"); *method; method++) {
        const char *const *dumps = dump_three_times("10", "holes", *method);
        const json_t *leaks = gcdump_json("leaks", dumps[0], dumps[1], dumps[2]);
        /* The arrays were never written to, so their holes are not resident. */
        assert_true(json_is_true(member(process_row(leaks, "gc_free"), "growing")));
        assert_true(json_is_null(member(leaks, "cause")));
        assert_contains(text_member(leaks, "unmeasured"), "MB are not resident");
        assert_false(json_is_true(member(process_row(leaks, "outside_gc"), "growing")));
        const json_t *large =
            find_row(member(member(gcdump_json("report", dumps[2]), "gc"), "generations"), "name", "large");
        assert_between(integer_member(large, "live_bytes"), 120UL * 86000, 121UL * 86100);
        assert_true(integer_member(large, "bytes") > 150000000);

        dumps = dump_three_times("10", "native", *method);
        leaks = gcdump_json("leaks", dumps[0], dumps[1], dumps[2]);
        assert_contains("malloc malloc_used native_unreferenced", text_member(leaks, "cause"));
        assert_true(json_is_true(member(process_row(leaks, "rss"), "growing")));
        assert_contains(expect_success(run_gcdump("info", dumps[2])).out, "malloc");
    }
}

TEST_MAIN(CASE(a_collectible_assemblys_static_is_held_by_what_keeps_the_assembly_loaded),
          CASE(free_space_in_the_gc_heap_reads_differently_from_native_memory))
