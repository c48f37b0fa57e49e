/* A diagnostics server that plays runtimes which cannot be had, and faults which cannot be ordered.
 * It prints "ready" and then each tracing request. Arguments, in any order:
 *   version=TEXT  what ProcessInfo says       blocking      it knows CollectTracing6
 *   lose=N        the first N dumps overflow  nameless      dumps after the first name no types
 *   growing       each dump has more objects  command=TEXT  the command line that it reports
 *   mono          it walks as .NET's Mono does: after the reply and GCStart, a long silence
 *   router        it serves on dotnet-dsrouter's socket, and refuses connections to its own
 *   fault=silent|garbage|refuse|vanish|fail|empty */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/ipc/message.h"
#include "eventpipe/ipc/socket.h"
#include "eventpipe/nettrace/writer.h"

enum {
    OBJECTS = 100,
    MAX_OBJECTS = 2000, /* In one event. */
    TYPE_ID = 0x100,
    FIRST_ADDRESS = 0x10000,
    OBJECT_SIZE = 8192,
    MAX_SESSIONS = 1024,
    START_DELAY_MS = 10,
    SILENT_WALK_MS = 2600,
};

typedef struct session {
    int fd;
    uint64_t keywords;
    ep_nettrace_writer *writer; /* NULL once stopped. */
} session;

static const char *version = "10.0.0", *fault = "", *command_line = "";
static bool blocking, nameless, growing, mono, router;
static unsigned lossy_dumps, dump_count;
static session sessions[MAX_SESSIONS];
static size_t session_count;
static int listener;

static bool has_fault(const char *name)
{
    return strcmp(fault, name) == 0;
}

static bool send_to_session(void *context, const void *bytes, size_t size)
{
    return ep_send_whole(((session *)context)->fd, bytes, size);
}

static ep_codec begin(ep_buffer *payload, ep_heap_event event, uint32_t records)
{
    payload->size = 0;
    ep_codec codec = ep_encoder(payload, ep_heap_events[event].version);
    if (records > 0)
        ep_code_bulk_head(&codec, event, &(ep_bulk_head){.count = records});
    return codec;
}

static void emit(session *to, ep_heap_event event, const ep_buffer *payload)
{
    ep_outgoing_event outgoing = ep_outgoing(&ep_heap_events[event], payload);
    (void)ep_nettrace_write(to->writer, &outgoing);
}

/* Each object has a root of its own, and the roots are what an overflow takes. */
static void send_heap(session *to, ep_buffer *payload)
{
    uint32_t objects = growing ? MIN(dump_count * 4 * OBJECTS, MAX_OBJECTS) : OBJECTS;
    ep_codec codec = begin(payload, EP_BULK_TYPE, 1);
    ep_code_type_record(&codec, &(ep_type_record){.type_id = TYPE_ID, .name = ep_text_of("Mock.Thing")});
    if (!nameless || dump_count == 1)
        emit(to, EP_BULK_TYPE, payload);

    codec = begin(payload, EP_BULK_NODE, objects);
    for (uint64_t i = 0; i < objects; i++)
        ep_code_node_record(&codec,
                            &(ep_node_record){FIRST_ADDRESS + i * OBJECT_SIZE, OBJECT_SIZE, TYPE_ID, 0});
    emit(to, EP_BULK_NODE, payload);
    if (has_fault("vanish")) {
        (void)ep_nettrace_flush(to->writer);
        _exit(0);
    }

    codec = begin(payload, EP_BULK_ROOT, objects);
    for (uint64_t i = 0; i < objects; i++)
        ep_code_root_record(
            &codec, &(ep_root_record){.object = FIRST_ADDRESS + i * OBJECT_SIZE, .kind = EP_ROOT_HANDLE});
    if (dump_count <= lossy_dumps)
        ep_nettrace_skip(to->writer, 1);
    else
        emit(to, EP_BULK_ROOT, payload);
}

