/* The socket, who may use it, and the commands that are not about sessions. */
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/version.h"
#include "eventpipe/ipc/socket.h"
#include "eventpipe/server/connection.h"
#include "tests/producer/test_host.h"

#define NOBODY 65534

/* With several arenas jemalloc takes more locks around a fork than the deadlock detector can list. */
__attribute__((visibility("default"))) const char *__tsan_default_options(void)
{
    return "detect_deadlocks=0";
}

static ep_ipc_process_info decode_process_info(reply answer, uint16_t command)
{
    ep_ipc_process_info info;
    ep_error error;
    require(answer.arrived && !answer.error);
    require_ok(ep_ipc_decode_process_info(command, answer.payload.bytes, answer.payload.size, &info, &error),
               error);
    return info;
}

static ep_ipc_process_info process_info(uint16_t command)
{
    return decode_process_info(ask(getpid(), command), command);
}

TEST(the_socket_has_the_standard_name_and_mode_0600_under_any_umask_until_the_stop)
{
    mode_t previous = umask(0);
    start_runtime(NULL);
    umask(previous);
    struct stat status;
    require(lstat(socket_path_of(getpid()), &status) == 0);
    assert_int_equal(status.st_mode, S_IFSOCK | 0600);
    gcrt_stop();
    assert_int_equal(count_entries(scratch_folder()), 0);
}

TEST(each_version_of_process_info_describes_the_host)
{
    start_runtime(
        &(gcrt_options){.struct_size = sizeof(gcrt_options), .host_name = "toy", .program_name = "app"});
    ep_ipc_process_info first = process_info(EP_IPC_PROCESS_INFO);
    ep_ipc_process_info second = process_info(EP_IPC_PROCESS_INFO_2);
    ep_ipc_process_info third = process_info(EP_IPC_PROCESS_INFO_3);

    assert_int_equal(first.pid, getpid());
    assert_true(ep_text_equals(first.os, "Linux"));
    const char *command_line = at_test_end(free, ep_text_copy(first.command_line));
    assert_int_equal(command_line[0], '/');
    assert_contains(command_line, "server_test");
    assert_true(ep_text_equals(second.entry_assembly, "app"));
    assert_true(ep_text_equals(second.runtime_version, "gcdump-" EP_VERSION "-toy"));
    assert_contains(at_test_end(free, ep_text_copy(third.runtime_id)), "linux-");
    assert_memory_equal(first.cookie, third.cookie, EP_IPC_COOKIE_SIZE);
}

TEST(commands_that_we_lack_get_the_one_error_that_makes_clients_fall_back)
{
    start_runtime(NULL);
    const uint16_t lacking[] = {0x0101, 0x0103, 0x0208, 0x0301,   EP_IPC_PROCESS_ENVIRONMENT,
                                0x0403, 0x0407, 0x7F7F, EP_IPC_OK};
    for (size_t i = 0; i < EP_COUNT_OF(lacking); i++)
        assert_int_equal(ask(getpid(), lacking[i]).error, EP_HRESULT_UNKNOWN_COMMAND);
}

TEST(a_request_that_makes_no_sense_is_refused_with_its_reason)
{
    start_runtime(NULL);
    assert_int_equal(ask(getpid(), EP_IPC_COLLECT_TRACING_2).error, EP_HRESULT_BAD_ENCODING);
    assert_int_equal(ask(getpid(), EP_IPC_STOP_TRACING).error, EP_HRESULT_BAD_ENCODING);

    ep_ipc_tracing *old_format = tracing_of(EP_RUNTIME_PROVIDER, 1, 4);
    old_format->format = EP_IPC_FORMAT_NETPERF;
    assert_int_equal(stream_open(getpid(), old_format)->refusal, EP_HRESULT_NOT_SUPPORTED);

    wire *wire = wire_dial(getpid());
    require(ep_send_whole(wire->fd, "GET / HTTP/1.0\r\n\r\n\r\n", EP_IPC_HEADER_SIZE));
    assert_int_equal(wire_reply(wire).error, EP_HRESULT_UNKNOWN_MAGIC);
    assert_false(wire_reply(wire).arrived);
}

