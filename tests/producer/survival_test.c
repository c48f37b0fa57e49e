/* Whatever a client, the disk or the allocator does, the host runs on, the next dump is whole and nothing
 * is left over. */

#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "runtime/dump/dumper.h"
#include "tests/producer/faults.h"
#include "tests/producer/test_host.h"

static ep_buffer dump_request(void)
{
    ep_buffer request = {0};
    ep_ipc_encode_tracing(&request, EP_IPC_COLLECT_TRACING_6,
                          tracing_of(EP_RUNTIME_PROVIDER, EP_KEYWORDS_HEAP_SNAPSHOT, 5));
    at_test_end(free, request.bytes);
    return request;
}

static void assert_dump_fails_with(test_host *host, const char *cause, const char *remedy)
{
    stream *dump = stream_asking_for_dump(getpid());
    stream_await_close(dump);
    stream_abandon(dump);
    assert_true(dump->ended && dump->status.failed);
    assert_int_equal(dump->seen[EP_GC_END], 0);
    assert_contains(dump->reason, cause);
    assert_contains(dump->reason, remedy);
    await_that(host->dumps_done == host->walks);
}

/* Clients */

TEST(a_client_may_disconnect_after_any_byte_of_its_request)
{
    test_host *host = host_start(100);
    ep_buffer request = dump_request();
    for (size_t size = 0; size <= request.size; size++) {
        wire *wire = wire_dial(getpid());
        require(ep_send_whole(wire->fd, request.bytes, size));
        wire_close(wire);
    }
    assert_host_is_well(host);
}

TEST(a_client_may_disconnect_before_the_walk_or_while_names_are_resolved)
{
    test_host *host = host_start(MANY_NODES);
    for (dump_stage stage = BEFORE_THE_WALK; stage <= WHILE_NAMING; stage++) {
        host->gate = stage;
        stream *dump = stream_asking_for_dump(getpid());
        host_await_gate(host);
        stream_abandon(dump);
        assert_host_is_well(host);
    }
}

TEST(a_client_may_disconnect_amid_the_events_after_the_dump_or_after_its_stop)
{
    test_host *host = host_start(MANY_NODES);
    const ep_heap_event moments[] = {EP_GC_START, EP_BULK_TYPE, EP_BULK_NODE, EP_GC_END};
    for (size_t i = 0; i < 2 * EP_COUNT_OF(moments); i++) {
        stream *dump = stream_asking_for_dump(getpid());
        assert_true(stream_await(dump, moments[i / 2], 1));
        if (i % 2)
            wire_close(stream_ask_stop(dump));
        stream_abandon(dump);
        assert_host_is_well(host);
    }
}

TEST(a_dump_whose_client_left_while_it_waited_its_turn_stops_no_world)
{
    test_host *host = host_start(100);
    host->gate = BEFORE_THE_WALK;
    stream *first = stream_asking_for_dump(getpid());
    host_await_gate(host);
    stream *second = stream_asking_for_dump(getpid());
    stream_abandon(first);
    stream_abandon(second);
    await_that(count_entries("/proc/self/task") == host->at_rest.threads);
    assert_host_is_well(host);
    assert_int_equal(host->walks, 2);
}

TEST(a_client_that_never_reads_holds_up_nobody_and_pins_few_dumps)
{
    test_host *host = host_start(MANY_NODES);
    stream *stalled = stream_asking_for_dump(getpid());
    await_that(host->dumps_done == 1);
    for (int i = 0; i < GCRT_MAX_DUMPS_OWED + 1; i++)
        whole_dump_of(getpid());
    wire *first_stop = stream_ask_stop(stalled);
    wire *second_stop = stream_ask_stop(stalled);
    assert_true(wire_reply(second_stop).arrived);

    stream_await_close(stalled);
    assert_true(wire_reply(first_stop).arrived && stream_is_whole(stalled));
    assert_int_equal(stalled->seen[EP_GC_END], GCRT_MAX_DUMPS_OWED);
    stream_abandon(stalled);
    wire_close(first_stop);
    wire_close(second_stop);
    assert_host_is_well(host);
}

