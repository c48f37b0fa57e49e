#include "gcdump/sources/trace/frame_names.h"
#include "tests/service/sampled.h"

enum {
    CONCAT,
    PLACE,
    MAIN,
    LOG,
};

static ep_buffer *packed_shop(void)
{
    gcd_frame frames[] = {[CONCAT] = {"System.String.Concat", "CoreLib.dll"},
                          [PLACE] = {"Shop.Orders.Place", "Shop.dll"},
                          [MAIN] = {"Shop.Program.Main", "Shop.dll"},
                          [LOG] = {"Logger.Write", "Logger.dll"}};
    gcd_allocation_stack stacks[] = {
        {.samples = 6, .bytes = 600, .frames = {CONCAT, LOG}, .frame_count = 2},
        {.samples = 1, .bytes = 100, .frames = {PLACE}, .frame_count = 1},
        {.samples = 2, .bytes = 200, .frames = {CONCAT, PLACE, LOG, MAIN}, .frame_count = 4},
        {.samples = 1, .bytes = 50, .frames = {PLACE}, .frame_count = 1},
    };
    gcd_allocated_type types[] = {
        {.name = "System.String", .samples = 10, .bytes = 1000, .first_stack = 0, .stack_count = 3},
        {.name = "Shop.Orders+Order", .samples = 1, .bytes = 50, .first_stack = 3, .stack_count = 1},
    };
    const gcd_allocations allocations = {.duration_ns = 5,
                                         .frames = frames,
                                         .frame_count = EP_COUNT_OF(frames),
                                         .types = types,
                                         .type_count = EP_COUNT_OF(types),
                                         .stacks = stacks,
                                         .stack_count = EP_COUNT_OF(stacks)};
    ep_buffer *bytes = test_buffer();
    gcd_allocations_pack(&allocations, bytes);
    return bytes;
}

static int percent(double share)
{
    return (int)(share * 100 + 0.5);
}

TEST(stacks_merge_at_the_applications_innermost_frame_which_comes_first)
{
    found_sites found = sites_of(unpacked(packed_shop()), "Shop", WORDS("System.String"));
    assert_int_equal(found.count, 2);
    const gcd_site *own = &found.sites[0];
    assert_int_equal(percent(own->share), 30);
    assert_int_equal(own->samples, 3);
    assert_int_equal(own->own_count, 2);
    assert_int_equal(own->frame_count, 4);
    assert_string_equal(own->frames[0]->method, "Shop.Orders.Place");
    assert_string_equal(own->frames[1]->method, "Shop.Program.Main");
    assert_string_equal(own->frames[2]->method, "System.String.Concat");
    assert_int_equal(percent(found.sites[1].share), 60);
    assert_int_equal(found.sites[1].own_count, 0);
}

TEST(each_sampled_type_weighs_the_same)
{
    const gcd_allocations *allocations = unpacked(packed_shop());
    found_sites found = sites_of(allocations, "Shop", WORDS("Order", "System.String", "Shop.NeverSampled"));
    assert_int_equal(percent(found.sites[0].share), 65);
    assert_int_equal(sites_of(allocations, "Shop", WORDS("Shop.NeverSampled")).count, 0);
}

TEST(a_dumps_names_match_the_runtimes_spelling)
{
    assert_true(gcd_is_same_type("A.List`1[System.String[]]", "A.List<System.String[]>"));
    assert_true(gcd_is_same_type("A.Map`2+Entry[A.B+C,System.Int32][]", "Entry<C,System.Int32>[]"));
    assert_true(gcd_is_same_type("A.Map`2+Entry[A.B+C,System.Int32][]", "A.Map+Entry<A.B+C,System.Int32>[]"));
    assert_true(gcd_is_same_type("A.Box`1[A.Shop+<Place>d__3]", "A.Box<<Place>d__3>"));
    assert_true(gcd_is_same_type("Scratch", "Shop.Formatter+Scratch"));
    assert_false(gcd_is_same_type("Shop.Order", "Order"));
    assert_false(gcd_is_same_type("Shop.Cart+BackOrder", "Order"));
    assert_false(gcd_is_same_type("Shop.Order[]", "Shop.Order"));
    assert_false(gcd_is_same_type("Shop.Order", "Shop.Order[]"));
    assert_false(gcd_is_same_type("A.List`1[System.Int32]", "A.List<System.Int64>"));
}

TEST(generated_code_takes_the_name_of_its_method)
{
    static const char *const names[][2] = {
        {"Shop.Cart.Add(int32,class System.String[])", "Shop.Cart.Add"},
        {"Shop.Cart..ctor()", "Shop.Cart..ctor"},
        {"Shop.Cart+<Add>d__2.MoveNext()", "Shop.Cart.Add"},
        {"Shop.Cart+<>c__DisplayClass2_0.<Add>b__0()", "Shop.Cart.Add"},
        {"Shop.Cart+<>c+<<Add>b__2_0>d.MoveNext()", "Shop.Cart.Add"},
        {"Shop.Cart.<Add>g__Check|2_0()", "Shop.Cart.Add.Check"},
        {"A.Builder`1+Box`1[System.__Canon,Shop.Cart+<Add>d__2].MoveNext()", "A.Builder+Box.MoveNext"},
        {"Shop.Cart+<>c..cctor()", "Shop.Cart+<>c..cctor"},
        {"", ""},
    };
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        ep_buffer *out = test_buffer();
        gcd_put_source_method(out, names[i][0]);
        ep_buffer_u8(out, 0);
        assert_string_equal((const char *)out->bytes, names[i][1]);
    }
}

TEST(an_attachment_cut_at_any_byte_is_refused)
{
    const ep_buffer *whole = packed_shop();
    for (size_t size = 0; size < whole->size; size++) {
        gcd_allocations allocations;
        ep_error error;
        void *cut = memcpy(test_memory(size + 1), whole->bytes, size);
        assert_false(gcd_allocations_unpack(cut, size, &allocations, &error));
        assert_int_equal(error.status, EP_E_MALFORMED);
    }
}

TEST(a_frame_outside_the_table_is_refused)
{
    ep_buffer *bytes = packed_shop();
    bytes->bytes[bytes->size - 1] = LOG + 1;
    gcd_allocations allocations;
    ep_error error;
    assert_false(gcd_allocations_unpack(bytes->bytes, bytes->size, &allocations, &error));
    assert_contains(error.message, "bad frame index");
}

TEST_MAIN(CASE(stacks_merge_at_the_applications_innermost_frame_which_comes_first),
          CASE(each_sampled_type_weighs_the_same), CASE(a_dumps_names_match_the_runtimes_spelling),
          CASE(generated_code_takes_the_name_of_its_method), CASE(an_attachment_cut_at_any_byte_is_refused),
          CASE(a_frame_outside_the_table_is_refused))
