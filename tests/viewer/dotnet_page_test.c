/* What only a real runtime's dumps hold reaches the page and the ticket: lines of code, samples and state. */
#include "tests/collect/targets.h"
#include "tests/viewer/page_heaps.h"

static void serve_a_round(child *service)
{
    child_say(service, "");
    child_await(service, "done");
}

TEST(the_page_and_the_ticket_give_the_line_and_the_state_of_a_leak)
{
    child *service = start_ready(WORDS(tool_path("dotnet"), dotnet_program("Leaks"), "static-collection"));
    for (int dump = 1; dump <= 3; dump++) {
        serve_a_round(service);
        expect_success(run_gcdump("collect", "-p", service->pid_text, "--method", "memory", "-o",
                                  scratch(text_of("%d.gcdump", dump))));
    }
    const char *line = "Leaks/Containers.cs:", *items = "The collection has 3,000 items";
    const char *ticket = expect_success(run_gcdump("leaks", scratch_folder(), "--format", "markdown")).out;
    assert_contains(ticket, text_of("**Added at:** `%s", line));
    assert_contains(ticket, items);
    make_report(scratch_folder());
    for (const char *const *place = WORDS("#answer", ".suspect-card"); *place; place++)
        viewer_check_in_browser(WORDS(report_path(), "shows", *place, text_of("Added at %s", line), items));
    viewer_check_in_browser(WORDS(report_path(), "shows", "#type-table", "Leaks.dll 1.0.0"));
}

TEST_MAIN(CASE(the_page_and_the_ticket_give_the_line_and_the_state_of_a_leak))
