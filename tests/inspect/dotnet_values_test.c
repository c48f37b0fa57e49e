#include "tests/collect/runtimes.h"

static const child *start_app(const char *version)
{
    return start_dotnet(version, dotnet_program("Planted"));
}

static const char *core_of(const child *app)
{
    const char *core = scratch("core");
    expect_success(
        run_program(tool_path("dotnet-dump"), "collect", "-p", app->pid_text, "--type", "Heap", "-o", core));
    return core;
}

static const json_t *first_object(const json_t *result)
{
    return json_array_get(member(result, "objects"), 0);
}

static const json_t *field_of(const json_t *object, const char *name)
{
    const json_t *field = find_row(member(object, "fields"), "name", name);
    if (!field)
        test_fail("there is no field %s", name);
    return field;
}

static void expect_fields(const json_t *object, const char *const (*expected)[2], size_t count)
{
    assert_int_equal(json_array_size(member(object, "fields")), count);
    for (size_t i = 0; i < count; i++) {
        const json_t *field = json_array_get(member(object, "fields"), i);
        assert_string_equal(text_member(field, "name"), expected[i][0]);
        if (expected[i][1])
            assert_string_equal(text_member(field, "value"), expected[i][1]);
    }
}

static void expect_scalars(const json_t *object)
{
    static const char *const fields[][2] = {
        {"Inherited", "77"},
        {"Flag", "true"},
        {"Letter", "'é'"},
        {"Tiny", "-8"},
        {"Port", "65535"},
        {"Negative", "-123456"},
        {"Huge", "18446744073709551615"},
        {"Ratio", "0.1"},
        {"Pi", "3.141592653589793"},
        {"Price", "-1234.50"},
        {"Largest", "79228162514264337593543950335"},
        {"Pointer", "0x1234"},
        {"Colour", "Green"},
        {"Unnamed", "9"},
        {"Offset", "Behind"},
        {"Access", "Read | Delete (9)"},
        {"Day", "Friday"},
        {"Utc", "2024-02-29T13:14:15.678Z"},
        {"Earliest", "0001-01-01T00:00:00"},
        {"Zoned", "2024-02-29T13:14:15-05:30"},
        {"Span", "-1.02:03:04.5"},
        {"Date", "1999-12-31"},
        {"Time", "23:59:01"},
        {"Id", "00112233-4455-6677-8899-aabbccddeeff"},
        {"Some", "42"},
        {"None", "null"},
        {"Point.X", "3"},
        {"Point.Label", "\"three\""},
        {"Pair.Item1", "1"},
        {"Pair.Item2", "\"one\""},
        {"Boxed", "2.5"},
        {"BoxedEnum", "Red"},
        {"Type", "typeof(Planted.Point)"},
        {"Uri", "\"shop://orders/7\""},
        {"Nothing", "null"},
        {"Empty", "\"\""},
        {"Unicode", "\"日本語 😀\""},
        {"Markup", "\"=1+1,\\\"</script>\\u001b[31m\\n'; DROP TABLE objects;--\\0end\""},
        {"Long", NULL},
        {"Property", "\"from a property\""},
    };
    expect_fields(object, fields, EP_COUNT_OF(fields));
    assert_contains(text_member(field_of(object, "Long"), "value"), "xxx...\" (5000 characters)");
    assert_int_equal(integer_member(field_of(object, "Long"), "retained"), 10022);
    assert_non_null(find_row(member(object, "referrers"), "type", "static Planted.Values.Scalars"));
}

static void expect_collections(const json_t *object)
{
    static const char *const fields[][2] = {
        {"Numbers", "Count = 3 {1, 2, 3}"},
        {"Bytes", "Count = 2 {222, 173}"},
        {"Letters", "Count = 2 {'a', 'b'}"},
        {"Grid", "Count = 4 {1, 2, 3, 4}"},
        {"Points", "Count = 1 {{X = 1, Label = \"a\"}}"},
        {"List", "Count = 2 {\"first\", \"second\"}"},
        {"Many", "Count = 1000 {0, 1, 2, 3, ...}"},
        {"Dictionary", "Count = 2 {\"apples\": 3, \"pears\": 4}"},
        {"ById", "Count = 1 {00000000-0000-0000-0000-000000000001: Red}"},
        {"Unused", "Count = 0"},
        {"Set", "Count = 2 {10, 30}"},
        {"Queue", "Count = 3 {4, 5, 6}"},
        {"Stack", "Count = 3 {3, 2, 1}"},
        {"Linked", "Count = 2 {\"head\", \"tail\"}"},
        {"Sorted", "Count = 3 {1: \"a\", 2: \"b\", 3: \"c\"}"},
        {"SortedList", "Count = 2 {1: \"a\", 2: \"b\"}"},
        {"Concurrent", "Count = 1 {\"only\": 1}"},
        {"ConcurrentQueue", "Count = 99 {1, 2, 3, 4, ...}"},
        {"Immutable", "Count = 2 {4, 5}"},
        {"Builder", "\"grown in several chunks\""},
    };
    expect_fields(object, fields, EP_COUNT_OF(fields));
}