static void send_dump(session *to)
{
    ep_buffer payload = {0};
    ep_codec codec = begin(&payload, EP_GC_START, 0);
    ep_code_gc_start(&codec, &(ep_gc_start){dump_count, EP_GC_DEPTH_FULL, EP_GC_REASON_INDUCED, 0, 0});
    emit(to, EP_GC_START, &payload);
    /* Mono walks on its finalizer thread while its server goes on answering, so a session that is stopped
     * meanwhile gets nothing more. */
    if (mono && ep_nettrace_flush(to->writer) &&
        poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, SILENT_WALK_MS) > 0) {
        ep_buffer_free(&payload);
        return;
    }
    if (has_fault("fail")) {
        codec = begin(&payload, EP_DUMP_STATUS, 0);
        ep_code_dump_status(
            &codec,
            &(ep_dump_status){.gc_count = dump_count, .failed = 1, .reason = ep_text_of("its disk is full")});
        emit(to, EP_DUMP_STATUS, &payload);
    } else {
        if (!has_fault("empty"))
            send_heap(to, &payload);
        codec = begin(&payload, EP_GC_END, 0);
        ep_code_gc_end(&codec, &(ep_gc_end){dump_count, EP_GC_DEPTH_FULL});
        emit(to, EP_GC_END, &payload);
    }
    (void)ep_nettrace_flush(to->writer);
    ep_buffer_free(&payload);
}

/* As in CoreCLR, a session begins to stream a while after its reply. A client that has given up
 * waiting, because we were kept from running, is not at fault. */
static void send_sign_of_life(session *to, uint64_t replied_ns)
{
    bool is_asked = poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, START_DELAY_MS) > 0;
    if (is_asked && ep_now_ns() - replied_ns < EP_SECOND_NS)
        printf("asked before streaming\n");
    ep_buffer payload = {0};
    ep_buffer_u16(&payload, 0);
    emit(to, EP_RESTART_END, &payload);
    (void)ep_nettrace_flush(to->writer);
    ep_buffer_free(&payload);
}

static void reply(int fd, ep_buffer *message)
{
    (void)ep_send_whole(fd, message->bytes, message->size);
    ep_buffer_free(message);
}

static void reply_number(int fd, uint64_t number)
{
    ep_buffer message = {0};
    ep_ipc_encode_u64(&message, EP_IPC_OK, number);
    reply(fd, &message);
}

static void refuse(int fd, uint32_t hresult)
{
    ep_buffer message = {0};
    ep_ipc_encode_u32(&message, EP_IPC_ERROR, hresult);
    reply(fd, &message);
}

static void start_session(int fd, uint16_t command, const uint8_t *payload, size_t size)
{
    ep_ipc_tracing request;
    if (ep_ipc_decode_tracing(command, payload, size, &request) != 0 || session_count == MAX_SESSIONS)
        _exit(1);
    uint64_t keywords = request.providers[0].keywords;
    free(request.providers);
    if (keywords != 0)
        printf("start keywords=%#llx blocking=%d\n", (unsigned long long)keywords, request.blocking);
    session *started = &sessions[session_count++];
    *started = (session){.fd = dup(fd), .keywords = keywords};
    started->writer = ep_nettrace_writer_new(&(ep_nettrace_writer_options){
        .output = send_to_session, .context = started, .pid = (uint32_t)getpid()});
    bool triggers = keywords & EP_KEYWORD_HEAP_COLLECT;
    if (triggers && has_fault("silent"))
        return;
    uint64_t replied_ns = ep_now_ns();
    reply_number(fd, session_count);
    dump_count += triggers;
    if (keywords != 0 && !triggers)
        send_sign_of_life(started, replied_ns);
    for (size_t i = 0; triggers && i < session_count; i++) {
        if (sessions[i].writer && (sessions[i].keywords & EP_KEYWORD_HEAP_DUMP))
            send_dump(&sessions[i]);
    }
}

