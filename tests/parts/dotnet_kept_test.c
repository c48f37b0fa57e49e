/* What one dump of .NET says of its garbage, and what a core can and cannot tell. */
#include "tests/collect/runtimes.h"
#include "tests/memory/rooted.h"
#include "tests/parts/checks.h"

#define MB ((uint64_t)1 << 20)

static const char *dump_of(const child *process, const char *method)
{
    const char *path = scratch(text_of("%s.gcdump", method));
    expect_success(run_gcdump("collect", "-p", process->pid_text, "--method", method, "-o", path));
    return path;
}

TEST(dead_objects_are_listed_by_type_and_generation_and_events_give_their_sum)
{
    child *process =
        start_dotnet("8", "DOTNET_GCgen0size=8000000", dotnet_program("Memory"), "young-garbage");
    const char *dump = dump_of(process, "memory");
    json_t *report = gcdump_json("report", dump, "--dead", "--type", "ticket");
    json_t *tickets = find_row(member(report, "types"), "name", "Memory.Ticket");
    assert_int_equal(json_array_size(member(report, "types")), 1);
    assert_between(integer_member(tickets, "count"), 159990,
                   159999); /* One is kept, and a stack may show more. */
    assert_int_equal(integer_member(tickets, "gen0_bytes"), 24 * integer_member(tickets, "count"));
    uint64_t dead = (uint64_t)integer_member(report, "dead_bytes");
    json_t *generations = member(member(gcdump_json("info", dump), "gc"), "generations");
    assert_between(integer_member(find_row(generations, "name", "gen0"), "dead_bytes"), dead - MB, dead);

    dump = dump_of(process, "events");
    json_t *parts = member(gcdump_json("info", dump), "memory");
    check_parts_add_up(parts);
    assert_between(part_bytes(parts, "dead_young"), dead - MB, dead + MB);
    assert_contains(expect_status(run_gcdump("report", dump, "--dead"), 1).err,
                    "does not record dead objects");
}

TEST(sql_has_the_native_bytes_of_each_object)
{
    const char *dump = dump_of(start_dotnet("10", dotnet_program("Memory"), "connections"), "memory");
    json_t *rows = member(
        gcdump_json("query", dump, "SELECT sum(native_bytes) n FROM objects WHERE type = 'Memory.Database'"),
        "rows");
    assert_between(integer_member(json_array_get(rows, 0), "n"), 12000000,
                   14 * MB); /* Their blobs, and SQLite's own. */
}

TEST(a_types_module_has_its_version)
{
    const char *dump = dump_of(start_dotnet("10", dotnet_program("Memory"), "live"), "memory");
    json_t *module = find_row(member(gcdump_json("info", dump), "modules"), "name", "Memory");
    assert_contains(text_member(module, "version"), "1.0.0");
    assert_true(json_is_true(member(module, "own")));
    json_t *type = find_row(member(gcdump_json("report", dump), "types"), "name", "Memory.Ticket");
    assert_string_equal(text_member(type, "module_version"), text_member(module, "version"));
    assert_contains(
        expect_success(
            run_gcdump("query", dump, "SELECT module_version FROM types WHERE name = 'Memory.Ticket'"))
            .out,
        "1.0.0");
}

TEST(a_core_gives_its_size_and_malloc_and_says_what_it_lacks)
{
    child *process = start_dotnet("10", dotnet_program("Memory"), "level-retention");
    const char *core = take_core(process, "--withheap");
    json_t *info = gcdump_json("info", core), *parts = member(info, "memory");
    check_parts_add_up(parts);
    assert_between(part_bytes(parts, "malloc_free"), 95 * MB, 105 * MB);
    assert_null(find_row(parts, "name", "rss"));
    assert_contains(text_member(info, "unmeasured"), "the container; which pages of the core were resident");
}

TEST(the_mappings_alone_place_all_but_a_fiftieth_of_a_service)
{
    child *store = start_dotnet("10", dotnet_program("Store"), "serve");
    json_t *parts = member(gcdump_json("info", dump_of(store, "events")), "memory");
    check_parts_add_up(parts);
    assert_between(part_bytes(parts, "other"), 0, part_bytes(parts, "rss") / 50);
    for (const char *const *name = WORDS("code", "loader_heaps", "stacks", "malloc", "gc_heap", "libraries");
         *name; name++)
        require(part_bytes(parts, *name) > 0);
}

TEST_MAIN(CASE(the_mappings_alone_place_all_but_a_fiftieth_of_a_service),
          CASE(dead_objects_are_listed_by_type_and_generation_and_events_give_their_sum),
          CASE(sql_has_the_native_bytes_of_each_object), CASE(a_types_module_has_its_version),
          CASE(a_core_gives_its_size_and_malloc_and_says_what_it_lacks))