TEST(every_version_of_collect_tracing_gives_a_dump)
{
    test_host *host = host_start(100);
    for (unsigned command = EP_IPC_COLLECT_TRACING; command <= EP_IPC_COLLECT_TRACING_6; command++) {
        stream *dump = stream_request(wire_dial(getpid()), command,
                                      tracing_of(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT, 5));
        stream_stop(dump);
        assert_true(stream_is_whole(dump));
        assert_int_equal(dump->status.nodes, host->nodes);
        assert_int_equal(ep_trace_about(dump->reader)->pid, getpid());
    }
}

TEST(a_request_may_arrive_a_byte_at_a_time_while_others_are_answered)
{
    start_runtime(NULL);
    ep_buffer request = {0};
    ep_ipc_encode_tracing(&request, EP_IPC_COLLECT_TRACING_2, tracing_of("P", 1, 4));
    at_test_end(free, request.bytes);
    wire *slow = wire_dial(getpid());
    for (size_t i = 0; i < request.size; i++) {
        require(ep_send_whole(slow->fd, request.bytes + i, 1));
        assert_int_equal(process_info(EP_IPC_PROCESS_INFO).pid, getpid());
    }
    reply answer = wire_reply(slow);
    assert_true(answer.arrived && !answer.error);
}

TEST(diagnostics_can_be_turned_off_and_the_host_need_not_know)
{
    const char *switches[] = {"DOTNET_EnableDiagnostics", "COMPlus_EnableDiagnostics",
                              "DOTNET_EnableDiagnostics_IPC"};
    gcheap *heap = test_heap(NULL);
    set_variable("DOTNET_DiagnosticPorts", scratch("never-dialled"));
    for (size_t i = 0; i < EP_COUNT_OF(switches); i++) {
        set_variable(switches[i], "0");
        start_runtime(NULL);
        assert_int_equal(gcrt_dumps_enable(gcheap_walker(heap)), GCRT_OK);
        assert_int_equal(count_entries(scratch_folder()), 0);
        gcrt_stop();
        unsetenv(switches[i]);
    }
}

TEST(calls_out_of_order_and_structs_from_the_future_are_refused_with_a_reason)
{
    gcheap *heap = test_heap(NULL);
    struct {
        gcrt_options known;
        uint64_t unknown;
    } newer = {.known.struct_size = sizeof newer, .unknown = 1};
    assert_int_equal(gcrt_start(&newer.known), GCRT_E_ARGUMENT);
    assert_contains(gcrt_error_message(), "does not know");
    assert_int_equal(gcrt_dumps_enable(gcheap_walker(heap)), GCRT_E_STATE);

    newer.unknown = 0;
    start_runtime(&newer.known);
    assert_int_equal(gcrt_start(NULL), GCRT_E_STATE);
    assert_int_equal(gcrt_dumps_enable(&(gcrt_heap_walker){.struct_size = sizeof(gcrt_heap_walker)}),
                     GCRT_E_ARGUMENT);
    assert_int_equal(gcrt_dumps_enable(gcheap_walker(heap)), GCRT_OK);
    assert_int_equal(gcrt_dumps_enable(gcheap_walker(heap)), GCRT_E_STATE);
}

TEST(a_folder_that_cannot_hold_the_socket_is_named_with_the_remedy)
{
    set_variable("TMPDIR", scratch("missing"));
    assert_int_equal(gcrt_start(NULL), GCRT_E_SYSTEM);
    assert_contains(gcrt_error_message(), scratch("missing"));
    assert_contains(gcrt_error_message(), "set TMPDIR");
}

TEST(a_link_planted_under_the_sockets_name_is_neither_followed_nor_removed)
{
    require(symlink(scratch("victim"), socket_path_of(getpid())) == 0);
    assert_int_equal(gcrt_start(NULL), GCRT_E_SYSTEM);
    gcrt_stop();
    struct stat status;
    assert_false(file_exists(scratch("victim")));
    assert_true(lstat(socket_path_of(getpid()), &status) == 0 && S_ISLNK(status.st_mode));
}