static void stop_session(int fd, uint64_t id)
{
    session *stopped = id >= 1 && id <= session_count ? &sessions[id - 1] : NULL;
    if (stopped && stopped->writer) {
        if (stopped->keywords != 0)
            printf("stop keywords=%#llx\n", (unsigned long long)stopped->keywords);
        (void)ep_nettrace_finish(stopped->writer);
        ep_nettrace_writer_free(stopped->writer);
        stopped->writer = NULL;
        close(stopped->fd);
    }
    reply_number(fd, id);
}

static void serve(int fd)
{
    static uint8_t bytes[EP_IPC_MAX_MESSAGE];
    ep_ipc_header header;
    if (ep_read_whole(fd, bytes, EP_IPC_HEADER_SIZE) != EP_IPC_HEADER_SIZE ||
        ep_ipc_decode_header(bytes, &header) != 0 ||
        ep_read_whole(fd, bytes, header.payload_size) != (ssize_t)header.payload_size)
        return;
    ep_cursor payload = ep_cursor_over(bytes, header.payload_size, 0);
    bool tracing = ep_ipc_is_tracing(header.command);
    if (has_fault("garbage")) {
        (void)dprintf(fd, "HTTP/1.1 400 Bad Request\r\n\r\n");
    } else if (header.command == EP_IPC_PROCESS_INFO_2) {
        ep_buffer message = {0};
        ep_ipc_process_info info = {.pid = (uint64_t)getpid(),
                                    .runtime_version = ep_text_of(version),
                                    .command_line = ep_text_of(command_line),
                                    .os = ep_text_of("Linux")};
        ep_ipc_encode_process_info(&message, header.command, &info);
        reply(fd, &message);
    } else if (tracing && has_fault("refuse")) {
        refuse(fd, EP_HRESULT_FAIL);
    } else if (tracing && (blocking || header.command != EP_IPC_COLLECT_TRACING_6)) {
        start_session(fd, header.command, bytes, header.payload_size);
    } else if (header.command == EP_IPC_STOP_TRACING) {
        stop_session(fd, ep_cursor_u64(&payload, "session id"));
    } else {
        refuse(fd, EP_HRESULT_UNKNOWN_COMMAND);
    }
}

static void *run_server(__attribute__((unused)) void *unused)
{
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0; close(fd))
        serve(fd);
    return NULL;
}

static void read_argument(const char *argument)
{
    const char *equals = strchr(argument, '=');
    const char *value = equals ? equals + 1 : "";
    if (strstr(argument, "version=") == argument)
        version = value;
    if (strstr(argument, "fault=") == argument)
        fault = value;
    if (strstr(argument, "lose=") == argument)
        lossy_dumps = (unsigned)strtoul(value, NULL, 10);
    if (strstr(argument, "command=") == argument)
        command_line = value;
    mono |= strcmp(argument, "mono") == 0;
    router |= strcmp(argument, "router") == 0;
    blocking |= strcmp(argument, "blocking") == 0;
    nameless |= strcmp(argument, "nameless") == 0;
    growing |= strcmp(argument, "growing") == 0;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        read_argument(argv[i]);
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", ep_ipc_socket_folder(getenv("TMPDIR")),
                   ep_ipc_name_socket((uint64_t)getpid(), ep_ipc_socket_key(0)).text);
    listener = ep_ipc_listen(path, 0);
    if (router) {
        (void)shutdown(listener, SHUT_RDWR);
        (void)snprintf(path, sizeof path, "%s/dotnet-diagnostic-dsrouter-%d-1700000000-socket",
                       ep_ipc_socket_folder(getenv("TMPDIR")), getpid());
        listener = ep_ipc_listen(path, 0);
    }
    pthread_t server;
    if (listener < 0 || pthread_create(&server, NULL, run_server, NULL) != 0)
        return 1;
    (void)setvbuf(stdout, NULL, _IOLBF, 0);
    printf("ready %s\n", path);
    while (getchar() != EOF)
        continue;
    _exit(0);
}
