/* The .gcdump format: its primitives, other writers' files, and our extension. */
#include <sys/stat.h>

#include "gcdump/base/packer.h"
#include "gcdump/sources/gcdump_file/primitives.h"
#include "tests/files/builder.h"
#include "tests/files/checks.h"

static void check_cint(int32_t value, const char *expected, size_t size)
{
    uint8_t bytes[GCD_CINT_MAX_SIZE + GCD_CINT_SLACK] = {0};
    int32_t read;
    assert_int_equal(gcd_put_cint(bytes, value) - bytes, size);
    if (expected)
        assert_memory_equal(bytes, expected, size);
    memset(bytes + size, 0xFF, sizeof bytes - size);
    assert_int_equal(gcd_get_cint(bytes, &read) - bytes, size);
    assert_int_equal(read, value);
}

TEST(compressed_integers_are_big_endian_signed_and_as_short_as_can_be)
{
    check_cint(-1, "\x7F", 1);
    check_cint(64, "\x80\x40", 2);
    check_cint(-65, "\xFF\x3F", 2);
    check_cint(8192, "\x80\xC0\x00", 3);
    check_cint(INT32_MAX, "\x87\xFF\xFF\xFF\x7F", 5);
    check_cint(INT32_MIN, "\xF8\x80\x80\x80\x00", 5);
    for (size_t size = 1; size < GCD_CINT_MAX_SIZE; size++) {
        int32_t bound = 1 << (7 * size - 1);
        check_cint(bound - 1, NULL, size);
        check_cint(-bound, NULL, size);
        check_cint(bound, NULL, size + 1);
        check_cint(-bound - 1, NULL, size + 1);
    }
}

TEST(both_readers_of_compressed_integers_agree_on_every_first_two_bytes)
{
    for (uint32_t pair = 0; pair <= UINT16_MAX; pair++) {
        const uint8_t bytes[GCD_CINT_SLACK] = {(uint8_t)(pair >> 8), (uint8_t)pair, 0x55};
        int32_t general, small;
        require(gcd_get_cint(bytes, &general) == gcd_get_small_cint(bytes, &small));
        require(general == small);
    }
}

TEST(a_string_counts_utf16_units_and_encodes_each_on_its_own)
{
    static const char expected[] = "\4\0\0\0a\xC3\xA9\xED\xA0\xBD\xED\xB8\x80";
    ep_buffer bytes = ep_buffer_over(test_memory(64), 64), text = ep_buffer_over(test_memory(64), 64);
    gcd_put_string(&bytes, "aé😀");
    assert_int_equal(bytes.size, sizeof expected - 1);
    assert_memory_equal(bytes.bytes, expected, bytes.size);
    ep_cursor units = ep_cursor_over(bytes.bytes + 4, bytes.size - 4, 0);
    gcd_get_string_units(&units, 4, &text);
    assert_string_equal((const char *)text.bytes, "aé😀");
}

static const char *save_foreign(foreign_dump dump)
{
    return save_bytes("foreign.gcdump", foreign_dump_bytes(&dump));
}

TEST(versions_9_and_10_and_a_later_compatible_one_are_read_with_their_bands_merged)
{
    for (uint32_t version = 9; version <= 11; version++) {
        bool is_old = version == 9;
        gcd_heap *dump = load_checked(save_foreign((foreign_dump){.version = version,
                                                                  .least_reader = 8,
                                                                  .is_32_bit = is_old,
                                                                  .has_segments = !is_old,
                                                                  .has_unknown_fields = version == 11,
                                                                  .writer = is_old ? NULL : "PerfView"}));
        const gcd_graph *graph = &dump->graph;
        assert_int_equal(graph->is_64_bit, !is_old);
        assert_string_equal(edges_of(graph, graph->root), "0x1000 0x9000");
        assert_string_equal(edges_of(graph, 1), "0x1020 UNDEFINED");
        assert_int_equal(graph->node_types[3], graph->node_types[1]);
        assert_memory_equal(&dump->facts.totals, (&(gcd_totals){3, 5056, 2}), sizeof(gcd_totals));
        assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETENESS_UNKNOWN);
        assert_int_equal(dump->facts.verdict.dangling_references, 1);
        assert_int_equal(dump->facts.process.time_unix_ms, 1577836800000);
        assert_int_equal(dump->facts.process.pid, 77);
        assert_string_equal(dump->facts.process.name, "app");
    }
}

TEST(a_sampled_dump_is_scaled_by_each_bands_own_multiplier_and_says_so)
{
    const char *path = save_foreign((foreign_dump){.version = 10, .is_sampled = true});
    json_t *report = gcdump_json("report", path);
    assert_true(json_is_true(member(report, "sampled")));
    assert_int_equal(integer_member(report, "objects"), 21);
    assert_int_equal(integer_member(report, "bytes"), 5560);
    json_t *items = find_row(member(report, "types"), "name", "App.Item");
    assert_int_equal(integer_member(items, "count"), 21);
    assert_int_equal(integer_member(items, "bytes"), 5560);
    assert_contains(expect_success(run_gcdump("info", path)).out, "sampled");
}

