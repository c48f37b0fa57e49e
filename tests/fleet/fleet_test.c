/* Dumps of several processes: each is judged by itself, and nothing is claimed beyond the evidence. */
#include "tests/fleet/pods.h"

#define PODS scratch("pods")

static const char *host(int number)
{
    return text_of("shop-%d", number);
}

static json_t *only(const json_t *result, const char *key)
{
    assert_int_equal(json_array_size(member(result, key)), 1);
    return json_array_get(member(result, key), 0);
}

static outcome gate(const char *path, const char *limit)
{
    return run_gcdump("leaks", path, "--max-growth", limit);
}

/* The gain of 100 orders in a quarter of an hour is 39 MB an hour. */
static void save_twenty_pods(void)
{
    for (int i = 1; i <= 20; i++)
        save_pod_series("pods",
                        (pod_dump){host(i), .orders = 50 + (size_t)i, .version = i <= 17 ? "1.4.0" : "1.5.0"},
                        i <= 17 ? 100 : 0);
}

TEST(a_leak_in_many_pods_is_one_suspect_and_versions_stand_side_by_side)
{
    save_twenty_pods();
    outcome text = expect_success(run_gcdump("leaks", PODS, "--wide"));
    assert_contains(text.out, "in 17 of 20 processes, about 39 MB an hour");
    assert_contains(text.out, "Shop 1.4.0");
    assert_contains(text.out, "in 17 of 17, 39 MB an hour  in 0 of 3");
    assert_string_equal(text.err, "");

    json_t *result = gcdump_json("leaks", PODS);
    assert_int_equal(integer_member(result, "processes"), 20);
    assert_int_equal(integer_member(result, "dumps"), 60);
    assert_int_equal(integer_member(only(result, "suspects"), "processes"), 17);
    json_t *fixed = find_row(member(result, "versions"), "name", "Shop 1.5.0");
    assert_int_equal(integer_member(only(fixed, "findings"), "processes"), 0);
    assert_int_equal(integer_member(find_row(member(result, "by_process"), "name", "shop-18"), "heap_growth"),
                     0);
    assert_contains(expect_status(gate(PODS, "15MB"), 4).err, "Growth of 19.5 MB in shop-");
    expect_success(gate(PODS, "25MB")); /* The limit is for each, not for their sum. */
}

TEST(folders_archives_and_shuffled_files_give_one_result)
{
    for (int i = 1; i <= 4; i++)
        save_pod_series("pods", (pod_dump){host(i), .orders = 50}, i == 2 ? 100 : 0);
    const char *expected = expect_success(run_gcdump("leaks", PODS)).out;
    assert_contains(expected, "in 1 of 4 processes, about 39 MB an hour: shop-2");
    expect_success(run_shell("cd '%s' && tar czf all.tgz pods && mkdir mixed && cp -r pods/shop-1 mixed && "
                             "cp pods/shop-2/* mixed && tar cf mixed/rest.tar pods/shop-[34] && "
                             "tar cf mixed/logs.tar -T /dev/null",
                             scratch_folder()));
    for (const char *const *given =
             WORDS("all.tgz", "- < all.tgz", "mixed", "$(ls -r pods/*/*)", "pods all.tgz");
         *given; given++)
        assert_string_equal(
            expect_success(run_shell("cd '%s' && '%s' leaks %s", scratch_folder(), built("gcdump"), *given))
                .out,
            expected);
}

TEST(diff_takes_the_ends_of_an_archive)
{
    save_pod_series("pods", (pod_dump){"a", .orders = 50}, 100);
    expect_success(run_shell("cd '%s' && tar czf a.tgz pods", scratch_folder()));
    outcome result = expect_success(run_gcdump("diff", scratch("a.tgz"), "--format", "json"));
    assert_contains(result.err, "the first and the last of 3");
    assert_int_equal(integer_member(parse_json(result.out), "growth"), 200 * 100 * 1024);
    save_pod_series("pods", (pod_dump){"b", .orders = 50}, 0);
    assert_contains(expect_status(run_gcdump("diff", PODS), 2).err, "2 processes");
}

