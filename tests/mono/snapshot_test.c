/* Forked dumps, dumps from inside, values and the heap's figures on Mono. */
#include "tests/mono/mono_host.h"
#include "tests/producer/client.h"

static int64_t count_of(const json_t *report, const char *type)
{
    return integer_member(type_row(report, type), "count");
}

TEST(a_forked_copy_gives_the_same_heap)
{
    child *program =
        start_mono("gcdump", "GCDUMP_SNAPSHOT=fork", "MONO_GC_PARAMS=nursery-size=4m,no-concurrent-sweep",
                   mono_program("Planted"));
    stream *dump = whole_dump_of(program->pid);
    assert_int_equal(dump->facts.flags, EP_DUMP_FORKED);
    json_t *report = gcdump_json("report", dump->path);
    assert_int_equal(count_of(report, "Planted.Old"), 5000);
    assert_int_equal(count_of(report, "Planted.Young"), 300);
    assert_int_equal(count_of(report, "Planted.Value"), 40);
    assert_int_equal(integer_member(gcdump_json("info", dump->path), "unrooted_objects"), 0);
}

TEST(where_a_copy_could_hang_the_heap_is_walked_in_place_and_the_way_round_is_named)
{
    const char *const settings[] = {"MONO_GC_PARAMS=", "MONO_GC_PARAMS=no-concurrent-sweep,concurrent-sweep"};
    for (size_t i = 0; i < EP_COUNT_OF(settings); i++) {
        stream *dump = whole_dump_of(
            start_mono("gcdump", "GCDUMP_SNAPSHOT=fork", settings[i], mono_program("Planted"))->pid);
        assert_int_equal(dump->facts.flags, 0);
        assert_contains(dump->note, "walked in place, because ");
        assert_contains(dump->note, "MONO_GC_PARAMS=no-concurrent-sweep");
    }
}

TEST(the_report_breaks_the_memory_down)
{
    json_t *report =
        gcdump_json("report", collect_from(start_mono("gcdump", mono_program("Planted")), "planted.gcdump"));
    json_t *gc = member(report, "gc"), *generations = member(gc, "generations");
    assert_int_equal(integer_member(gc, "committed_bytes") - integer_member(gc, "free_bytes"),
                     integer_member(report, "bytes"));
    int64_t large = integer_member(find_row(generations, "name", "large objects"), "live_bytes");
    assert_between((uint64_t)large, (uint64_t)20000 * 8, 300000);
    assert_true(integer_member(find_row(generations, "name", "major"), "live_bytes") > (int64_t)5000 * 72);
    assert_true(integer_member(find_row(generations, "name", "nursery"), "live_bytes") >
                0); /* What is pinned. */
}

TEST(strings_are_sent_only_when_values_are_asked_for)
{
    child *program = start_mono("gcdump", mono_program("Pause"), "400");
    assert_int_equal(whole_dump_of(program->pid)->seen[EP_BULK_TEXT], 0);
    stream *dump = stream_asking_for_values(program->pid);
    stream_stop(dump);
    assert_contains(stream_listing(dump), " Text=node 297 ");
}

TEST(a_program_dumps_itself_once_at_the_size_that_was_named)
{
    child *program =
        child_start(mono_words(text_of("gcdump:dumpat=24.5MB,dumpfile=%s/at-%%p.nettrace", scratch_folder()),
                               WORDS(mono_program("Growing"))));
    const char *path = scratch(text_of("at-%d.nettrace", program->pid));
    assert_string_equal(expect_success(child_finish(program)).err,
                        text_of("gcdump: the heap reached the size of dumpat, and was dumped to %s\n", path));
    json_t *report = gcdump_json("report", path);
    assert_true(json_is_true(member(report, "complete")));
    assert_between((uint64_t)integer_member(member(report, "gc"), "committed_bytes"), 49 << 19, 200 << 20);
    assert_contains(expect_success(run_gcdump("leaks", path)).out, "Growing.Program.Uploads");
}

TEST(a_bad_size_and_a_file_that_cannot_be_written_are_reported)
{
    assert_contains(run_words(mono_words("gcdump:dumpat=lots", WORDS(mono_program("Empty")))).err,
                    "ignoring dumpat=lots");
    outcome ended =
        run_words(mono_words(text_of("gcdump:dumpat=8m,dumpfile=%s", scratch("absent/a.nettrace")),
                             WORDS(mono_program("Growing"))));
    assert_contains(ended.err, "absent/a.nettrace: cannot create a file in that folder: No such file");
}

TEST_MAIN(CASE(a_forked_copy_gives_the_same_heap),
          CASE(where_a_copy_could_hang_the_heap_is_walked_in_place_and_the_way_round_is_named),
          CASE(the_report_breaks_the_memory_down), CASE(strings_are_sent_only_when_values_are_asked_for),
          CASE(a_program_dumps_itself_once_at_the_size_that_was_named),
          CASE(a_bad_size_and_a_file_that_cannot_be_written_are_reported))