TEST(nativeaot_types_are_known_by_their_ids_with_either_width_of_module_size)
{
    for (size_t width = 4; width <= 8; width += 4) {
        const char *path = save_foreign((foreign_dump){.version = 10, .module_size_width = width});
        const gcd_graph *graph = &load_checked(path)->graph;
        assert_int_equal(count_of_type(graph, "TypeID(0xabc)"), 3);
        assert_string_equal(gcd_node_type(graph, 3)->module, "/app/native");
        assert_contains(expect_success(run_gcdump("info", path)).err, "NativeAOT");
    }
}

TEST(older_and_newer_versions_are_named_as_such)
{
    assert_contains(load_failure(save_foreign((foreign_dump){.version = 7})), "older format version 7");
    assert_contains(load_failure(save_foreign((foreign_dump){.version = 12, .least_reader = 11})),
                    "use a newer gcdump");
}

TEST(a_stock_file_that_was_cut_at_10_million_nodes_is_incomplete)
{
    const char *path =
        save_foreign((foreign_dump){.version = 10, .extra_nodes = 10000000, .writer = "dotnet-gcdump"});
    outcome result = expect_success(run_gcdump("info", path, "--format", "json"));
    assert_contains(result.err, "10 million nodes");
    assert_true(json_is_false(member(parse_json(result.out), "complete")));
}

/* A map for the five nodes of a foreign dump, with room for one more key. */
static msgpack_packer begin_extension(ep_buffer *blob, unsigned version)
{
    *blob = ep_buffer_over(test_memory(256), 256);
    msgpack_packer packer = gcd_packer_into(blob);
    msgpack_pack_map(&packer, 5);
    gcd_pack_text(&packer, "format");
    gcd_pack_text(&packer, "gcdump");
    gcd_pack_text(&packer, "version");
    msgpack_pack_unsigned_int(&packer, version);
    gcd_pack_text(&packer, "nodes");
    msgpack_pack_int(&packer, 5);
    gcd_pack_text(&packer, "complete");
    msgpack_pack_true(&packer);
    return packer;
}

static outcome info_with(ep_buffer blob, const char *writer)
{
    const char *path = save_foreign((foreign_dump){.version = 10, .writer = writer, .blob = blob});
    outcome result = expect_success(run_gcdump("paths", path, "--type", "App.Item"));
    result.out = expect_success(run_gcdump("info", path, "--format", "json")).out;
    assert_int_equal(integer_member(parse_json(result.out), "objects"), 3);
    return result;
}

TEST(unknown_keys_in_the_extension_are_ignored)
{
    ep_buffer blob;
    msgpack_packer packer = begin_extension(&blob, 1);
    gcd_pack_text(&packer, "from the future");
    msgpack_pack_array(&packer, 20);
    for (int i = 0; i < 4; i++) {
        msgpack_pack_double(&packer, 0.5);
        msgpack_pack_int64(&packer, -((int64_t)1 << 15 * i));
        msgpack_pack_ext_with_body(&packer, "12345678", 1 + 2 * (size_t)i, 3);
        msgpack_pack_map(&packer, 0);
        msgpack_pack_nil(&packer);
    }
    outcome result = info_with(blob, "gcdump 9.0");
    assert_string_equal(result.err, "");
    assert_true(json_is_true(member(parse_json(result.out), "complete")));
}

static void check_distrusted(ep_buffer blob, const char *warning)
{
    outcome result = info_with(blob, "gcdump 0.1.0");
    assert_contains(result.err, warning);
    assert_true(json_is_null(member(parse_json(result.out), "complete")));
}

TEST(a_damaged_or_newer_extension_gives_a_warning_and_no_verdict)
{
    static const struct {
        const char *key, *value;
    } faults[] = {
        {"lost_events", "\xA1x"},          {"nodes", "\6"},
        {"other", "\xDD\x7F\xFF\xFF\xFF"}, {"other", "\xC6\x7F\xFF\xFF\xFF"},
        {"weak_edges", "\xC4\2\1\2"},      {"large_sizes", "\xC4\2\1\x7F"},
        {"type_ids", "\xC4\2\1\4"},        {"field_names", "\xC4\1x"},
        {"edge_fields", "\xC4\1\1"},       {"edge_fields", "\xC4\4\1\1\1\2"},
    };
    ep_buffer blob;
    for (size_t i = 0; i < EP_COUNT_OF(faults); i++) {
        msgpack_packer packer = begin_extension(&blob, 1);
        gcd_pack_text(&packer, faults[i].key);
        ep_buffer_string(&blob, faults[i].value);
        check_distrusted(blob, "the dump's extension");
    }
    begin_extension(&blob, 2);
    ep_buffer_string(&blob, "\1\1");
    check_distrusted(blob, "needs a newer gcdump");
}

