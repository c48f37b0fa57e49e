/* Many dumps of a process that allocates as fast as it can. SOAK_DUMPS sets how many on each runtime. */
#include <signal.h>
#include <unistd.h>

#include "gcdump/sources/coreclr/memory_source.h"
#include "tests/memory/rooted.h"

static child *start_churning(const char *version, const char *setting)
{
    child *program = start_dotnet(version, setting, "DOTNET_GCgen0size=400000", ROOTED);
    child_say(program, "churn");
    child_await(program, "churning");
    return program;
}

static size_t open_descriptors(void)
{
    return strlen(expect_success(run_shell("ls /proc/%d/fd | tr -cd '\\n'", getpid())).out);
}

static void dump_often(child *program, long count)
{
    size_t descriptors = open_descriptors();
    for (long i = 0; i < count; i++) {
        gcd_heap heap;
        ep_error error;
        require_ok(gcd_memory_read(program->pid, NULL, &heap, &error), error);
        check_planted(&heap, 0);
        gcd_heap_free(&heap);
    }
    check_unharmed(program);
    assert_between(open_descriptors(), 0, descriptors + 6); /* The pipes of the program that counts. */
    assert_int_equal(process_status_kb(program->pid, "TracerPid"), 0);
    expect_success(child_finish(program));
}

static void every_dump_is_whole_and_exact(const char *version)
{
    const char *wanted = getenv("SOAK_DUMPS");
    long count = wanted ? strtol(wanted, NULL, 10) : strcmp(version, "10") == 0 ? 200 : 16;
    dump_often(start_churning(version, "DOTNET_gcServer=0"), count / 2);
    dump_often(start_churning(version, "DOTNET_gcServer=1"), count - count / 2);
}
TEST_EACH_RUNTIME(every_dump_is_whole_and_exact)

/* While the planted objects are young, some lie past a gap that an allocating thread has left. */
TEST(the_first_dumps_of_a_process_are_exact)
{
    for (int i = 0; i < 8; i++)
        dump_often(start_churning("10", i % 2 ? "DOTNET_gcServer=1" : "DOTNET_gcServer=0"), 2);
}

TEST(the_process_runs_on_wherever_the_command_is_killed_or_suspended)
{
    static const int signals[] = {SIGKILL, SIGSTOP, SIGINT, SIGKILL, SIGTERM};
    child *program = start_churning("10", "DOTNET_gcServer=0");
    uint64_t generator = test_seed(16);
    for (size_t i = 0; i < 25; i++) {
        child *command = child_start(WORDS(built("gcdump"), "collect", "-p", program->pid_text, "--method",
                                           "memory", "-o", scratch(text_of("%zu.gcdump", i))));
        usleep((useconds_t)random_below(&generator, 60000));
        int signal = signals[i % EP_COUNT_OF(signals)];
        kill(command->pid, signal);
        check_unharmed(program);
        kill(command->pid, SIGCONT);
        outcome result = child_finish(command);
        if (signal == SIGSTOP)
            expect_success(result);
        if (result.status == 0)
            check_planted(load_heap(scratch(text_of("%zu.gcdump", i))), 0);
    }
}

TEST_MAIN(ON_EACH_RUNTIME(every_dump_is_whole_and_exact), CASE(the_first_dumps_of_a_process_are_exact),
          CASE(the_process_runs_on_wherever_the_command_is_killed_or_suspended))
