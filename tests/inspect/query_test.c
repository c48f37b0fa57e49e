#include <dirent.h>
#include <signal.h>
#include <sqlite3.h>

#include "tests/viewer/viewer.h"

static const char *small_dump(void)
{
    gcd_builder builder = {0};
    gcd_node cart =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Open"), NULL, "Shop.Cart", 32);
    gcd_node line = viewer_object(&builder, cart, "First", "Shop.Line", 40);
    gcd_node other = viewer_object(&builder, cart, "Second", "Shop.Line", 48);
    gcd_node name = viewer_object(&builder, line, "Name", "System.String", 100);
    gcd_builder_edge(&builder, other, name, GCD_FIELD_NONE);
    viewer_object(&builder, GCD_NO_NODE, NULL, "Shop.Garbage", 1000);
    return viewer_save(&builder, "small.gcdump", NULL);
}

static const char *random_dump(void)
{
    enum {
        OBJECTS = 600,
        GARBAGE = 30
    };
    uint64_t random = test_seed(3);
    gcd_builder builder = {0};
    gcd_node first =
        viewer_object(&builder, viewer_static_root(&builder, "Shop.App.Main"), NULL, "Shop.App", 24);
    for (gcd_node i = 1; i < OBJECTS; i++) {
        gcd_node holder = i < OBJECTS - GARBAGE ? first + (gcd_node)random_below(&random, i) : GCD_NO_NODE;
        const char *name =
            i <= viewer_awkward_name_count ? viewer_awkward_names[i - 1] : text_of("Shop.T%u", i % 7);
        /* Some types share a name, and differ in their module. */
        uint32_t type = gcd_builder_type(&builder, name, i % 5 ? "A.dll" : "B.dll", GCD_TYPE_OBJECT);
        gcd_node node =
            gcd_builder_node(&builder, type, 24 + 8 * random_below(&random, 9), 0x100000 + 0x100 * i);
        if (holder != GCD_NO_NODE)
            gcd_builder_edge(&builder, holder, node,
                             i % 3 ? gcd_builder_field(&builder, "next") : GCD_FIELD_NONE);
    }
    for (int i = 0; i < OBJECTS / 3; i++)
        gcd_builder_edge(&builder, first + (gcd_node)random_below(&random, OBJECTS),
                         first + (gcd_node)random_below(&random, OBJECTS - GARBAGE), GCD_FIELD_NONE);
    return viewer_save(&builder, "random.gcdump", NULL);
}

static const char *csv_of(const char *dump, const char *sql)
{
    return expect_success(run_gcdump("query", dump, sql, "--format", "csv")).out;
}

TEST(each_table_tells_of_a_known_heap)
{
    const char *dump = small_dump();
    assert_string_equal(csv_of(dump, "SELECT type, size, retained FROM objects ORDER BY size"),
                        "type,size,retained\nShop.Cart,32,220\nShop.Line,40,40\nShop.Line,48,48\n"
                        "System.String,100,100\nShop.Garbage,1000,1000\n");
    assert_string_equal(
        csv_of(dump, "SELECT name, count, bytes, retained FROM types WHERE name LIKE '%line'"),
        "name,count,bytes,retained\nShop.Line,2,88,88\n");
    assert_string_equal(csv_of(dump,
                               "SELECT s.size s, field, t.size t FROM refs JOIN objects s ON s.id = source "
                               "JOIN objects t ON t.id = target ORDER BY 1, 3"),
                        "s,field,t\n32,First,40\n32,Second,48\n40,Name,100\n48,,100\n");
    assert_string_equal(
        csv_of(dump, "SELECT kind, owner, field, type FROM roots JOIN objects ON id = object"),
        "kind,owner,field,type\nstatic,Shop.App,Open,Shop.Cart\n");
    assert_string_equal(csv_of(dump, "SELECT o.size, above.type FROM dominators JOIN objects o USING (id) "
                                     "LEFT JOIN objects above ON above.id = dominator ORDER BY 1"),
                        "size,type\n32,\n40,Shop.Cart\n48,Shop.Cart\n100,Shop.Cart\n");
    assert_string_equal(csv_of(dump, "SELECT * FROM object_values"), "id,value\n");
}

static void close_database(void *database)
{
    sqlite3_close(database);
}

static sqlite3 *exported(const char *dump)
{
    expect_success(run_gcdump("export", dump, "-o", scratch("heap.sqlite")));
    sqlite3 *database;
    require(sqlite3_open_v2(scratch("heap.sqlite"), &database, SQLITE_OPEN_READONLY, NULL) == SQLITE_OK);
    return at_test_end(close_database, database);
}