TEST(another_programs_blob_is_passed_over_in_silence)
{
    ep_buffer blob = ep_buffer_over(test_memory(8), 8);
    ep_buffer_string(&blob, "theirs");
    assert_string_equal(info_with(blob, "PerfView").err, "");
}

static void free_graph(void *graph)
{
    gcd_graph_free(graph);
}

TEST(a_graph_built_by_hand_comes_back_from_a_file)
{
    gcd_builder builder = {0};
    gcd_node root = gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]");
    uint32_t type = gcd_builder_type(&builder, "Thing", "a.dll", GCD_TYPE_OBJECT);
    gcd_node small = gcd_builder_node(&builder, type, 24, 0x10),
             huge = gcd_builder_node(&builder, type, 1ULL << 33, 0x20);
    gcd_builder_edge(&builder, small, small, gcd_builder_field(&builder, "self"));
    gcd_builder_edge(&builder, root, small, GCD_FIELD_NONE);
    gcd_builder_edge(&builder, small, huge, GCD_FIELD_WEAK_TABLE);
    gcd_graph *graph = at_test_end(free_graph, test_memory(sizeof *graph));
    ep_error error;
    require_ok(gcd_builder_finish(&builder, graph, &error) &&
                   gcd_write_graph(graph, NULL, scratch("d"), &error),
               error);
    assert_string_equal(edges_of(graph, small), "self=0x10 [weak table value]=0x20");
    assert_null(graph_difference(graph, &load_checked(scratch("d"))->graph));
}

static void keep_notice(void *text, gcd_notice_level level, const char *notice)
{
    (void)level;
    *(const char **)text = text_of("%s", notice);
}

TEST(near_the_size_limit_field_names_go_first_and_then_the_file_is_refused)
{
    const char *trace = save_sample("t.nettrace"), *notice = "";
    gcd_convert_options options = {.observer = &(gcd_observer){.notice = keep_notice, .context = &notice}};
    gcd_conversion result;
    ep_error error;
    require_ok(gcd_convert(trace, scratch("d"), &options, &result, &error), error);

    options.size_limit = result.file_size - 1;
    require_ok(gcd_convert(trace, scratch("d"), &options, &result, &error), error);
    assert_contains(notice, "names of fields were left out");
    const gcd_graph *graph = &load_checked(scratch("d"))->graph;
    assert_string_equal(edges_of(graph, node_at(graph, 0x1000)), "[weak table value]=0x1140 0x1040 0x20000");

    for (options.size_limit = result.file_size - 1; options.size_limit > 0; options.size_limit /= 2) {
        gcd_conversion refused;
        assert_false(gcd_convert(trace, scratch("d"), &options, &refused, &error));
        assert_true(refused.too_large);
        assert_contains(error.message, "too large for a .gcdump");
    }
    struct stat survivor;
    require(stat(scratch("d"), &survivor) == 0);
    assert_int_equal(survivor.st_size, result.file_size);
    assert_int_equal(survivor.st_mode & 0777, 0600);
}

/* Never write this file again: it stands for all that users have kept. Add others beside it. */
TEST(a_dump_written_by_version_0_1_0_always_opens)
{
    gcd_heap *dump = load_checked("tests/files/fixtures/written-by-0.1.0.gcdump");
    const gcd_graph *graph = &dump->graph;
    assert_int_equal(dump->facts.verdict.completeness, GCD_COMPLETE);
    assert_memory_equal(&dump->facts.totals, (&(gcd_totals){8, 5368730276, 7}), sizeof(gcd_totals));
    assert_string_equal(dump->facts.process.command_line, "/app/server --port 80");
    assert_string_equal(type_at(graph, 0x1080), "App.Größe😀");
    assert_string_equal(edges_of(graph, node_at(graph, 0x1000)),
                        "[weak table value]=0x1140 entries=0x1040 größe=0x20000");
}

TEST_MAIN(CASE(compressed_integers_are_big_endian_signed_and_as_short_as_can_be),
          CASE(both_readers_of_compressed_integers_agree_on_every_first_two_bytes),
          CASE(a_string_counts_utf16_units_and_encodes_each_on_its_own),
          CASE(versions_9_and_10_and_a_later_compatible_one_are_read_with_their_bands_merged),
          CASE(a_sampled_dump_is_scaled_by_each_bands_own_multiplier_and_says_so),
          CASE(nativeaot_types_are_known_by_their_ids_with_either_width_of_module_size),
          CASE(older_and_newer_versions_are_named_as_such),
          CASE(a_stock_file_that_was_cut_at_10_million_nodes_is_incomplete),
          CASE(unknown_keys_in_the_extension_are_ignored),
          CASE(a_damaged_or_newer_extension_gives_a_warning_and_no_verdict),
          CASE(another_programs_blob_is_passed_over_in_silence),
          CASE(a_graph_built_by_hand_comes_back_from_a_file),
          CASE(near_the_size_limit_field_names_go_first_and_then_the_file_is_refused),
          CASE(a_dump_written_by_version_0_1_0_always_opens))