TEST(a_restart_neither_hides_a_leak_nor_makes_one)
{
    save_pod_series("pods", (pod_dump){"a", .orders = 50}, 100);
    save_pod_series("pods", (pod_dump){"a", .start = 9, .minute = 60, .orders = 10}, 0);
    json_t *result = gcdump_json("leaks", PODS);
    assert_int_equal(integer_member(only(result, "suspects"), "growth"), 200 * 100 * 1024);
    assert_int_equal(
        integer_member(find_row(member(result, "by_process"), "name", "pid 1 (run 2)"), "suspects"), 0);
    expect_status(gate(PODS, "10MB"), 4);

    for (uint64_t run = 0; run < 3; run++)
        save_pod_series("level", (pod_dump){"a", .start = run, .minute = 60 * run, .orders = 100 + 200 * run},
                        0);
    assert_int_equal(json_array_size(member(gcdump_json("leaks", scratch("level")), "suspects")), 0);
    expect_success(gate(scratch("level"), "1MB"));
    SAVE_POD_DUMP("level/late.gcdump", "a", .start = 7, .minute = 500, .orders = 2000);
    assert_contains(expect_success(gate(scratch("level"), "1MB")).err, "covers 3 of 4 processes");
}

TEST(an_incomplete_dump_of_any_process_keeps_the_gate_from_passing)
{
    save_pod_series("pods", (pod_dump){"a", .orders = 50}, 1);
    save_pod_series("pods", (pod_dump){"b", .orders = 50, .is_incomplete = true}, 0);
    expect_status(gate(PODS, "10MB"), 3);
}

static void save_peers(const char *folder, const pod_dump *pods, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        pod_dump pod = pods[i];
        pod.host = host((int)i + 1);
        save_pod_dump(text_of("%s/%zu.gcdump", folder, i + 1), pod);
    }
}

TEST(with_one_dump_each_a_holder_that_follows_age_is_a_suspect_of_medium_confidence)
{
    uint64_t random = test_seed(1);
    pod_dump pods[20];
    for (size_t i = 0; i < EP_COUNT_OF(pods); i++) {
        uint64_t hours = 1 + (7 * i) % 20;
        pods[i] = (pod_dump){.age_minutes = 60 * hours,
                             .orders = 20 * hours + random_below(&random, 10),
                             .uploads = 100 + random_below(&random, 100)};
    }
    save_peers("pods", pods, EP_COUNT_OF(pods));
    json_t *suspect = only(gcdump_json("leaks", PODS), "suspects");
    assert_string_equal(text_member(suspect, "type"), "Shop.Order");
    assert_string_equal(text_member(suspect, "confidence"), "medium");
    assert_true(json_is_null(member(suspect, "growth")));
    assert_between((uint64_t)json_number_value(member(suspect, "growth_per_hour")), 1900000, 2200000);
    assert_contains(expect_status(gate(PODS, "10MB"), 4).err, "from the youngest process to the oldest");
    expect_status(gate(PODS, "1GB"), 3);
}

static json_t *expect_no_suspect(const char *folder, const pod_dump *pods, size_t count)
{
    save_peers(folder, pods, count);
    json_t *result = gcdump_json("leaks", scratch(folder));
    assert_int_equal(json_array_size(member(result, "suspects")), 0);
    assert_true(json_is_null(member(result, "cause")));
    assert_contains(expect_status(gate(scratch(folder), "1MB"), 3).err, "cannot show that growth is within");
    return result;
}

TEST(sizes_that_merely_differ_are_no_evidence_and_the_gate_does_not_pass)
{
    pod_dump few[3], alike[8], shuffled[8], ageless[8];
    for (size_t i = 0; i < 8; i++) {
        size_t orders = 100 + 60 * i;
        few[i % 3] = (pod_dump){.age_minutes = 60 * (1 + i % 3), .orders = 150 * (1 + i % 3)};
        alike[i] = (pod_dump){.age_minutes = 600 + i, .orders = orders};
        shuffled[i] = (pod_dump){.age_minutes = 60 * (1 + (3 + 5 * i) % 8), .orders = orders};
        ageless[i] = (pod_dump){.orders = orders};
    }
    const json_t *results[] = {expect_no_suspect("few", few, 3), expect_no_suspect("alike", alike, 8),
                               expect_no_suspect("shuffled", shuffled, 8),
                               expect_no_suspect("ageless", ageless, 8)};
    for (size_t i = 0; i < EP_COUNT_OF(results); i++) {
        assert_contains(text_member(results[i], "verdict"), "no evidence");
        assert_string_equal(text_member(only(results[i], "differences"), "evidence"), "none");
    }
}

