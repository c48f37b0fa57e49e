/* The ticket, as GitHub's own renderer reads it; and text that goes to a pipe. */
#include "gcdump/report/table/escape.h"
#include "tests/fleet/pods.h"
#include "tests/viewer/viewer.h"

#define LONG_NAME                                                                                         \
    "Shop.Orders.Archive.Pending<System.Collections.Generic.Dictionary<System.String,System.Collections." \
    "Generic."                                                                                            \
    "List<Shop.Orders.Fulfilment.ShipmentOfSeveralParcels>>>"

#define markdown_of(...) expect_success(run_gcdump("leaks", __VA_ARGS__, "--format", "markdown")).out

static const char *const MARKUP[] = {
    "[link](http://example.com) ![image](x.png) <http://example.com> www.example.com a@example.com",
    "` `` ``` **bold** _em_ ~~gone~~ <b>tag</b> &lt; \\` [^1]",
    "a | b \\| c\n# heading\n\n- item\n```\n",
    "`",
    "(www.example.com). (*a*) http://example.com, @someone #12 :smile: $x$",
};

/* The names of the elements that it renders to, in order, but for code. */
static const char *structure_of(const char *markdown)
{
    write_whole_file(scratch("ticket.md"), markdown, strlen(markdown));
    return expect_success(run_shell("'%s' --unsafe -e table -e autolink -e strikethrough -e footnotes '%s' | "
                                    "grep -o '<[a-z!][a-z0-9]*' | grep -vx '<code' | tr -d '\\n'",
                                    tool_path("cmark-gfm"), scratch("ticket.md")))
        .out;
}

TEST(a_ticket_has_the_process_the_cause_and_each_suspect_whole_in_about_3_kb)
{
    save_pod_series(
        "pods", (pod_dump){"secret-host", .orders = 50, .version = "1.4.0", .order_type = LONG_NAME}, 100);
    const char *ticket = markdown_of(scratch("pods"));
    for (const char *const *part =
             WORDS("`Shop 1.4.0`, pid 1, on `.NET 10.0.1`",
                   "from 2026-01-01 00:00:00 UTC to 2026-01-01 00:30:00 UTC",
                   "**Cause.** The growth is in live objects", "+19.5 MB, about 39 MB an hour",
                   "### 1. `" LONG_NAME "`",
                   "`static Shop.Archive.Orders` → `" LONG_NAME "[]` → `" LONG_NAME "` (250)");
         *part; part++)
        assert_contains(ticket, *part);
    assert_lacks(ticket, "secret-host");
    assert_lacks(ticket, "hunter2");
    expect_status(run_gcdump("leaks", scratch("pods"), "--format", "markdown", "--max-growth", "1MB"), 4);
}

TEST(many_suspects_still_fit_unless_all_are_asked_for)
{
    save_leaky_series(30);
    assert_between(strlen(markdown_of(scratch_folder())), 2000, 3600);
    assert_contains(markdown_of(scratch_folder(), "--all"), "### 30. ");
}

TEST(contents_are_quoted_only_when_asked_for)
{
    save_pod_series("pods",
                    (pod_dump){"a", .orders = 50, .value = "card4111", .leaked_native_bytes = 20 << 20}, 100);
    assert_lacks(markdown_of(scratch("pods")), "card4111");
    const char *asked = markdown_of(scratch("pods"), "--values");
    assert_contains(asked, "**Values:** `card4111`");
    assert_contains(asked, "starts: `card4111`");
}

static const char *ticket_with(const char *folder, const char *text)
{
    for (uint64_t i = 0; i < 6; i++)
        SAVE_POD_DUMP(text_of("%s/%d.gcdump", folder, (int)i), text_of("%d%s", (int)i / 3, text), .minute = i,
                      .orders = 100 * (1 + i % 3), .version = text_of("%d%.40s", (int)i / 3, text),
                      .order_type = text, .value = text);
    return markdown_of(scratch(folder), "--values");
}

TEST(no_name_host_version_or_value_changes_the_structure_of_a_ticket)
{
    const char *expected = structure_of(ticket_with("plain", "Order"));
    assert_contains(expected, "<table");
    for (size_t i = 0; i < EP_COUNT_OF(MARKUP) + viewer_awkward_name_count; i++) {
        const char *text =
            i < EP_COUNT_OF(MARKUP) ? MARKUP[i] : viewer_awkward_names[i - EP_COUNT_OF(MARKUP)];
        const char *ticket = ticket_with(text_of("%zu", i), text);
        assert_string_equal(structure_of(ticket), expected);
        assert_lacks(ticket, "\x1b");
    }
}

TEST(random_punctuation_within_a_sentence_stays_text)
{
    static const char alphabet[] = "`` ()[]<>*_~\\|!#&;:.,+-'%@/aw1";
    uint64_t random = test_seed(5);
    ep_buffer page = {0}, expected = {0};
    for (int line = 0; line < 3000; line++) {
        char text[24] = "";
        for (size_t i = 0, size = random_below(&random, sizeof text); i < size; i++)
            text[i] = alphabet[random_below(&random, sizeof alphabet - 1)];
        ep_buffer_string(&page, "So ");
        (line % 4 ? gcd_escape_for_markdown : gcd_quote_for_markdown)(&page, text);
        ep_buffer_string(&page, " *ends*\n\n");
        ep_buffer_string(&expected, "<p<em");
    }
    assert_string_equal(structure_of(at_test_end(free, ep_buffer_take_string(&page))),
                        at_test_end(free, ep_buffer_take_string(&expected)));
}

TEST(in_a_pipe_names_stay_whole_and_a_long_one_widens_no_other_row)
{
    save_pod_series("pods", (pod_dump){"a", .orders = 50, .order_type = LONG_NAME}, 100);
    const char *first = scratch("pods/a/0.gcdump"), *last = scratch("pods/a/30.gcdump");
    const outcome results[] = {
        run_gcdump("leaks", scratch("pods"), "--explain"),
        run_gcdump("paths", last, "--type", "Pending"),
        run_gcdump("diff", first, last, "--by", "path"),
        run_gcdump("tree", last),
        run_gcdump("report", last),
        run_gcdump("query", last, "select name, bytes from types"),
    };
    for (size_t i = 0; i < EP_COUNT_OF(results); i++) {
        assert_contains(expect_success(results[i]).out, "Shop.Orders.Archive.Pending<");
        assert_contains(results[i].out, "List<Shop.Orders.Fulfilment.ShipmentOfSeveralParcels>>>");
        assert_lacks(results[i].out, text_of("%70s", ""));
    }
}

TEST_MAIN(CASE(a_ticket_has_the_process_the_cause_and_each_suspect_whole_in_about_3_kb),
          CASE(many_suspects_still_fit_unless_all_are_asked_for),
          CASE(contents_are_quoted_only_when_asked_for),
          CASE(no_name_host_version_or_value_changes_the_structure_of_a_ticket),
          CASE(random_punctuation_within_a_sentence_stays_text),
          CASE(in_a_pipe_names_stay_whole_and_a_long_one_widens_no_other_row))
