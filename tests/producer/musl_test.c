/* The runtime library, built with musl. */
#include "tests/collect/targets.h"
#include "tests/producer/client.h"

static const char *musl_program(const char *name)
{
    const char *path = built(text_of("musl/%s", name));
    if (!file_exists(path))
        missing_tool("musl-gcc");
    assert_contains(expect_success(run_program("readelf", "-l", path)).out, "ld-musl");
    return path;
}

TEST(the_built_in_heap_is_dumped_in_place_and_forked_while_threads_allocate)
{
    for (int forks = 0; forks <= 1; forks++) {
        child *shop =
            start_ready(WORDS(forks ? "GCDUMP_SNAPSHOT=fork" : "GCDUMP_SNAPSHOT=", musl_program("shop-heap"),
                              SHOP_OBJECTS, "2"));
        for (int round = 0; round < 3; round++) {
            stream *dump = whole_dump_of(shop->pid);
            assert_int_equal(dump->facts.flags, forks ? EP_DUMP_FORKED : 0);
            check_shop_dump(dump->path, SHOP_CUSTOMERS);
        }
        expect_success(child_finish(shop));
    }
}

TEST(a_failure_has_the_systems_own_words)
{
    child *shop = start_ready(
        WORDS(text_of("GCDUMP_SPOOL_DIR=%s", scratch("absent")), musl_program("shop-heap"), "100"));
    outcome refused = run_gcdump("collect", "-p", shop->pid_text, "-o", scratch("none.gcdump"));
    assert_contains(expect_status(refused, 1).err, "absent: No such file or directory");
}

TEST(a_host_dumps_itself_on_a_signal_and_serves_from_a_forked_child)
{
    child *host = start_ready(WORDS(musl_program("moody-host"), "60000"));
    child_say(host, "dump-on-signal");
    assert_string_equal(child_await(host, "file "), "file written");
    assert_int_equal(integer_member(gcdump_json("info", scratch("inside.nettrace")), "objects"), 60000);

    child_say(host, "fork-and-serve");
    pid_t served = (pid_t)strtol(child_await(host, "child ") + strlen("child "), NULL, 10);
    assert_int_equal(whole_dump_of(served)->status.nodes, 60000);
}

/* The deadline is on the monotonic clock. Read on the wrong one it would have passed long ago. */
TEST(an_exit_waits_for_a_client_to_read_the_rest)
{
    child *host = start_ready(WORDS(musl_program("moody-host"), "600000"));
    stream *dump = stream_asking_for_dump(host->pid);
    require(stream_await(dump, EP_BULK_NODE, 1));
    child_say(host, "exit");
    stream_await_close(dump);
    assert_true(dump->ended && stream_is_whole(dump));
    expect_status(child_finish(host), 7);
}

TEST_MAIN(CASE(the_built_in_heap_is_dumped_in_place_and_forked_while_threads_allocate),
          CASE(a_failure_has_the_systems_own_words),
          CASE(a_host_dumps_itself_on_a_signal_and_serves_from_a_forked_child),
          CASE(an_exit_waits_for_a_client_to_read_the_rest))