static void expect_duplicates(const json_t *result)
{
    const json_t *rows = member(result, "duplicates"), *first = json_array_get(rows, 0);
    assert_true(json_is_true(member(result, "exact")));
    assert_string_equal(text_member(first, "value"), "secret-country");
    /* One more than were planted is the literal. */
    assert_int_equal(integer_member(first, "copies"), 3101);
    assert_int_equal(integer_member(first, "wasted"), 3100 * 50);
    assert_string_equal(text_member(first, "holder"), "Planted.Customer.Country");
    assert_int_equal(integer_member(first, "held"), 3000);
    for (size_t i = 1; i <= 2; i++) {
        assert_int_equal(integer_member(json_array_get(rows, i), "copies"), 25);
        assert_int_equal(integer_member(json_array_get(rows, i), "length"), 2001);
        assert_string_equal(text_member(json_array_get(rows, i), "holder"),
                            "static Planted.Values.Elsewhere");
    }
}

TEST(values_read_as_written_in_a_process_of_each_runtime)
{
    for (const char *const *version = WORDS("8", "9", "10", "11"); *version; version++) {
        const char *pid = start_app(*version)->pid_text;
        expect_scalars(first_object(gcdump_json("inspect", "-p", pid, "--type", "Planted.Scalars")));
        expect_collections(first_object(gcdump_json("inspect", "-p", pid, "--type", "Planted.Collections")));
        expect_duplicates(gcdump_json("strings", "-p", pid));
    }
}

TEST(a_core_can_be_explored_from_object_to_object)
{
    const char *core = core_of(start_app("10"));
    const json_t *collections = first_object(gcdump_json("inspect", core, "--type", "Planted.Collections"));
    expect_collections(collections);
    const char *address = text_member(field_of(collections, "Many"), "address");
    const json_t *list = first_object(gcdump_json("inspect", core, "--object", address, "--items", "500"));
    assert_int_equal(integer_member(list, "item_count"), 1000);
    assert_int_equal(json_array_size(member(list, "items")), 500);
    assert_string_equal(text_member(find_row(member(list, "items"), "name", "[499]"), "value"), "499");
    assert_string_equal(text_member(json_array_get(member(list, "referrers"), 0), "name"), "Many");

    address = text_member(field_of(collections, "Dictionary"), "address");
    assert_contains(expect_success(run_gcdump("inspect", core, "--object", address, "--format", "csv")).out,
                    ",item,,,System.Int32,\"[\"\"pears\"\"]\",4\n");
    assert_lacks(expect_success(run_gcdump("inspect", core, "--type", "Planted.Scalars")).out, "\x1b");
    expect_duplicates(gcdump_json("strings", core));
    const json_t *keys =
        gcdump_json("query", core, "SELECT count(*) n FROM object_values WHERE value GLOB 'secret-key:?*'");
    assert_int_equal(integer_member(json_array_get(member(keys, "rows"), 0), "n"), 20000);
    expect_scalars(first_object(gcdump_json("inspect", core, "--type", "Planted.Scalars")));
}

static bool holds_a_secret(const char *bytes, size_t size)
{
    static const char wide[] = "s\0e\0c\0r\0e\0t\0-";
    return memmem(bytes, size, "secret-", 7) || memmem(bytes, size, wide, sizeof wide) ||
           memmem(bytes, size, "4111111111111111", 16) ||
           memmem(bytes, size, &(uint64_t){4111111111111111}, 8);
}

static bool file_holds_a_secret(const char *path)
{
    size_t size;
    const char *bytes = read_whole_file(path, &size);
    return holds_a_secret(bytes, size);
}

static bool prints_a_secret(const char *const *words)
{
    outcome result = expect_success(run_words(words));
    return holds_a_secret(result.out, result.out_size) || holds_a_secret(result.err, strlen(result.err));
}

/* The same checks must find the secrets when they were asked for, or they would prove nothing. */
static void expect_secrets_in_reports(const char *dump, bool expected)
{
    const char *gcdump = built("gcdump");
    for (const char *const *format = WORDS("heapsnapshot", "msgpack", "sqlite"); *format; format++)
        assert_int_equal(prints_a_secret(WORDS(gcdump, "export", dump, "--to", *format, "-o", "-")),
                         expected);
    assert_int_equal(prints_a_secret(WORDS(gcdump, "html", dump, "-o", "-")), expected);
    assert_false(prints_a_secret(WORDS(gcdump, "export", dump, "--to", "folded", "-o", "-")));
    for (const char *const *name = WORDS("info", "report", "tree", "async"); *name; name++)
        assert_false(prints_a_secret(WORDS(gcdump, *name, dump, "--format", "json")));
}