static json_t *cell_of(sqlite3_stmt *statement, int column)
{
    int kind = sqlite3_column_type(statement, column);
    return kind == SQLITE_NULL      ? json_null()
           : kind == SQLITE_INTEGER ? json_integer(sqlite3_column_int64(statement, column))
                                    : json_string((const char *)sqlite3_column_text(statement, column));
}

static void expect_same_rows(sqlite3 *database, const char *dump, const char *sql)
{
    const json_t *ours = member(gcdump_json("query", dump, sql), "rows");
    sqlite3_stmt *statement;
    require(sqlite3_prepare_v2(database, sql, -1, &statement, NULL) == SQLITE_OK);
    size_t count = 0;
    for (; sqlite3_step(statement) == SQLITE_ROW; count++) {
        for (int column = 0; column < sqlite3_column_count(statement); column++) {
            json_t *theirs = cell_of(statement, column);
            const char *name = sqlite3_column_name(statement, column);
            if (!json_equal(theirs, json_object_get(json_array_get(ours, count), name)))
                test_fail("%s: row %zu differs in %s", sql, count, name);
            json_decref(theirs);
        }
    }
    sqlite3_finalize(statement);
    if (count == 0 || count != json_array_size(ours))
        test_fail("%s: %zu rows against %zu", sql, json_array_size(ours), count);
}

/* The export is filled by plain scans and has indexes of its own, so it checks our look-ups and orders. */
TEST(look_ups_agree_with_sqlite_over_the_exported_tables)
{
    static const char *const queries[] = {
        "SELECT * FROM objects ORDER BY id",
        "SELECT id FROM objects ORDER BY id DESC",
        "SELECT * FROM types ORDER BY id",
        "SELECT type, count(*) n, sum(size) s FROM objects GROUP BY type ORDER BY type",
        "SELECT type, count(*) n FROM objects GROUP BY type ORDER BY type DESC",
        "SELECT type_id, count(*) n FROM objects GROUP BY type_id ORDER BY 1",
        "SELECT DISTINCT type FROM objects ORDER BY type",
        "SELECT type FROM objects WHERE type IN ('Shop.T3', 'Shop.T1', 'None') ORDER BY type",
        "SELECT id FROM objects WHERE type = 'Shop.T2' ORDER BY id",
        "SELECT id FROM objects WHERE type = 'shop.t2' COLLATE NOCASE ORDER BY id",
        "SELECT id FROM objects WHERE type LIKE 'shop.t_' OR type GLOB '*App' ORDER BY id",
        "SELECT id FROM objects WHERE type GLOB 'Shop.T[12]' ORDER BY id",
        "SELECT id FROM objects WHERE id IN (-1, 0, 7, '8', 9.0, 10.5, 4294967303, NULL, 'x') ORDER BY id",
        "SELECT count(*) n FROM objects WHERE type = NULL OR type LIKE NULL OR address = NULL OR id = 1e30",
        "SELECT id FROM objects WHERE address IN ('0x100500', '0x100501', 'x') ORDER BY id",
        "SELECT name, count(*) n FROM types t CROSS JOIN objects ON type_id = t.id GROUP BY 1 ORDER BY 1",
        "SELECT o.id, name FROM objects o CROSS JOIN types t ON type_id = t.id ORDER BY o.id",
        "SELECT id, target, field FROM objects CROSS JOIN refs ON source = id ORDER BY 1, 2, 3",
        "SELECT id, source, field FROM objects CROSS JOIN refs ON target = id ORDER BY 1, 2, 3",
        "SELECT target, count(*) n FROM refs GROUP BY target ORDER BY target",
        "SELECT target FROM refs ORDER BY target DESC",
        "SELECT type FROM objects WHERE type LIKE 'Shop%' ORDER BY type DESC",
        "SELECT source, count(*) n FROM refs GROUP BY source ORDER BY source",
        "SELECT id, name FROM objects CROSS JOIN roots ON object = id",
        "SELECT o.id, d.id child FROM objects o CROSS JOIN dominators d ON dominator = o.id ORDER BY 1, 2",
        "SELECT o.id, dominator FROM objects o LEFT JOIN dominators d ON d.id = o.id ORDER BY 1",
    };
    const char *dump = random_dump();
    sqlite3 *database = exported(dump);
    for (size_t i = 0; i < EP_COUNT_OF(queries); i++)
        expect_same_rows(database, dump, queries[i]);
}

