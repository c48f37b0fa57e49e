#include <fcntl.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/code/fake_host.h"

enum {
    BOTH = GCRT_FEATURE_PERF_MAP | GCRT_FEATURE_JITDUMP
};

static const char *map_path(pid_t pid)
{
    return scratch(text_of("perf-%d.map", pid));
}

static const char *jitdump_path(pid_t pid)
{
    return scratch(text_of("jit-%d.dump", pid));
}

static void start_host(uint64_t features)
{
    start_fake_host((gcrt_options){.features = features, .perf_folder = scratch_folder()});
}

static const char *take_string(ep_cursor *in)
{
    const char *text = (const char *)in->bytes + in->position;
    ep_cursor_take(in, strnlen(text, ep_cursor_left(in)) + 1, "text");
    return text;
}

static void describe_lines(ep_cursor *record, ep_buffer *out)
{
    uint64_t code = ep_cursor_u64(record, "code");
    ep_buffer_string(out, "lines");
    for (uint64_t count = ep_cursor_u64(record, "count"); count && ep_cursor_ok(record); count--) {
        uint64_t offset = ep_cursor_u64(record, "address") - code;
        uint32_t line = ep_cursor_u32(record, "line");
        assert_int_equal(ep_cursor_u32(record, "discriminator"), 0);
        ep_buffer_printf(out, " +%" PRIu64 "=%s:%u", offset, take_string(record), line);
    }
}

static void describe_load(ep_cursor *record, pid_t pid, ep_buffer *out)
{
    assert_int_equal(ep_cursor_u32(record, "pid"), pid);
    ep_cursor_u32(record, "thread");
    uint64_t code = ep_cursor_u64(record, "vma");
    assert_int_equal(ep_cursor_u64(record, "code"), code);
    assert_int_equal(ep_cursor_u64(record, "size"), FAKE_METHOD_SIZE);
    uint64_t index = ep_cursor_u64(record, "index");
    ep_buffer_printf(out, "load %" PRIu64 " %s", index, take_string(record));
    const uint8_t *bytes = ep_cursor_take(record, FAKE_METHOD_SIZE, "code");
    require(bytes);
    assert_memory_equal(bytes, (const void *)(uintptr_t)code, FAKE_METHOD_SIZE);
}

/* A line for each record. Checks the header, and that each record is exactly as long as it says. */
static const char *describe_jitdump(pid_t pid)
{
    size_t size;
    const char *bytes = read_whole_file(jitdump_path(pid), &size);
    ep_cursor in = ep_cursor_over(bytes, size, 0);
    require(ep_cursor_take(&in, 40, "header"));
    assert_memory_equal(bytes, "DTiJ\1\0\0\0\x28\0\0\0", 12);
    ep_buffer out = {0};
    while (ep_cursor_left(&in)) {
        uint32_t kind = ep_cursor_u32(&in, "kind"), rest = ep_cursor_u32(&in, "size") - 16;
        assert_true(ep_cursor_u64(&in, "timestamp") > 0);
        ep_cursor record = ep_cursor_over(ep_cursor_take(&in, rest, "record"), rest, 0);
        require(ep_cursor_ok(&in));
        if (kind == 2)
            describe_lines(&record, &out);
        else
            describe_load(&record, pid, &out);
        assert_true(ep_cursor_ok(&record) && ep_cursor_left(&record) == 0);
        ep_buffer_u8(&out, '\n');
    }
    return at_test_end(free, ep_buffer_take_string(&out));
}

static uint32_t enable_perf_map(uint32_t mode)
{
    ep_buffer message = {0};
    ep_ipc_encode_u32(&message, EP_IPC_ENABLE_PERF_MAP, mode);
    return send_command(getpid(), message);
}

TEST(line_tables_precede_their_loads_and_a_method_without_lines_has_none)
{
    const gcrt_code_position positions[] = {
        {0, 0, 10, "a.cs"}, {4, 1, 0, NULL}, {8, 2, 11, "a.cs"}, {20, 3, 5, "b.cs"}};
    gcrt_method with_lines = fake_method(0, "Lines"), with_map_alone = fake_method(1, "Map");
    with_lines.positions = positions;
    with_lines.position_count = 4;
    with_map_alone.positions = &positions[1];
    with_map_alone.position_count = 1;
    memset(fake_code(0), 0x90, FAKE_METHOD_SIZE);
    start_host(BOTH);
    assert_int_equal(gcrt_method_loaded(&with_lines), GCRT_OK);
    assert_int_equal(gcrt_method_loaded(&with_map_alone), GCRT_OK);
    load_fake_method(2, "Two\nlines");

    assert_string_equal(describe_jitdump(getpid()), "lines +0=a.cs:10 +8=a.cs:11 +20=b.cs:5 +32=b.cs:5\n"
                                                    "load 1 Shop.Order.Lines(int)\n"
                                                    "load 2 Shop.Order.Map(int)\n"
                                                    "load 3 Shop.Order.Two?lines(int)\n");
    assert_contains(read_whole_file(map_path(getpid()), NULL),
                    text_of("\n%" PRIxPTR " 20 Shop.Order.Two?lines(int)\n", (uintptr_t)fake_code(2)));
    assert_contains(read_whole_file("/proc/self/maps", NULL), jitdump_path(getpid()));
}