TEST(a_client_that_never_reads_cannot_keep_the_host_from_stopping)
{
    test_host *host = host_start(MANY_NODES);
    stream *stalled = stream_asking_for_dump(getpid());
    await_that(host->dumps_done == 1);
    gcrt_stop();
    stream_await_close(stalled);
    assert_false(stalled->ended || stalled->seen[EP_GC_END]);
}

TEST(garbage_and_damaged_requests_harm_nothing)
{
    test_host *host = host_start(100);
    ep_buffer request = dump_request();
    uint64_t random = test_seed(11);
    for (int round = 0; round < 400; round++) {
        uint8_t bytes[512];
        size_t size = round % 4 == 0 ? 1 + random_below(&random, sizeof bytes) : request.size;
        for (size_t i = 0; i < size; i++) {
            bool keep = round % 4 != 0 && (i < 14 || random_below(&random, 40) != 0);
            bytes[i] = keep ? request.bytes[i] : (uint8_t)random_next(&random);
        }
        wire *wire = wire_dial(getpid());
        (void)ep_send_whole(wire->fd, bytes, size);
        shutdown(wire->fd, SHUT_WR);
        wire_reply(wire);
        wire_close(wire);
    }
    assert_host_is_well(host);
}

TEST(clients_that_send_half_a_message_and_wait_cannot_lock_others_out)
{
    test_host *host = host_start(100);
    ep_buffer request = dump_request();
    wire *idle[300];
    for (size_t i = 0; i < EP_COUNT_OF(idle); i++) {
        idle[i] = wire_dial(getpid());
        (void)ep_send_whole(idle[i]->fd, request.bytes, i % request.size);
    }
    whole_dump_of(getpid());
    assert_false(wire_reply(idle[0]).arrived);
    for (size_t i = 0; i < EP_COUNT_OF(idle); i++)
        wire_close(idle[i]);
    assert_host_is_well(host);
}

TEST(a_session_past_the_limit_is_refused_until_another_has_stopped)
{
    test_host *host = host_start(100);
    stream *sessions[EP_MAX_SESSIONS];
    for (size_t i = 0; i < EP_MAX_SESSIONS; i++) {
        sessions[i] = stream_with(getpid(), EP_KEYWORD_GC);
        assert_int_equal(sessions[i]->refusal, 0);
    }
    stream *refused = stream_asking_for_dump(getpid());
    assert_int_equal(refused->refusal, EP_HRESULT_FAIL);
    stream_abandon(refused);
    assert_int_equal(host->walks, 0);

    stream_stop(sessions[0]);
    whole_dump_of(getpid());
    for (size_t i = 1; i < EP_MAX_SESSIONS; i++)
        stream_abandon(sessions[i]);
    assert_host_is_well(host);
}

TEST(simultaneous_requests_each_get_a_dump_and_no_stream_has_two_mixed)
{
    test_host *host = host_start(1000);
    host->gate = BEFORE_THE_WALK;
    stream *dumps[8];
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++)
        dumps[i] = stream_asking_for_dump(getpid());
    host->gate = NO_STAGE;
    for (size_t i = 0; i < EP_COUNT_OF(dumps); i++) {
        stream_stop(dumps[i]);
        assert_true(stream_is_whole(dumps[i]));
        assert_int_equal(dumps[i]->records[EP_BULK_NODE], host->nodes);
    }
    assert_int_equal(host->walks, EP_COUNT_OF(dumps));
    assert_host_is_well(host);
}

/* The spool */

static void unmount(void *folder)
{
    umount2(folder, MNT_DETACH);
}