/* Names of every length near the limits of a cell, and enough rows for three levels of pages. */
static const char *dump_with_long_names(void)
{
    static const size_t lengths[] = {1, 480, 985, 4025, 8600, 70000};
    uint64_t random = test_seed(30);
    gcd_builder builder = {0};
    gcd_node first = viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "A", 24);
    char *name = test_memory(71000);
    for (gcd_node i = 1; i < 40000; i++) {
        size_t length = i < 300 ? lengths[i / 50] + i % 50 : 1 + random_below(&random, 200);
        memset(name, 'a' + (int)(i % 3), length);
        name[length] = '\0';
        uint32_t type = gcd_builder_type(&builder, name, i % 5 ? "A.dll" : "B.dll", GCD_TYPE_OBJECT);
        gcd_node node =
            gcd_builder_node(&builder, type, i < 54 ? 1ULL << i : 24, random_next(&random) >> i % 64);
        gcd_builder_edge(&builder, first + (gcd_node)random_below(&random, i), node, GCD_FIELD_NONE);
    }
    return viewer_save(&builder, "long.gcdump", NULL);
}

TEST(sqlite_finds_the_database_sound_and_can_change_it)
{
    const char *dump = dump_with_long_names();
    sqlite3 *database = exported(dump);
    expect_same_rows(database, dump, "SELECT * FROM objects WHERE id < 400 OR id % 100 = 0 ORDER BY id");
    expect_same_rows(database, dump,
                     "SELECT length(type) n, count(*) c FROM objects GROUP BY type ORDER BY type");
    expect_success(run_shell("'%s' export '%s' --to sqlite -o - | cmp - '%s'", built("gcdump"), dump,
                             scratch("heap.sqlite")));

    require(sqlite3_open(scratch("heap.sqlite"), &database) == SQLITE_OK);
    at_test_end(close_database, database);
    const char *changes[] = {"",
                             "DELETE FROM objects WHERE id % 3 = 0; CREATE INDEX by_size ON objects(size)"};
    for (size_t i = 0; i < EP_COUNT_OF(changes); i++) {
        sqlite3_stmt *check;
        assert_int_equal(sqlite3_exec(database, changes[i], NULL, NULL, NULL), SQLITE_OK);
        require(sqlite3_prepare_v2(database, "PRAGMA integrity_check", -1, &check, NULL) == SQLITE_OK &&
                sqlite3_step(check) == SQLITE_ROW);
        const char *verdict = text_of("%s", sqlite3_column_text(check, 0));
        sqlite3_finalize(check);
        assert_string_equal(verdict, "ok");
    }
}

TEST(an_incomplete_dump_says_so_in_each_result_and_in_the_database)
{
    gcd_builder builder = {0};
    viewer_object(&builder, viewer_static_root(&builder, "A.b"), NULL, "A", 24);
    gcd_facts facts = {.verdict = {.completeness = GCD_INCOMPLETE, .reason = "12 events were lost"}};
    const char *dump = viewer_save(&builder, "cut.gcdump", &facts);
    assert_true(json_is_false(member(gcdump_json("query", dump, "SELECT 1"), "complete")));
    assert_true(json_is_false(member(gcdump_json("async", dump), "complete")));
    assert_true(json_is_false(member(gcdump_json("inspect", dump, "--type", "A"), "complete")));
    assert_string_equal(csv_of(dump, "SELECT * FROM dump"), "complete,reason\n0,12 events were lost\n");
    expect_same_rows(exported(dump), dump, "SELECT * FROM dump");
}

