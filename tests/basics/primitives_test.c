#include "eventpipe/base/id_map.h"
#include "eventpipe/events/heap_events.h"
#include "tests/support/support.h"

TEST(a_cursor_keeps_its_first_failure_and_says_where_it_was)
{
    const uint8_t bytes[] = {9, 0, 1, 2, 3};
    ep_cursor cursor = ep_cursor_over(bytes, sizeof bytes, 100);
    assert_int_equal(ep_cursor_u16(&cursor, "count"), 9);
    assert_int_equal(ep_cursor_u32(&cursor, "size"), 0);
    assert_int_equal(ep_cursor_u8(&cursor, "flags"), 0);
    assert_null(ep_cursor_take(&cursor, SIZE_MAX, "rest"));
    ep_error error;
    assert_false(ep_cursor_check(&cursor, "the record", &error));
    assert_string_equal(error.message, "the record is damaged or cut short: bad size at byte 102");
}

TEST(varints_come_back_and_an_endless_one_is_refused)
{
    uint8_t bytes[16];
    for (unsigned bits = 0; bits < 64; bits++) {
        ep_buffer out = ep_buffer_over(bytes, sizeof bytes);
        ep_buffer_varint(&out, UINT64_MAX >> bits);
        ep_cursor in = ep_cursor_over(bytes, out.size, 0);
        assert_int_equal(ep_cursor_varint(&in, "value"), UINT64_MAX >> bits);
        assert_int_equal(ep_cursor_left(&in), 0);
    }
    memset(bytes, 0x80, sizeof bytes);
    ep_cursor in = ep_cursor_over(bytes, sizeof bytes, 0);
    ep_cursor_varint(&in, "value");
    assert_false(ep_cursor_ok(&in));
}

TEST(a_fixed_buffer_fails_for_good_until_it_is_rewound)
{
    uint8_t bytes[6];
    ep_buffer out = ep_buffer_over(bytes, sizeof bytes);
    ep_buffer_u32(&out, 1);
    ep_buffer_u32(&out, 2);
    ep_buffer_u8(&out, 3);
    assert_true(out.failed);
    assert_int_equal(out.size, 4);
    ep_buffer_rewind(&out, 0);
    ep_buffer_u16(&out, 0x0201);
    assert_false(out.failed);
    assert_memory_equal(bytes, "\x01\x02", 2);
}

static const char *through_utf16(const char *utf8)
{
    ep_buffer wide = ep_buffer_over(test_memory(256), 256);
    ep_buffer_utf16(&wide, ep_text_of(utf8));
    assert_int_equal(wide.size, 2 * ep_text_utf16_units(ep_text_of(utf8)));
    ep_buffer_u16(&wide, 0);
    ep_cursor in = ep_cursor_over(wide.bytes, wide.size, 0);
    return at_test_end(free, ep_text_copy(ep_cursor_utf16z(&in, "name")));
}

#define REPLACED "\xEF\xBF\xBD"

TEST(text_survives_utf16_and_what_is_invalid_is_replaced)
{
    assert_string_equal(through_utf16(""), "");
    assert_string_equal(through_utf16("aé€😀"), "aé€😀");
    assert_string_equal(through_utf16("a\xFFz"), "a" REPLACED "z");
    assert_string_equal(through_utf16("\xC0\x80"), REPLACED REPLACED);
    assert_string_equal(through_utf16("\xED\xA0\x80"), REPLACED REPLACED REPLACED);
    assert_string_equal(through_utf16("\xE2\x82"), REPLACED REPLACED);
    const uint8_t lone_surrogate[] = {0x3D, 0xD8, 'x', 0};
    assert_true(ep_text_equals((ep_text){lone_surrogate, sizeof lone_surrogate, true}, REPLACED "x"));
}

TEST(a_limit_never_cuts_a_surrogate_pair)
{
    assert_true(ep_text_equals(ep_text_limit(ep_text_of("a😀b"), 2), "a"));
    assert_true(ep_text_equals(ep_text_limit(ep_text_of("a😀b"), 3), "a😀"));
}

TEST(records_have_the_sizes_that_the_clr_gives_them)
{
    const size_t expected[][3] = {{4, 13, 28}, {8, 21, 32}};
    for (size_t i = 0; i < EP_COUNT_OF(expected); i++) {
        ep_buffer out = ep_buffer_over(test_memory(64), 64);
        ep_codec codec = ep_encoder(&out, 0);
        codec.pointer_size = (uint8_t)expected[i][0];
        ep_code_root_record(&codec, &(ep_root_record){0});
        assert_int_equal(out.size, expected[i][1]);
        ep_code_node_record(&codec, &(ep_node_record){0});
        assert_int_equal(out.size, expected[i][1] + expected[i][2]);
    }
}

static void free_map(void *map)
{
    ep_id_map_free(map);
}

TEST(an_id_map_agrees_with_a_plain_array_through_adds_and_removes)
{
    enum {
        KEYS = 300
    };
    uint64_t generator = test_seed(1), expected[KEYS] = {0};
    ep_id_map *map = at_test_end(free_map, test_memory(sizeof *map));
    for (uint64_t step = 1; step < 20000; step++) {
        uint64_t key = random_below(&generator, KEYS);
        const uint64_t *found = ep_id_map_find(map, key << 40);
        assert_int_equal(found ? *found : 0, expected[key]);
        if (found)
            ep_id_map_remove(map, key << 40);
        else
            require(ep_id_map_add(map, key << 40, step));
        expected[key] = found ? 0 : step;
    }
}

TEST_MAIN(CASE(a_cursor_keeps_its_first_failure_and_says_where_it_was),
          CASE(varints_come_back_and_an_endless_one_is_refused),
          CASE(a_fixed_buffer_fails_for_good_until_it_is_rewound),
          CASE(text_survives_utf16_and_what_is_invalid_is_replaced),
          CASE(a_limit_never_cuts_a_surrogate_pair), CASE(records_have_the_sizes_that_the_clr_gives_them),
          CASE(an_id_map_agrees_with_a_plain_array_through_adds_and_removes))
