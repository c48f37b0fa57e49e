#include <msgpack.h>

#include "gcdump/base/shorten.h"
#include "gcdump/report/table/emit.h"
#include "tests/support/support.h"

#define HOSTILE "=cmd(\"x\"),</script>\x1b[2J\xFF"
#define LONG_NAME \
    "System.Collections.Generic.Dictionary<System.String,System.Collections.Generic.List<Shop.Orders.Line>>"

static const char *emitted(gcd_emit_options options, const char *name, size_t *size)
{
    static const gcd_column step_columns[] = {{"type", NULL, 0}, {"field", NULL, 0}};
    static const gcd_column columns[] = {
        {"bytes", "Size", GCD_COLUMN_BAR}, {"steps", NULL, 0}, {"name", "Type", 0}};
    const gcd_value step_cells[] = {GCD_TEXT("Clock"), GCD_TEXT("Tick"), GCD_TEXT("Page"), GCD_TEXT(NULL)};
    const gcd_list steps = {step_columns, 2, 2, step_cells};

    char *text = NULL;
    size_t length = 0;
    FILE *stream = open_memstream(&text, &length);
    ep_error error;
    gcd_emitter *emitter = gcd_emit_open(stream, &options, &error);
    gcd_emit_fact(emitter, "objects", "Objects", GCD_COUNT(12345));
    gcd_emit_fact(emitter, "complete", NULL, GCD_NULL);
    gcd_emit_table(emitter, "types", columns, EP_COUNT_OF(columns));
    gcd_emit_row(emitter, (const gcd_value[]){GCD_BYTES(2048), GCD_LIST(&steps), GCD_TYPE_NAME(name)});
    gcd_emit_row(emitter, (const gcd_value[]){GCD_BYTES(24), GCD_NULL, GCD_TYPE_NAME("B")});
    gcd_emit_line(emitter, GCD_PLAIN, "Done.");
    require_ok(gcd_emit_close(emitter, &error), error);
    require(fclose(stream) == 0);
    if (size)
        *size = length;
    return at_test_end(free, text);
}

TEST(a_table_is_aligned_and_says_what_it_left_out)
{
    assert_string_equal(
        emitted((gcd_emit_options){.row_limit = 1}, "A", NULL),
        "Objects  12,345\n\n  Size  Type\n2.0 KB  A\n... and 1 more (--all shows them)\n\nDone.\n");
}

TEST(a_table_spells_out_control_characters_and_has_no_colour_unless_asked)
{
    const char *plain = emitted((gcd_emit_options){0}, HOSTILE, NULL);
    assert_contains(plain, "\\x1b[2J");
    assert_lacks(plain, "\x1b");
    assert_contains(emitted((gcd_emit_options){.colour = true, .bars = true}, "A", NULL),
                    "2.0 KB ████████  A");
}

TEST(a_long_name_fits_the_width_in_a_table_and_stays_whole_in_json)
{
    assert_contains(emitted((gcd_emit_options){.width = 60}, LONG_NAME, NULL),
                    "2.0 KB  Dictionary<String,List<Shop.Orders.Line>>\n");
    assert_contains(emitted((gcd_emit_options){.format = GCD_FORMAT_JSON, .width = 60}, LONG_NAME, NULL),
                    LONG_NAME);
}

static const char *shortened(const char *name, size_t width)
{
    ep_buffer out = {0};
    gcd_shorten_type_name(&out, name, width);
    return at_test_end(free, ep_buffer_take_string(&out));
}

TEST(a_name_loses_namespaces_then_arguments_and_never_exceeds_its_width)
{
    assert_string_equal(shortened(LONG_NAME, 30), "Dictionary<String,List<Line>>");
    assert_string_equal(shortened(LONG_NAME, 28), "Dictionary<String,List<...>>");
    assert_string_equal(shortened(LONG_NAME, 20), "Dictionary<...>");
    assert_string_equal(shortened("App.Jobs.Worker+<RunAsync>d__3", 24), "Worker+<RunAsync>d__3");
    for (size_t width = 0; width < 40; width++) {
        assert_true(gcd_display_width(shortened(LONG_NAME, width)) <= width);
        assert_true(gcd_display_width(shortened("订单订单订单订单订单订单<<<😀😀", width)) <= width);
    }
}

TEST(json_keeps_hostile_text_as_text)
{
    const char *text = emitted((gcd_emit_options){.format = GCD_FORMAT_JSON}, HOSTILE, NULL);
    assert_lacks(text, "</");
    json_t *result = parse_json(text);
    json_t *first = json_array_get(member(result, "types"), 0);
    assert_int_equal(integer_member(result, "objects"), 12345);
    assert_true(json_is_null(member(result, "complete")));
    assert_string_equal(text_member(first, "name"), "=cmd(\"x\"),</script>\x1b[2J\xEF\xBF\xBD");
    assert_string_equal(text_member(json_array_get(member(first, "steps"), 0), "field"), "Tick");
}

TEST(csv_is_the_table_alone_and_holds_no_formula)
{
    assert_string_equal(emitted((gcd_emit_options){.format = GCD_FORMAT_CSV}, HOSTILE, NULL),
                        "bytes,steps,name\n"
                        "2048,Clock.Tick -> Page,\"'=cmd(\"\"x\"\"),</script>\\x1b[2J\xEF\xBF\xBD\"\n"
                        "24,,B\n");
}

TEST(messagepack_has_the_shape_of_the_json)
{
    size_t size, used = 0;
    const char *bytes = emitted((gcd_emit_options){.format = GCD_FORMAT_MSGPACK}, "A", &size);
    msgpack_unpacked unpacked;
    msgpack_unpacked_init(&unpacked);
    assert_int_equal(msgpack_unpack_next(&unpacked, bytes, size, &used), MSGPACK_UNPACK_SUCCESS);
    char printed[512];
    msgpack_object_print_buffer(printed, sizeof printed, unpacked.data);
    msgpack_unpacked_destroy(&unpacked);
    assert_int_equal(used, size);
    assert_string_equal(printed,
                        "{\"objects\"=>12345, \"complete\"=>nil, \"types\"=>[{\"bytes\"=>2048, \"steps\"=>["
                        "{\"type\"=>\"Clock\", \"field\"=>\"Tick\"}, {\"type\"=>\"Page\", \"field\"=>nil}], "
                        "\"name\"=>\"A\"}, {\"bytes\"=>24, \"steps\"=>nil, \"name\"=>\"B\"}]}");
}

TEST_MAIN(CASE(a_table_is_aligned_and_says_what_it_left_out),
          CASE(a_table_spells_out_control_characters_and_has_no_colour_unless_asked),
          CASE(a_long_name_fits_the_width_in_a_table_and_stays_whole_in_json),
          CASE(a_name_loses_namespaces_then_arguments_and_never_exceeds_its_width),
          CASE(json_keeps_hostile_text_as_text), CASE(csv_is_the_table_alone_and_holds_no_formula),
          CASE(messagepack_has_the_shape_of_the_json))
