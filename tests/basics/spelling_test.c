/* The names that compilers make, read back as the programmer wrote them. */
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/base/spelling.h"
#include "tests/support/support.h"

static void expect_span(gcd_span span, const char *wanted)
{
    assert_string_equal(text_of("%.*s", (int)span.size, span.start), wanted);
}

static void expect_text(ep_buffer *buffer, const char *wanted)
{
    expect_span((gcd_span){(const char *)buffer->bytes, buffer->size}, wanted);
    ep_buffer_free(buffer);
}

TEST(a_field_has_one_written_name_whichever_compiler_made_it)
{
    static const char *const cases[][2] = {
        {"<Total>k__BackingField", "Total"},
        {"<name>P", "name"},
        {"<order>5__2", "order"},
        {"<Id>i__Field", "Id"},
        {"<>4__this", "this"},
        {"$VB$Local_cart", "cart"},
        {"total@12", "total"},
        {"<>1__state", "<>1__state"},
        {"@items", "@items"},
        {"", ""},
    };
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++)
        expect_span(gcd_field_as_written(cases[i][0]), cases[i][1]);
}

TEST(a_frame_and_a_waiting_task_give_a_method_the_same_name)
{
    static const char *const cases[][2] = {
        {"Shop.Cart+<Add>d__2", "Shop.Cart.Add"},
        {"Shop.Cart+<<Add>g__Check|2_0>d", "Shop.Cart.Add.Check"},
        {"Shop.Cart+<>c+<<Add>b__2_0>d", "Shop.Cart.Add (lambda)"},
        {"Program+<<Main>$>d__0", "Program.Main"},
        {"Shop.Cart+<Shop-IStore<T>-Load>d__3", "Shop.Cart.Shop-IStore<T>-Load"},
    };
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++) {
        ep_buffer name = {0};
        if (gcd_put_source_method(&name, text_of("%s.MoveNext()", cases[i][0])))
            ep_buffer_string(&name, " (lambda)");
        expect_text(&name, cases[i][1]);
        gcd_async_method_name(&name, text_of("AsyncStateMachineBox<System.Int32,%s>", cases[i][0]));
        expect_text(&name, cases[i][1]);
    }
}

TEST(separators_inside_brackets_do_not_count_and_an_open_bracket_runs_to_the_end)
{
    static const char *const cases[][2] = {
        {"System.List<Shop.Order+Line>", "List"},
        {"Shop.Cart<A.B>+Entry[C.D][]", "Entry"},
        {"Shop.Cart+<>c__DisplayClass1<T>", "<>c__DisplayClass1"},
        {"Shop.Cart<A.B", "Cart"},
        {"Shop.<A.B", "<A.B"},
        {"A>.B", "B"},
        {"", ""},
    };
    for (size_t i = 0; i < EP_COUNT_OF(cases); i++)
        expect_span(gcd_simple_name(cases[i][0]), cases[i][1]);
}

TEST_MAIN(CASE(a_field_has_one_written_name_whichever_compiler_made_it),
          CASE(a_frame_and_a_waiting_task_give_a_method_the_same_name),
          CASE(separators_inside_brackets_do_not_count_and_an_open_bracket_runs_to_the_end))