TEST(a_full_spool_disk_fails_the_dump_and_says_where_else_to_put_it)
{
    const char *folder = scratch("small");
    require(mkdir(folder, 0700) == 0);
    /* In a namespace of its own, so that the mount cannot outlive this program. */
    if (unshare(CLONE_NEWNS) != 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) != 0 ||
        mount("none", folder, "tmpfs", 0, "size=2m") != 0)
        skip_because("mounting a small file system needs root");
    at_test_end(unmount, (void *)folder);
    set_variable("GCDUMP_SPOOL_DIR", folder);
    test_host *host = host_start(MANY_NODES);

    size_t nearly_all = (2 << 20) - 65536;
    write_whole_file(scratch("small/filler"), test_memory(nearly_all), nearly_all);
    assert_dump_fails_with(host, text_of("%s: No space left", folder), "GCDUMP_SPOOL_DIR");
    require(unlink(scratch("small/filler")) == 0);
    assert_host_is_well(host);
    assert_int_equal(count_entries(folder), 0);
}

TEST(a_spool_folder_that_is_gone_fails_the_dump_before_the_world_is_stopped)
{
    require(mkdir(scratch("spool"), 0700) == 0);
    set_variable("GCDUMP_SPOOL_DIR", scratch("spool"));
    test_host *host = host_start(100);
    require(rmdir(scratch("spool")) == 0);
    assert_dump_fails_with(host, scratch("spool"), "GCDUMP_SPOOL_DIR");
    assert_int_equal(host->walks, 0);
    require(mkdir(scratch("spool"), 0700) == 0);
    assert_host_is_well(host);
}

static void set_file_size_limit(void *limit)
{
    setrlimit(RLIMIT_FSIZE, limit);
}

TEST(a_file_size_limit_fails_the_dump_and_raises_no_signal)
{
    test_host *host = host_start(MANY_NODES);
    struct rlimit *usual = test_memory(sizeof *usual);
    require(getrlimit(RLIMIT_FSIZE, usual) == 0);
    at_test_end(set_file_size_limit, usual);
    set_file_size_limit(&(struct rlimit){.rlim_cur = 100000, .rlim_max = usual->rlim_max});
    assert_dump_fails_with(host, "File too large", "ulimit -f");
    set_file_size_limit(usual);
    assert_host_is_well(host);
}

/* The heap's threads */

TEST(a_thread_that_reaches_no_safepoint_fails_the_dump_by_name_and_the_others_go_on)
{
    test_host *host = host_start_with(
        100, &(gcheap_options){.struct_size = sizeof(gcheap_options), .safepoint_timeout_ms = 1000});
    gcheap_thread *late = gcheap_attach(host->heap);
    require(late);
    assert_dump_fails_with(host, text_of("thread %d did not reach a safepoint", getpid()),
                           "gcheap_safepoint");
    size_t ticks = host->ticks;
    await_that(host->ticks > ticks);
    gcheap_detach(late);
    assert_host_is_well(host);
}

/* Each call in turn */

/* Goes through a dump and its stop as far as the server lets it. */
static stream *attempt_dump(void)
{
    stream *dump = stream_asking_for_dump(getpid());
    if (!dump->refusal && stream_await(dump, EP_GC_END, 1)) {
        wire *stop = stream_ask_stop(dump);
        wire_reply(stop);
        wire_close(stop);
        stream_catch_up(dump);
    }
    stream_abandon(dump);
    return dump;
}

/* Returns how many of the failures cost the client its dump. */
static size_t fail_each_in_turn(fault_kind kind, size_t nodes)
{
    test_host *host = host_start(nodes);
    size_t lost_dumps = 0;
    for (size_t nth = 1;; nth++) {
        faults_fail_nth(kind, nth);
        stream *dump = attempt_dump();
        bool struck = faults_clear();
        if (dump->seen[EP_GC_END]) {
            assert_true(stream_is_whole(dump));
            assert_int_equal(dump->status.nodes, nodes);
            assert_int_equal(dump->records[EP_BULK_TYPE] + dump->records[EP_BULK_FIELD_NAME], 2);
        } else {
            assert_true(struck);
            assert_true(kind == FAULT_SEND || dump->refusal || (dump->status.failed && *dump->reason));
            lost_dumps++;
        }
        assert_host_is_well(host);
        if (!struck)
            return lost_dumps;
    }
}