TEST(each_process_that_stands_apart_is_named_with_its_holder)
{
    pod_dump pods[10];
    for (size_t i = 0; i < EP_COUNT_OF(pods); i++)
        pods[i] =
            (pod_dump){.age_minutes = 600, .orders = i == 3 ? 900 : 50 + i, .uploads = i == 6 ? 400 : 20};
    json_t *differences = member(expect_no_suspect("pods", pods, EP_COUNT_OF(pods)), "differences");
    assert_contains(text_member(find_row(differences, "type", "Shop.Order"), "reason"), "87.9 MB in shop-4,");
    assert_contains(text_member(find_row(differences, "type", "Shop.Upload"), "reason"),
                    "39.1 MB in shop-7,");
}

TEST(a_younger_version_that_holds_less_is_not_taken_for_growth_with_age)
{
    pod_dump pods[12];
    for (size_t i = 0; i < EP_COUNT_OF(pods); i++)
        pods[i] = (pod_dump){
            .age_minutes = 60 * (i + 1), .orders = i < 6 ? 50 : 400, .version = i < 6 ? "2.0" : "1.0"};
    json_t *difference = only(expect_no_suspect("pods", pods, EP_COUNT_OF(pods)), "differences");
    assert_string_equal(text_member(difference, "evidence"), "version");
    assert_contains(text_member(difference, "reason"), "Shop 1.0 (6 processes)");
}

TEST(native_memory_is_merged_and_compared_by_age_too)
{
    pod_dump pods[6];
    for (size_t i = 0; i < EP_COUNT_OF(pods); i++) {
        pods[i] =
            (pod_dump){host((int)i), .age_minutes = 60 * (i + 1), .leaked_native_bytes = (i + 1) * 10 << 20};
        save_pod_series("series", (pod_dump){host((int)i), .leaked_native_bytes = i < 4 ? 10 << 20 : 0}, 0);
    }
    assert_contains(
        expect_status(run_gcdump("leaks", scratch("series"), "--wide", "--max-growth", "10MB"), 4).out,
        "a native leak: in 4 of 6 processes, about 40 MB an hour");
    save_peers("pods", pods, EP_COUNT_OF(pods));
    json_t *difference = only(gcdump_json("leaks", PODS), "differences");
    assert_string_equal(text_member(difference, "evidence"), "age");
    assert_contains(text_member(difference, "reason"), "about 10 MB an hour");
    expect_status(gate(PODS, "10MB"), 4);
}

TEST(the_time_to_the_limit_follows_from_the_dumps)
{
    save_pod_series("pods", (pod_dump){"a", .orders = 50}, 100);
    save_pod_series("level", (pod_dump){"a", .orders = 50}, 0);
    /* 429.6 MB are left, at 39.1 MB an hour. */
    assert_contains(expect_success(run_gcdump("leaks", PODS, "--wide")).out,
                    "limit of 512.0 MB will be reached in about 11 h");
    assert_true(json_is_null(member(gcdump_json("leaks", scratch("level")), "seconds_to_limit")));
}

TEST(three_real_healthy_pods_have_no_suspect)
{
    json_t *result = gcdump_json("leaks", corpus("libraries/healthy-pods.tar.xz"));
    assert_int_equal(integer_member(result, "processes"), 3);
    assert_int_equal(json_array_size(member(result, "suspects")), 0);
}

TEST_MAIN(CASE(a_leak_in_many_pods_is_one_suspect_and_versions_stand_side_by_side),
          CASE(folders_archives_and_shuffled_files_give_one_result), CASE(diff_takes_the_ends_of_an_archive),
          CASE(a_restart_neither_hides_a_leak_nor_makes_one),
          CASE(an_incomplete_dump_of_any_process_keeps_the_gate_from_passing),
          CASE(with_one_dump_each_a_holder_that_follows_age_is_a_suspect_of_medium_confidence),
          CASE(sizes_that_merely_differ_are_no_evidence_and_the_gate_does_not_pass),
          CASE(each_process_that_stands_apart_is_named_with_its_holder),
          CASE(a_younger_version_that_holds_less_is_not_taken_for_growth_with_age),
          CASE(native_memory_is_merged_and_compared_by_age_too),
          CASE(the_time_to_the_limit_follows_from_the_dumps), CASE(three_real_healthy_pods_have_no_suspect))