static void expect_sample(const char *dump)
{
    const char *sql =
        "SELECT count(*) n, max(length(value)) longest, sum(value GLOB 'secret-key:*') keys, "
        "sum(value GLOB '*{7000000*') numbers, sum(value GLOB '*Card = 4111111111111111*') cards, "
        "sum(value LIKE '%from a property%') singles FROM object_values";
    const json_t *found = json_array_get(member(gcdump_json("query", dump, sql), "rows"), 0);
    assert_between(integer_member(found, "n"), 20, 2000);
    assert_between(integer_member(found, "longest"), 123, 403);
    assert_int_equal(integer_member(found, "keys"), 5);
    assert_between(integer_member(found, "numbers"), 1, 5);
    assert_between(integer_member(found, "cards"), 5, 6);
    assert_int_equal(integer_member(found, "singles"), 0);
    expect_duplicates(gcdump_json("strings", dump));
    assert_contains(
        text_member(first_object(gcdump_json("inspect", dump, "--type", "Planted.Session")), "value"),
        "{User = \"secret-user:");
}

TEST(no_file_or_report_holds_a_value_unless_it_was_asked_for)
{
    const child *app = start_app("10");
    const char *plain = scratch("plain.gcdump"), *sampled = scratch("sampled.gcdump");
    for (const char *const *method = WORDS("events", "memory", "core"); *method; method++) {
        expect_success(run_gcdump("collect", "-p", app->pid_text, "--method", *method, "-o", plain));
        assert_false(file_holds_a_secret(plain));
        expect_success(
            run_gcdump("collect", "-p", app->pid_text, "--method", *method, "--values", "-o", sampled));
        assert_true(file_holds_a_secret(sampled));
        expect_sample(sampled);
    }
    expect_secrets_in_reports(plain, false);
    expect_secrets_in_reports(sampled, true);
    assert_false(prints_a_secret(WORDS(built("gcdump"), "inspect", plain, "--type", "Planted.Customer")));
    assert_contains(expect_status(run_gcdump("strings", plain), 1).err, "--values");

    expect_success(run_gcdump("collect", "-p", app->pid_text, "--trace-only", "-o", scratch("app.nettrace")));
    assert_false(file_holds_a_secret(scratch("app.nettrace")));

    const char *core = core_of(app);
    expect_secrets_in_reports(core, false);
    expect_success(run_gcdump("convert", core, "-o", plain));
    assert_false(file_holds_a_secret(plain));
    expect_success(run_gcdump("convert", core, "--values", "-o", sampled));
    expect_sample(sampled);
}

TEST(each_query_in_the_manual_gives_rows)
{
    const char *dump = scratch("app.gcdump");
    expect_success(run_gcdump("collect", "-p", start_app("10")->pid_text, "--values", "-o", dump));
    char *sql = strstr(read_whole_file("docs/inspecting.md", NULL), "```sql\n");
    require(sql);
    sql += strlen("```sql\n");
    *strstr(sql, "```") = '\0';
    static const char *const expected[] = {"System.String,",           "Planted.Session,User,20000",
                                           "Planted.Values,Sessions,", "System.Object[]",
                                           "Planted.Session,20000,",   "secret-key:,5"};
    size_t count = 0;
    for (const char *query; (query = strsep(&sql, ";")) && sql; count++) {
        require(count < EP_COUNT_OF(expected));
        query += strspn(query, "\n");
        assert_contains(expect_success(run_gcdump("query", dump, query, "--format", "csv")).out,
                        expected[count]);
    }
    assert_int_equal(count, EP_COUNT_OF(expected));
}

TEST(the_static_command_does_the_same)
{
    const char *command = built("gcdump-static");
    if (!file_exists(command))
        skip_because("this build has no static command");
    const char *pid = start_app("10")->pid_text, *dump = scratch("app.gcdump");
    expect_success(run_program(command, "collect", "-p", pid, "--values", "-o", dump));
    assert_contains(
        expect_success(run_program(command, "inspect", "-p", pid, "--type", "Planted.Scalars")).out,
        "2024-02-29T13:14:15.678Z");
    assert_contains(expect_success(run_program(command, "strings", dump)).out, "secret-country");
    assert_contains(expect_success(run_program(command, "async", dump)).out, "Planted.Waits.Checkout");
    assert_contains(expect_success(run_program(command, "query", dump, "SELECT * FROM object_values")).out,
                    "secret-key:");
    expect_success(run_program(command, "export", dump, "-o", scratch("app.sqlite")));
}

TEST_MAIN(CASE(values_read_as_written_in_a_process_of_each_runtime),
          CASE(a_core_can_be_explored_from_object_to_object),
          CASE(no_file_or_report_holds_a_value_unless_it_was_asked_for),
          CASE(each_query_in_the_manual_gives_rows), CASE(the_static_command_does_the_same))