TEST(any_allocation_may_fail)
{
    assert_between(fail_each_in_turn(FAULT_MEMORY, 100), 8, 100);
}

TEST(any_descriptor_or_thread_may_be_denied)
{
    assert_between(fail_each_in_turn(FAULT_RESOURCE, 100), 3, 100);
}

TEST(any_write_to_the_spool_may_fail)
{
    assert_between(fail_each_in_turn(FAULT_SPOOL_WRITE, MANY_NODES), 3, 100);
}

TEST(any_read_of_the_spool_may_fail)
{
    assert_between(fail_each_in_turn(FAULT_SPOOL_READ, MANY_NODES), 5, 100);
}

TEST(any_write_to_the_socket_may_fail)
{
    assert_between(fail_each_in_turn(FAULT_SEND, 3000), 15, 100);
}

TEST(a_start_that_fails_at_any_call_leaves_nothing_behind)
{
    gcheap *heap = test_heap(NULL);
    set_variable("DOTNET_DiagnosticPorts", ",");
    size_t descriptors = count_entries("/proc/self/fd");
    size_t failures = 0;
    for (fault_kind kind = FAULT_MEMORY; kind <= FAULT_RESOURCE; kind++) {
        for (size_t nth = 1, struck = true; struck; nth++) {
            size_t blocks = faults_live_blocks();
            faults_fail_nth(kind, nth);
            faults_exempt_this_thread(false);
            bool started = gcrt_start(NULL) == GCRT_OK;
            failures += !started || gcrt_dumps_enable(gcheap_walker(heap)) != GCRT_OK;
            faults_exempt_this_thread(true);
            struck = faults_clear();
            if (started)
                gcrt_stop();
            assert_int_equal(count_entries(scratch_folder()), 0);
            assert_int_equal(count_entries("/proc/self/fd"), descriptors);
            assert_int_equal(faults_live_blocks(), blocks);
        }
    }
    assert_between(failures, 4, 100);
}

TEST_MAIN(CASE(a_client_may_disconnect_after_any_byte_of_its_request),
          CASE(a_client_may_disconnect_before_the_walk_or_while_names_are_resolved),
          CASE(a_client_may_disconnect_amid_the_events_after_the_dump_or_after_its_stop),
          CASE(a_dump_whose_client_left_while_it_waited_its_turn_stops_no_world),
          CASE(a_client_that_never_reads_holds_up_nobody_and_pins_few_dumps),
          CASE(a_client_that_never_reads_cannot_keep_the_host_from_stopping),
          CASE(garbage_and_damaged_requests_harm_nothing),
          CASE(clients_that_send_half_a_message_and_wait_cannot_lock_others_out),
          CASE(a_session_past_the_limit_is_refused_until_another_has_stopped),
          CASE(simultaneous_requests_each_get_a_dump_and_no_stream_has_two_mixed),
          CASE(a_full_spool_disk_fails_the_dump_and_says_where_else_to_put_it),
          CASE(a_spool_folder_that_is_gone_fails_the_dump_before_the_world_is_stopped),
          CASE(a_file_size_limit_fails_the_dump_and_raises_no_signal),
          CASE(a_thread_that_reaches_no_safepoint_fails_the_dump_by_name_and_the_others_go_on),
          CASE(any_allocation_may_fail), CASE(any_descriptor_or_thread_may_be_denied),
          CASE(any_write_to_the_spool_may_fail), CASE(any_read_of_the_spool_may_fail),
          CASE(any_write_to_the_socket_may_fail), CASE(a_start_that_fails_at_any_call_leaves_nothing_behind))
