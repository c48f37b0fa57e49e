/* What this process says to its clients. */
#include "eventpipe/server/replies.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/random.h>
#include <unistd.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/events/code_events.h"

#if defined(__x86_64__)
#define ARCHITECTURE "x64"
#elif defined(__i386__)
#define ARCHITECTURE "x86"
#elif defined(__aarch64__)
#define ARCHITECTURE "arm64"
#elif defined(__arm__)
#define ARCHITECTURE "arm32"
#else
#define ARCHITECTURE "Unknown"
#endif

enum {
    MAX_ARGUMENT_BYTES = 8192,
    PROCESS_EVENT_UNITS = 4096,
};

static ep_ipc_process_info identity;
static char command_line[PATH_MAX + MAX_ARGUMENT_BYTES + 1], program[sizeof command_line];

static size_t read_arguments(char *arguments)
{
    int fd = open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t size = ep_read_whole(fd, arguments, MAX_ARGUMENT_BYTES);
    close(fd);
    return size > 0 ? (size_t)size : 0;
}

static void join_words(char *words, size_t size)
{
    for (size_t i = 0; i < size; i++)
        words[i] = (char)(words[i] ? words[i] : ' ');
}

/* As .NET gives it: the executable's full path in place of the first argument, and spaces between. */
static void read_command_line(void)
{
    char arguments[MAX_ARGUMENT_BYTES];
    size_t size = read_arguments(arguments);
    ssize_t path_size = readlink("/proc/self/exe", command_line, PATH_MAX);
    size_t length = path_size > 0 ? (size_t)path_size : 0;
    if (size > 0 && arguments[size - 1] == '\0')
        size--;
    for (size_t i = length > 0 ? strnlen(arguments, size) : 0; i < size; i++)
        command_line[length++] = arguments[i];
    command_line[length] = '\0';
    memcpy(program, command_line, length + 1);
    join_words(program, ep_cut_arguments(program, length, '\0'));
    join_words(command_line, length);
}

/* It tells runtimes apart and guards nothing, so the clock will do where the kernel has no randomness. */
static void draw_cookie(uint8_t cookie[EP_IPC_COOKIE_SIZE])
{
    if (getrandom(cookie, EP_IPC_COOKIE_SIZE, GRND_NONBLOCK) == EP_IPC_COOKIE_SIZE)
        return;
    const uint64_t unique[] = {ep_now_ns(), (uint64_t)getpid()};
    memcpy(cookie, unique, EP_IPC_COOKIE_SIZE);
}

void ep_identity_establish(const char *program_name, const char *runtime_version)
{
    read_command_line();
    identity = (ep_ipc_process_info){
        .pid = (uint64_t)getpid(),
        .command_line = ep_text_of(command_line),
        .os = ep_text_of("Linux"),
        .architecture = ep_text_of(ARCHITECTURE),
        .entry_assembly = ep_text_of(program_name),
        .runtime_version = ep_text_of(runtime_version),
        .runtime_id = ep_text_of("linux-" ARCHITECTURE),
    };
    draw_cookie(identity.cookie);
}

const ep_ipc_process_info *ep_identity(void)
{
    return &identity;
}

const char *ep_identity_program(void)
{
    return program;
}

bool ep_identity_write(ep_nettrace_writer *writer)
{
    static const char *const fields[] = {"CommandLine", "OSInformation", "ArchInformation"};
    const ep_event_type *type = &ep_code_events[EP_PROCESS_INFO];
    ep_process_event process = {.command_line = ep_text_limit(ep_text_of(program), PROCESS_EVENT_UNITS),
                                .os = identity.os,
                                .architecture = identity.architecture};
    uint8_t bytes[2 * PROCESS_EVENT_UNITS + 64];
    ep_buffer payload = ep_buffer_over(bytes, sizeof bytes);
    ep_codec codec = ep_encoder(&payload, type->version);
    ep_code_process_event(&codec, &process);

    /* With no timestamp it stays ahead of the events that are already queued. */
    ep_outgoing_event event = ep_outgoing(type, &payload);
    event.thread_id = ep_thread_id();
    return ep_nettrace_declare(writer, type, fields, EP_COUNT_OF(fields)) &&
           ep_nettrace_write(writer, &event);
}

/* Replies on a non-blocking connection. */

void ep_reply_result(int socket, uint32_t hresult)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE + sizeof hresult];
    ep_buffer reply = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_u32(&reply, hresult ? EP_IPC_ERROR : EP_IPC_OK, hresult);
    ep_send_whole(socket, reply.bytes, reply.size);
}

void ep_reply_u64(int socket, uint64_t value)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE + sizeof value];
    ep_buffer reply = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_u64(&reply, EP_IPC_OK, value);
    ep_send_whole(socket, reply.bytes, reply.size);
}

void ep_reply_process_info(int socket, uint16_t command)
{
    ep_buffer reply = {0};
    ep_ipc_encode_process_info(&reply, command, ep_identity());
    if (reply.failed)
        ep_reply_result(socket, EP_HRESULT_FAIL);
    else
        ep_send_whole(socket, reply.bytes, reply.size);
    ep_buffer_free(&reply);
}
