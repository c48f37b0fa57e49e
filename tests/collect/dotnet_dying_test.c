/* However and whenever the collector goes away, the process runs on and can be dumped again. */
#include <signal.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "tests/collect/runtimes.h"
#include "tests/collect/targets.h"

#define OUT scratch("out.gcdump")
#define OBJECTS "460000"
#define CUSTOMERS 20000
#define COLLECT(shop) built("gcdump"), "collect", "-p", (shop)->pid_text, "-o", OUT, "--method", "events"
/* The dump is many times this, so a runtime that waited for us would be left waiting. */
#define SMALL_BUFFER "--buffer-size", "2MB"

enum {
    BY_TIMEOUT = 0
};

static void check_runs(child *shop)
{
    child_say(shop, "");
    child_await(shop, "pause_ms=");
}

static void end_collector(child *shop, const char *sessions, int signal_number, uint64_t after_ns)
{
    const char *timeout = text_of(
        "%jums", (uintmax_t)(signal_number == BY_TIMEOUT ? after_ns / EP_MILLISECOND_NS + 1 : 600000));
    child *collector = child_start(WORDS(COLLECT(shop), SMALL_BUFFER, "--sessions", sessions, "-t", timeout));
    if (signal_number != BY_TIMEOUT) {
        usleep((useconds_t)(after_ns / 1000));
        kill(collector->pid, signal_number);
    }
    if (signal_number == SIGSTOP) {
        check_runs(shop);
        kill(collector->pid, SIGKILL);
    }
    child_finish(collector);
    check_runs(shop);
}

/* Each way of dying comes at moments that are spread over the time of a whole dump. DYING_MOMENTS asks for
 * more. */
static void check_survives(const char *version, const char *gc)
{
    static const int ways[] = {SIGKILL, SIGINT, BY_TIMEOUT, SIGTERM, SIGSTOP};
    const char *asked = getenv("DYING_MOMENTS");
    uint64_t deaths = EP_COUNT_OF(ways) * (asked ? strtoull(asked, NULL, 10) : 2);
    child *shop = start_dotnet(version, gc, dotnet_program("ShopHeap"), OBJECTS);
    uint64_t start = ep_now_ns();
    expect_success(run_program(COLLECT(shop), "--trace-only", "--sessions", "2"));
    uint64_t whole_ns = ep_now_ns() - start;
    for (uint64_t i = 0; i < deaths; i++)
        end_collector(shop, i % 2 ? "1" : "2", ways[i % EP_COUNT_OF(ways)],
                      whole_ns * (i + 1) / (deaths + 1));
    assert_lacks(expect_success(run_program(COLLECT(shop))).err, "warning");
    check_shop_dump(OUT, CUSTOMERS);
    expect_success(child_finish(shop));
}

#define WORKSTATION "COMPlus_gcServer=0"

TEST(dotnet_11_survives)
{
    check_survives("11", WORKSTATION);
}

TEST(dotnet_11_survives_under_server_gc)
{
    check_survives("11", "COMPlus_gcServer=1");
}

TEST(dotnet_10_survives)
{
    check_survives("10", WORKSTATION);
}

TEST(dotnet_9_survives)
{
    check_survives("9", WORKSTATION);
}

TEST(dotnet_8_survives)
{
    check_survives("8", WORKSTATION);
}

TEST(dotnet_6_survives)
{
    check_survives("6", WORKSTATION);
}

TEST(dotnet_core_3_1_survives)
{
    check_survives("3.1", WORKSTATION);
}

TEST_MAIN(CASE(dotnet_11_survives), CASE(dotnet_11_survives_under_server_gc), CASE(dotnet_10_survives),
          CASE(dotnet_9_survives), CASE(dotnet_8_survives), CASE(dotnet_6_survives),
          CASE(dotnet_core_3_1_survives))
