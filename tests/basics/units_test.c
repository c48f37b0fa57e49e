#include "gcdump/base/units.h"
#include "tests/support/support.h"

#define MB (UINT64_C(1) << 20)
#define SECOND UINT64_C(1000000000)
#define REFUSED UINT64_MAX

typedef struct reading {
    const char *typed;
    uint64_t value;
} reading;

static void check_readings(bool (*parse)(const char *, uint64_t *, ep_error *), const reading *readings)
{
    for (; readings->typed; readings++) {
        uint64_t value = 0;
        ep_error error;
        if (!parse(readings->typed, &value, &error)) {
            assert_contains(error.message, readings->typed);
            value = REFUSED;
        }
        if (value != readings->value)
            test_fail("'%s' was read as %llu", readings->typed, (unsigned long long)value);
    }
}

static bool parse_bytes(const char *text, uint64_t *bytes, ep_error *error)
{
    return gcd_parse_bytes(text, 1, bytes, error);
}

TEST(sizes_are_read_as_people_type_them_and_doubtful_ones_are_refused)
{
    check_readings(parse_bytes, (const reading[]){{"500MB", 500 * MB},
                                                  {"1.5g", 1536 * MB},
                                                  {" 2 GiB ", 2048 * MB},
                                                  {"512Mi", 512 * MB},
                                                  {"1\xC2\xA0MB", MB},
                                                  {".5m", MB / 2},
                                                  {"1,024 kB", MB},
                                                  {"77", 77},
                                                  {"1,5g", REFUSED},
                                                  {"0,500g", REFUSED},
                                                  {"-1", REFUSED},
                                                  {"", REFUSED},
                                                  {"MB", REFUSED},
                                                  {"1 000", REFUSED},
                                                  {"5 parsecs", REFUSED},
                                                  {"99999999999t", REFUSED},
                                                  {0}});
}

TEST(durations_are_read_as_people_type_them_and_doubtful_ones_are_refused)
{
    check_readings(gcd_parse_duration, (const reading[]){{"90s", 90 * SECOND},
                                                         {"5m", 300 * SECOND},
                                                         {"30", 30 * SECOND},
                                                         {"1h30m", 5400 * SECOND},
                                                         {"1 h 30 min", 5400 * SECOND},
                                                         {"250ms", SECOND / 4},
                                                         {"0.5 Minutes", 30 * SECOND},
                                                         {"00:01:30", 90 * SECOND},
                                                         {"01:00:00:00", 86400 * SECOND},
                                                         {"1:30", REFUSED},
                                                         {"1h30", REFUSED},
                                                         {"1 30m", REFUSED},
                                                         {"1:2:3:4:5", REFUSED},
                                                         {"soon", REFUSED},
                                                         {"", REFUSED},
                                                         {0}});
}

TEST(counts_take_groups_and_hexadecimal)
{
    check_readings(gcd_parse_count, (const reading[]){{"20", 20},
                                                      {"010", 10},
                                                      {"1,000,000", 1000000},
                                                      {"1.5k", 1500},
                                                      {"0x7F00", 0x7F00},
                                                      {"1.000", REFUSED},
                                                      {"0x", REFUSED},
                                                      {"0x1ffffffffffffffff", REFUSED},
                                                      {"-3", REFUSED},
                                                      {0}});
}

TEST(figures_are_written_with_units_and_never_round_up_to_the_next_unit)
{
    assert_string_equal(gcd_count_text(999).text, "999");
    assert_string_equal(gcd_count_text(UINT64_MAX).text, "18,446,744,073,709,551,615");
    assert_string_equal(gcd_bytes_text(1023).text, "1023 B");
    assert_string_equal(gcd_bytes_text(MB - 1).text, "1.0 MB");
    assert_string_equal(gcd_bytes_text(UINT64_MAX).text, "16.0 EB");
    assert_string_equal(gcd_duration_text(1500000).text, "1.5 ms");
    assert_string_equal(gcd_duration_text(SECOND - 1).text, "1 s");
    assert_string_equal(gcd_duration_text(200 * SECOND).text, "3 min 20 s");
    assert_string_equal(gcd_duration_text(7200 * SECOND).text, "2 h");
    assert_string_equal(gcd_share_text(1e-6).text, "<0.1%");
}

TEST_MAIN(CASE(sizes_are_read_as_people_type_them_and_doubtful_ones_are_refused),
          CASE(durations_are_read_as_people_type_them_and_doubtful_ones_are_refused),
          CASE(counts_take_groups_and_hexadecimal),
          CASE(figures_are_written_with_units_and_never_round_up_to_the_next_unit))