TEST(a_live_socket_under_our_name_is_left_alone_and_a_dead_one_is_replaced)
{
    wire *earlier = wire_adopt(ep_ipc_listen(socket_path_of(getpid()), 0));
    assert_int_equal(gcrt_start(NULL), GCRT_E_SYSTEM);
    wire_close(earlier);
    start_runtime(NULL);
    assert_int_equal(process_info(EP_IPC_PROCESS_INFO).pid, getpid());
}

typedef enum visit {
    ANSWERED,
    CANNOT_CONNECT,
    TURNED_AWAY,
    CANNOT_CHANGE_USER,
} visit;

typedef struct visitor {
    uid_t user;
    const char *path;
    visit result;
} visitor;

/* Unlike setuid(), the bare system call changes the user of this thread alone. */
static void *pay_visit(void *argument)
{
    visitor *self = argument;
    self->result = CANNOT_CHANGE_USER;
    if (syscall(SYS_setresuid, self->user, self->user, self->user) != 0)
        return NULL;
    self->result = CANNOT_CONNECT;
    int fd = ep_ipc_dial(self->path, 0);
    if (fd < 0)
        return NULL;
    uint8_t bytes[EP_IPC_HEADER_SIZE];
    ep_buffer request = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_empty(&request, EP_IPC_PROCESS_INFO);
    self->result = ep_send_whole(fd, bytes, sizeof bytes) && read(fd, bytes, 1) == 1 ? ANSWERED : TURNED_AWAY;
    close(fd);
    return NULL;
}

static visit visit_as(uid_t user)
{
    visitor guest = {.user = user, .path = socket_path_of(getpid())};
    pthread_t thread;
    require(pthread_create(&thread, NULL, pay_visit, &guest) == 0 && pthread_join(thread, NULL) == 0);
    if (guest.result == CANNOT_CHANGE_USER)
        skip_because("only root can connect as another user");
    return guest.result;
}

TEST(another_user_is_kept_out_even_if_the_sockets_mode_is_loosened)
{
    start_runtime(NULL);
    require(chmod(scratch_folder(), 0755) == 0);
    assert_int_equal(visit_as(0), ANSWERED);
    assert_int_equal(visit_as(NOBODY), CANNOT_CONNECT);
    require(chmod(socket_path_of(getpid()), 0666) == 0);
    assert_int_equal(visit_as(NOBODY), TURNED_AWAY);
}

/* Reverse connections */

static wire *await_advertisement(wire *listener, ep_ipc_advertise *advertisement)
{
    int fd;
    await_that((fd = accept4(listener->fd, NULL, NULL, SOCK_CLOEXEC)) >= 0);
    wire *connection = wire_adopt(fd);
    uint8_t bytes[EP_IPC_ADVERTISE_SIZE];
    assert_int_equal(wire_receive(connection, bytes, sizeof bytes), sizeof bytes);
    require(ep_ipc_decode_advertise(bytes, advertisement));
    return connection;
}

static reply ask_through(wire *listener, uint16_t command)
{
    wire *connection = await_advertisement(listener, &(ep_ipc_advertise){0});
    ep_buffer message = {0};
    ep_ipc_encode_empty(&message, command);
    wire_send(connection, &message);
    return wire_reply(connection);
}

static wire *listen_at(const char *name)
{
    return wire_adopt(ep_ipc_listen(scratch(name), SOCK_NONBLOCK));
}

TEST(a_port_is_dialled_until_it_listens_and_again_after_each_command_or_hang_up)
{
    set_variable("DOTNET_DiagnosticPorts", text_of("%s,nosuspend", scratch("port")));
    start_runtime(NULL);
    ep_ipc_process_info direct = process_info(EP_IPC_PROCESS_INFO);
    wire *listener = listen_at("port");

    ep_ipc_advertise advertisement;
    wire_close(await_advertisement(listener, &advertisement));
    assert_int_equal(advertisement.pid, getpid());
    assert_memory_equal(advertisement.cookie, direct.cookie, EP_IPC_COOKIE_SIZE);
    for (int i = 0; i < 3; i++)
        assert_int_equal(
            decode_process_info(ask_through(listener, EP_IPC_PROCESS_INFO), EP_IPC_PROCESS_INFO).pid,
            getpid());
}

