/* Real files whose figures were counted by another reader. */
#include "tests/files/checks.h"

static const char *recorded(const char *name)
{
    return corpus(text_of("recorded/%s.nettrace.gz", name));
}

static int64_t shop_lines(const json_t *report)
{
    return integer_member(find_row(member(report, "types"), "name", "Shop.Line"), "count");
}

TEST(whole_dumps_give_their_figures_from_the_trace_and_from_its_gcdump)
{
    static const struct {
        const char *name;
        int64_t objects, bytes, references;
    } rows[] = {
        {"shop-net8", 23591, 1105986, 46089},
        {"shop-net10-server-gc", 27011, 1350882, 54118},
        {"two-dumps", 26665, 1329482, 53454},
    };
    for (size_t i = 0; i < EP_COUNT_OF(rows); i++) {
        expect_success(run_gcdump("convert", recorded(rows[i].name), "-o", scratch("d")));
        for (const char *const *path = WORDS(recorded(rows[i].name), scratch("d.gcdump")); *path; path++) {
            json_t *report = gcdump_json("report", *path);
            assert_int_equal(integer_member(report, "objects"), rows[i].objects);
            assert_int_equal(integer_member(report, "bytes"), rows[i].bytes);
            assert_int_equal(integer_member(report, "references"), rows[i].references);
            assert_int_equal(shop_lines(report), 9000);
            assert_true(json_is_true(member(report, "complete")));
        }
    }
}

TEST(the_second_of_two_dumps_can_be_picked)
{
    assert_contains(expect_success(run_gcdump("info", recorded("two-dumps"))).err, "--dump N");
    json_t *report = gcdump_json("report", recorded("two-dumps"), "--dump", "2");
    assert_int_not_equal(integer_member(report, "objects"), 26665);
    assert_int_equal(shop_lines(report), 9000);
    assert_true(json_is_true(member(report, "complete")));
}

TEST(unnamed_types_are_explained_and_named_from_another_dump_of_the_process)
{
    assert_contains(expect_success(run_gcdump("convert", recorded("unnamed-types"), "-o", scratch("d"))).err,
                    "Type keyword");
    for (const char *const *path = WORDS(recorded("unnamed-types"), scratch("d.gcdump")); *path; path++) {
        json_t *report = gcdump_json("report", *path, "--names-from", recorded("two-dumps"));
        assert_int_equal(integer_member(report, "objects"), 26653);
        assert_int_equal(integer_member(report, "bytes"), 1329194);
        assert_int_equal(integer_member(report, "references"), 53454);
        assert_int_equal(shop_lines(report), 9000);
        assert_true(json_is_true(member(report, "complete")));
    }
}

TEST(an_overflowed_buffer_gives_a_census_that_is_marked_incomplete)
{
    expect_status(run_gcdump("convert", recorded("lost-events"), "-o", scratch("d")), 3);
    json_t *info = gcdump_json("info", scratch("d.gcdump"));
    assert_int_equal(integer_member(info, "objects"), 24339);
    assert_int_equal(integer_member(info, "bytes"), 1175332);
    assert_int_equal(integer_member(info, "edges_received"), 48759);
    assert_int_equal(integer_member(info, "dangling_references"), 3183);
    assert_true(json_is_false(member(info, "complete")));
    assert_int_equal(shop_lines(gcdump_json("report", scratch("d.gcdump"))), 8073);
}

static void check_public(const char *name, int64_t nodes, int64_t bytes, int64_t edges)
{
    json_t *info = gcdump_json("info", corpus(name));
    assert_int_equal(integer_member(info, "nodes"), nodes);
    assert_int_equal(integer_member(info, "bytes"), bytes);
    assert_int_equal(integer_member(info, "edges"), edges);
    assert_int_equal(integer_member(info, "pointer_size"), 4);
    assert_true(json_is_null(member(info, "complete")));
}

TEST(perfviews_own_files_give_their_figures)
{
    check_public("public/perfview-javascript.gcdump", 6482, 1009270, 15020);
    check_public("public/perfview-netfx-32bit.gcdump", 140391, 4147128, 235137);
    assert_contains(load_failure(corpus("public/perfview-no-heap-dump.nettrace.zip")), "record one with");
}

TEST_MAIN(CASE(whole_dumps_give_their_figures_from_the_trace_and_from_its_gcdump),
          CASE(the_second_of_two_dumps_can_be_picked),
          CASE(unnamed_types_are_explained_and_named_from_another_dump_of_the_process),
          CASE(an_overflowed_buffer_gives_a_census_that_is_marked_incomplete),
          CASE(perfviews_own_files_give_their_figures))
