/* A heap that is large enough for every stage to use its threads, which is what ThreadSanitizer needs to see.
 */
#include <sched.h>

#include "tests/memory/rooted.h"

static const char *checksum_of(const char *prefix, const char *arguments)
{
    return expect_success(run_shell("cd '%s' && %s '%s' %s | cksum", scratch_folder(), prefix,
                                    built("gcdump"), arguments))
        .out;
}

/* There a pipeline starts no helpers. */
static void check_same_on_one_core(const char *arguments)
{
    assert_string_equal(checksum_of("", arguments),
                        checksum_of(text_of("taskset -c %d", sched_getcpu()), arguments));
}

TEST(each_method_and_each_reader_gives_on_all_cores_what_it_gives_on_one)
{
    child *program = start_dotnet("10", dotnet_program("AppHeap"), "250000");
    for (const char *const *method = WORDS("events", "memory", "core"); *method; method++) {
        const char *dump = scratch(text_of("%s.gcdump", *method));
        bool by_events = **method == 'e';
        expect_success(run_gcdump("collect", "-p", program->pid_text, "-o", dump, "--method", *method,
                                  by_events ? "--keep-trace" : NULL, scratch("events.nettrace")));
        const json_t *info = gcdump_json("info", dump);
        assert_true(json_is_true(member(info, "field_names")));
        assert_between(integer_member(info, "objects"), 200000, 400000);
        child_say(program, "grow");
        child_await(program, "pause_ms");
    }
    check_same_on_one_core("report events.nettrace --format json");
    check_same_on_one_core("leaks events.gcdump memory.gcdump core.gcdump --format json");
    check_same_on_one_core("html memory.gcdump core.gcdump -o -");
    check_same_on_one_core("export memory.gcdump --to heapsnapshot -o -");
}

TEST_MAIN(CASE(each_method_and_each_reader_gives_on_all_cores_what_it_gives_on_one))