TEST(a_port_is_enough_where_the_standard_socket_cannot_be_made)
{
    wire *listener = listen_at("port");
    set_variable("DOTNET_DiagnosticPorts", text_of("%s,nosuspend", scratch("port")));
    set_variable("TMPDIR", scratch("missing"));
    start_runtime(NULL);
    assert_true(ask_through(listener, EP_IPC_PROCESS_INFO).arrived);
}

TEST(start_up_waits_for_every_suspending_port_and_a_dump_asked_for_meanwhile_follows)
{
    wire *first = listen_at("first");
    wire *second = listen_at("second");
    child *shop = child_start(
        WORDS(text_of("DOTNET_DiagnosticPorts=%s;%s,suspend", scratch("first"), scratch("second")),
              "DOTNET_DefaultDiagnosticPortSuspend=1", built("samples/shop-heap"), "230"));
    stream *dump =
        stream_request(await_advertisement(first, &(ep_ipc_advertise){0}), EP_IPC_COLLECT_TRACING_2,
                       tracing_of(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT, 5));
    /* Resuming one port twice does not count for another. */
    assert_true(ask_through(first, EP_IPC_RESUME_RUNTIME).arrived);
    assert_true(ask_through(first, EP_IPC_RESUME_RUNTIME).arrived);
    assert_true(ask(shop->pid, EP_IPC_RESUME_RUNTIME).arrived);
    for (int round_trip = 0; round_trip < 50; round_trip++)
        assert_true(ask_through(second, EP_IPC_PROCESS_INFO).arrived);
    stream_catch_up(dump);
    assert_int_equal(dump->seen[EP_GC_START], 0);

    assert_true(ask_through(second, EP_IPC_RESUME_RUNTIME).arrived);
    child_await(shop, "ready");
    assert_true(stream_await(dump, EP_GC_END, 1) && stream_is_whole(dump));
    expect_success(child_finish(shop));
}

TEST(the_list_of_ports_is_read_as_dotnet_reads_it)
{
    ep_port ports[EP_MAX_PORTS];
    char setting[] = "/a;;/b, NoSuspend ,suspend;/c,listen;/d,connect,listen,other;,suspend";
    assert_int_equal(ep_ports_parse(setting, ports), 3);
    assert_string_equal(text_of("%s %d %s %d %s %d", ports[0].path, ports[0].suspends, ports[1].path,
                                ports[1].suspends, ports[2].path, ports[2].suspends),
                        "/a 1 /b 0 /d 1");
}

TEST_MAIN(CASE(the_socket_has_the_standard_name_and_mode_0600_under_any_umask_until_the_stop),
          CASE(each_version_of_process_info_describes_the_host),
          CASE(commands_that_we_lack_get_the_one_error_that_makes_clients_fall_back),
          CASE(a_request_that_makes_no_sense_is_refused_with_its_reason),
          CASE(every_version_of_collect_tracing_gives_a_dump),
          CASE(a_request_may_arrive_a_byte_at_a_time_while_others_are_answered),
          CASE(diagnostics_can_be_turned_off_and_the_host_need_not_know),
          CASE(calls_out_of_order_and_structs_from_the_future_are_refused_with_a_reason),
          CASE(a_folder_that_cannot_hold_the_socket_is_named_with_the_remedy),
          CASE(a_link_planted_under_the_sockets_name_is_neither_followed_nor_removed),
          CASE(a_live_socket_under_our_name_is_left_alone_and_a_dead_one_is_replaced),
          CASE(another_user_is_kept_out_even_if_the_sockets_mode_is_loosened),
          CASE(a_port_is_dialled_until_it_listens_and_again_after_each_command_or_hang_up),
          CASE(a_port_is_enough_where_the_standard_socket_cannot_be_made),
          CASE(start_up_waits_for_every_suspending_port_and_a_dump_asked_for_meanwhile_follows),
          CASE(the_list_of_ports_is_read_as_dotnet_reads_it))