TEST(the_command_catches_up_on_earlier_methods_and_writes_none_twice)
{
    start_host(0);
    load_fake_method(0, "Before");
    assert_false(file_exists(jitdump_path(getpid())));
    assert_int_equal(enable_perf_map(2), 0);
    assert_int_equal(gcrt_features(), GCRT_FEATURE_JITDUMP);
    assert_false(file_exists(map_path(getpid())));

    assert_int_equal(ask(getpid(), EP_IPC_DISABLE_PERF_MAP).error, 0);
    load_fake_method(1, "WhileOff");
    assert_lacks(describe_jitdump(getpid()), "WhileOff");
    assert_int_equal(enable_perf_map(1), 0);
    assert_string_equal(describe_jitdump(getpid()),
                        "load 1 Shop.Order.Before(int)\nload 2 Shop.Order.WhileOff(int)\n");
    assert_contains(read_whole_file(map_path(getpid()), NULL), "Before");

    assert_int_equal(enable_perf_map(4), EP_HRESULT_INVALID_ARGUMENT);
    assert_int_equal(ask(getpid(), EP_IPC_ENABLE_PERF_MAP).error, EP_HRESULT_BAD_ENCODING);
    assert_int_equal(gcrt_features(), BOTH);
}

TEST(the_environment_overrides_the_hosts_options)
{
    const uint64_t expected[] = {0, BOTH, GCRT_FEATURE_JITDUMP, GCRT_FEATURE_PERF_MAP};
    setenv("DOTNET_PerfMapJitDumpPath", scratch_folder(), 1);
    for (size_t mode = 0; mode < EP_COUNT_OF(expected); mode++) {
        setenv("DOTNET_PerfMapEnabled", text_of("%zu", mode), 1);
        start_fake_host((gcrt_options){.features = GCRT_FEATURE_JITDUMP, .perf_folder = "/nonexistent"});
        assert_int_equal(gcrt_features(), expected[mode]);
        gcrt_stop();
    }
    unsetenv("DOTNET_PerfMapEnabled");
    unsetenv("DOTNET_PerfMapJitDumpPath");
    assert_true(file_exists(map_path(getpid())));
}

TEST(a_folder_that_cannot_be_written_fails_the_start_with_advice)
{
    gcrt_options options = {
        .struct_size = sizeof options, .features = BOTH, .perf_folder = scratch("missing")};
    assert_int_equal(gcrt_start(&options), GCRT_E_SYSTEM);
    assert_contains(gcrt_error_message(), scratch("missing"));
    assert_contains(gcrt_error_message(), "DOTNET_PerfMapJitDumpPath");
    assert_int_equal(gcrt_features(), 0);
}

TEST(a_link_in_the_files_place_is_not_written_through)
{
    write_whole_file(scratch("precious"), "intact", 6);
    require(symlink(scratch("precious"), map_path(getpid())) == 0);
    start_host(GCRT_FEATURE_PERF_MAP);
    load_fake_method(0, "Total");

    struct stat status;
    assert_string_equal(read_whole_file(scratch("precious"), NULL), "intact");
    require(lstat(map_path(getpid()), &status) == 0);
    assert_int_equal(status.st_mode, S_IFREG | 0600);
}

TEST(no_file_or_socket_takes_the_place_of_a_standard_stream_that_the_host_has_closed)
{
    int input = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    start_host(BOTH);
    bool taken = fcntl(STDIN_FILENO, F_GETFD) >= 0;
    gcrt_stop();
    dup2(input, STDIN_FILENO);
    close(input);
    assert_false(taken);
}

TEST(a_method_that_cannot_be_written_is_left_out_whole_and_the_host_lives)
{
    start_host(GCRT_FEATURE_JITDUMP);
    gcrt_method unreadable = fake_method(5, "Unreadable");
    unreadable.code = (const void *)16;
    assert_int_equal(gcrt_method_loaded(&unreadable), GCRT_OK);
    gcrt_code_freed(unreadable.code, 1);

    struct rlimit before;
    require(getrlimit(RLIMIT_FSIZE, &before) == 0);
    require(setrlimit(RLIMIT_FSIZE, &(struct rlimit){200, before.rlim_max}) == 0);
    load_fake_method(0, "Fits");
    load_fake_method(1, "TooMuch");
    require(setrlimit(RLIMIT_FSIZE, &before) == 0);
    assert_string_equal(describe_jitdump(getpid()), "load 2 Shop.Order.Fits(int)\n");
}

TEST(the_child_of_a_fork_gets_files_of_its_own)
{
#ifdef __SANITIZE_THREAD__
    skip_because("ThreadSanitizer cannot start threads after a fork");
#endif
    start_host(GCRT_FEATURE_JITDUMP);
    load_fake_method(0, "Shared");
    gcrt_options options = {
        .struct_size = sizeof options, .features = GCRT_FEATURE_JITDUMP, .perf_folder = scratch_folder()};
    pid_t forked = fork();
    if (forked == 0) {
        gcrt_method method = fake_method(1, "ChildOnly");
        _exit(gcrt_method_loaded(&method) != GCRT_OK || gcrt_start(&options) != GCRT_OK);
    }
    int status = -1;
    require(waitpid(forked, &status, 0) == forked && status == 0);
    assert_string_equal(describe_jitdump(getpid()), "load 1 Shop.Order.Shared(int)\n");
    assert_string_equal(describe_jitdump(forked),
                        "load 1 Shop.Order.Shared(int)\nload 2 Shop.Order.ChildOnly(int)\n");
}

TEST_MAIN(CASE(line_tables_precede_their_loads_and_a_method_without_lines_has_none),
          CASE(the_command_catches_up_on_earlier_methods_and_writes_none_twice),
          CASE(the_environment_overrides_the_hosts_options),
          CASE(a_folder_that_cannot_be_written_fails_the_start_with_advice),
          CASE(a_link_in_the_files_place_is_not_written_through),
          CASE(no_file_or_socket_takes_the_place_of_a_standard_stream_that_the_host_has_closed),
          CASE(a_method_that_cannot_be_written_is_left_out_whole_and_the_host_lives),
          CASE(the_child_of_a_fork_gets_files_of_its_own))