static int files_in_scratch(void)
{
    DIR *folder = opendir(scratch_folder());
    require(folder);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(a_query_cannot_write)
{
    const char *dump = small_dump(), *made = scratch("made.db");
    const char *const statements[] = {
        text_of("ATTACH '%s' AS other", made),
        text_of("VACUUM INTO '%s'", made),
        "VACUUM",
        "DELETE FROM objects",
        "DROP TABLE objects",
        "CREATE TEMP TABLE t AS SELECT * FROM objects",
        "PRAGMA query_only = OFF",
        "PRAGMA journal_mode = WAL",
        "BEGIN",
    };
    int before = files_in_scratch();
    for (size_t i = 0; i < EP_COUNT_OF(statements); i++)
        assert_contains(expect_status(run_gcdump("query", dump, statements[i]), 2).err, "can only read");
    expect_status(run_gcdump("query", dump, "SELECT load_extension('none')"), 2);
    assert_contains(
        expect_status(run_gcdump("query", dump, text_of("SELECT 1; VACUUM INTO '%s'", made)), 2).err,
        "one statement");
    assert_int_equal(files_in_scratch(), before);
}

TEST(counting_by_type_and_joining_need_no_sort_or_second_scan)
{
    const char *dump = random_dump();
    const char *count = "EXPLAIN QUERY PLAN SELECT type, count(*) n FROM objects GROUP BY type ORDER BY n";
    assert_lacks(csv_of(dump, count), "GROUP BY");
    assert_lacks(csv_of(dump, text_of("%s DESC", count)), "GROUP BY");
    assert_contains(csv_of(dump, "EXPLAIN QUERY PLAN SELECT size, count(*) FROM objects GROUP BY size"),
                    "GROUP BY");
    assert_lacks(csv_of(dump, "EXPLAIN QUERY PLAN SELECT * FROM objects t JOIN refs ON target = t.id "
                              "JOIN objects s ON s.id = source WHERE t.type = 'Shop.T1'"),
                 "INDEX 0:");
}

TEST(a_mistake_is_explained_before_the_dump_is_read)
{
    outcome result =
        expect_status(run_gcdump("query", scratch("absent.gcdump"), "SELECT sizes FROM objects"), 2);
    assert_contains(result.err, "no such column: sizes");
    assert_contains(result.err, "refs(source, target, field)");
    assert_contains(expect_status(run_gcdump("query", scratch("absent.gcdump"), " ; "), 2).err, "empty");
}

TEST(sql_is_taken_as_people_save_it)
{
    const char *dump = small_dump();
    assert_string_equal(
        csv_of(dump, "\xEF\xBB\xBF/* Count. */\r\nselect count(*) n from OBJECTS; -- done\r\n;"), "n\n5\n");
    assert_contains(csv_of(dump, "PRAGMA table_info(refs)"), "target,INTEGER");
    assert_contains(csv_of(dump, "SELECT name FROM sqlite_master"), "dominators\n");
}

TEST(any_value_stays_itself_in_each_format)
{
    const char *dump = small_dump();
    const char *sql = "SELECT -5 a, 1.5 a, NULL a, x'00ff' b, '=1,' || char(27, 0) || CAST(x'ff' AS TEXT) c";
    assert_string_equal(csv_of(dump, sql), "a,a:2,a:3,b,c\n-5,1.5,,00ff,\"'=1,\\x1b\uFFFD\uFFFD\"\n");
    const json_t *row = json_array_get(member(gcdump_json("query", dump, sql), "rows"), 0);
    assert_int_equal(integer_member(row, "a"), -5);
    assert_string_equal(text_member(row, "c"), "=1,\x1b\uFFFD\uFFFD");
    assert_lacks(expect_success(run_gcdump("query", dump, sql)).out, "\x1b");
    assert_contains(expect_success(run_gcdump("query", dump, "SELECT 1 n", "--format", "msgpack")).out,
                    "rows\x91\x81\xa1n\x01");
}

TEST(an_interrupt_stops_an_endless_query_and_the_result_says_so)
{
    const char *sql =
        "WITH RECURSIVE c(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM c) SELECT n FROM c WHERE n < 5000";
    child *query = child_start(WORDS(built("gcdump"), "query", small_dump(), sql, "--format", "json"));
    child_await(query, "    {\"n\": 1}");
    require(kill(query->pid, SIGINT) == 0);
    outcome result = expect_status(child_finish(query), 1);
    assert_contains(result.err, "only part of the result");
    assert_contains(result.out, "\"error\": \"the query was interrupted\"");
}

TEST(the_database_goes_through_a_pipe_and_leaves_no_other_file)
{
    const char *dump = small_dump();
    int before = files_in_scratch();
    outcome piped =
        expect_success(run_shell("'%s' export '%s' --to sqlite -o - | cat", built("gcdump"), dump));
    assert_string_equal(piped.out, "SQLite format 3");
    assert_int_equal(files_in_scratch(), before);
}

TEST_MAIN(CASE(each_table_tells_of_a_known_heap), CASE(look_ups_agree_with_sqlite_over_the_exported_tables),
          CASE(sqlite_finds_the_database_sound_and_can_change_it),
          CASE(an_incomplete_dump_says_so_in_each_result_and_in_the_database), CASE(a_query_cannot_write),
          CASE(counting_by_type_and_joining_need_no_sort_or_second_scan),
          CASE(a_mistake_is_explained_before_the_dump_is_read), CASE(sql_is_taken_as_people_save_it),
          CASE(any_value_stays_itself_in_each_format),
          CASE(an_interrupt_stops_an_endless_query_and_the_result_says_so),
          CASE(the_database_goes_through_a_pipe_and_leaves_no_other_file))
