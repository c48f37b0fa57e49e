#include "eventpipe/ipc/client.h"

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"

static bool wait_for(const ep_ipc_client *client, int fd, short events, ep_error *error)
{
    return client->waiter.wait(client->waiter.context, fd, events, error);
}

static bool fail_hung_up(ep_error *error)
{
    errno = ECONNRESET;
    return ep_fail_errno(error, "the process hung up without an answer");
}

/* Takes exactly `size` bytes, because a stream may follow them. */
static bool receive(const ep_ipc_client *client, int fd, uint8_t *bytes, size_t size, ep_error *error)
{
    while (size > 0) {
        ssize_t count = recv(fd, bytes, size, 0);
        if (count > 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (count == 0 || (errno != EAGAIN && errno != EINTR)) {
            return fail_hung_up(error);
        } else if (!wait_for(client, fd, POLLIN, error)) {
            return false;
        }
    }
    return true;
}

static bool transmit(const ep_ipc_client *client, int fd, const uint8_t *bytes, size_t size, ep_error *error)
{
    while (size > 0) {
        ssize_t count = send(fd, bytes, size, MSG_NOSIGNAL);
        if (count >= 0) {
            bytes += count;
            size -= (size_t)count;
        } else if (errno != EAGAIN && errno != EINTR) {
            return fail_hung_up(error);
        } else if (!wait_for(client, fd, POLLOUT, error)) {
            return false;
        }
    }
    return true;
}

/* Connections. */

void ep_ipc_client_dial(ep_ipc_client *client, const char *path, ep_ipc_waiter waiter)
{
    *client = (ep_ipc_client){.path = path, .waiter = waiter, .listener = -1};
}

static void remove_if_dead_socket(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int probe = ep_ipc_dial(path, SOCK_NONBLOCK);
    if (probe >= 0)
        close(probe);
    else if (errno == ECONNREFUSED)
        (void)unlink(path);
}

bool ep_ipc_client_listen(ep_ipc_client *client, const char *path, ep_ipc_waiter waiter, ep_error *error)
{
    ep_ipc_client_dial(client, path, waiter);
    remove_if_dead_socket(path);
    client->listener = ep_ipc_listen(path, SOCK_NONBLOCK);
    return client->listener >= 0 || ep_fail_errno(error, "cannot listen on %s", path);
}

void ep_ipc_client_close(ep_ipc_client *client)
{
    if (client->listener >= 0) {
        (void)unlink(client->path);
        close(client->listener);
    }
    client->listener = -1;
    while (client->stranger_count > 0)
        close(client->strangers[--client->stranger_count]);
}

static int dial(const ep_ipc_client *client, ep_error *error)
{
    for (;;) {
        int fd = ep_ipc_dial(client->path, SOCK_NONBLOCK);
        if (fd >= 0)
            return fd;
        if (errno != EAGAIN) {
            ep_error_set_errno(error, "cannot connect");
            return -1;
        }
        if (!wait_for(client, -1, 0, error)) /* The server's backlog is full. */
            return -1;
    }
}

static bool is_our_runtime(ep_ipc_client *client, const uint8_t advertisement[EP_IPC_ADVERTISE_SIZE])
{
    ep_ipc_advertise advertise;
    if (!ep_ipc_decode_advertise(advertisement, &advertise))
        return false;
    if (!client->met)
        memcpy(client->cookie, advertise.cookie, sizeof client->cookie);
    client->met = true;
    return memcmp(client->cookie, advertise.cookie, sizeof client->cookie) == 0;
}

static int accept_runtime(ep_ipc_client *client, ep_error *error)
{
    for (;;) {
        int fd = accept4(client->listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0) {
            bool passing = errno == EAGAIN || errno == EINTR || errno == ECONNABORTED;
            if (!passing)
                ep_error_set_errno(error, "cannot accept a connection on %s", client->path);
            if (!passing || !wait_for(client, client->listener, POLLIN, error))
                return -1;
            continue;
        }
        uint8_t advertisement[EP_IPC_ADVERTISE_SIZE];
        bool heard = receive(client, fd, advertisement, sizeof advertisement, error);
        if (heard && is_our_runtime(client, advertisement))
            return fd;
        if (heard && client->stranger_count < EP_IPC_MAX_STRANGERS)
            client->strangers[client->stranger_count++] = fd;
        else
            close(fd);
        if (!heard && error->system_error != ECONNRESET)
            return -1;
    }
}

static bool check_peer(ep_ipc_client *client, int fd, ep_error *error)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.pid == 0)
        return true;
    /* Some sandboxes answer with the caller's own credentials. */
    if (peer.pid == getpid())
        return true;
    if (client->peer != 0 && client->peer != peer.pid) {
        errno = ESRCH;
        return ep_fail_errno(error, "the socket is served by process %d, not by process %d", peer.pid,
                             client->peer);
    }
    client->peer = peer.pid;
    return true;
}

/* Commands. */

/* Frees the message, and returns the connection on which the reply will come, or -1. */
static int send_request(ep_ipc_client *client, ep_buffer *message, ep_error *error)
{
    int fd = -1;
    if (message->failed)
        ep_error_set(error, EP_E_LIMIT, "the request does not fit in a message");
    else
        fd = client->listener >= 0 ? accept_runtime(client, error) : dial(client, error);
    if (fd >= 0 &&
        !(check_peer(client, fd, error) && transmit(client, fd, message->bytes, message->size, error))) {
        close(fd);
        fd = -1;
    }
    ep_buffer_free(message);
    return fd;
}

static bool fail_refused(const ep_buffer *payload, ep_error *error)
{
    ep_cursor cursor = ep_cursor_over(payload->bytes, payload->size, 0);
    uint32_t hresult = ep_cursor_u32(&cursor, "error code");
    bool unknown = hresult == EP_HRESULT_UNKNOWN_COMMAND || hresult == EP_HRESULT_INVALID_ARGUMENT;
    return ep_fail(error, unknown ? EP_E_UNSUPPORTED : EP_E_SYSTEM,
                   "the runtime refused the request: %s (0x%08X)", ep_ipc_hresult_text(hresult), hresult);
}

static bool receive_reply(const ep_ipc_client *client, int fd, ep_buffer *payload, ep_error *error)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE];
    ep_ipc_header header;
    if (!receive(client, fd, bytes, sizeof bytes, error))
        return false;
    if (ep_ipc_decode_header(bytes, &header) != 0 ||
        (header.command != EP_IPC_OK && header.command != EP_IPC_ERROR))
        return ep_fail(error, EP_E_MALFORMED, "the answer is not in .NET's diagnostics protocol");

    ep_buffer_rewind(payload, 0);
    if (header.payload_size > 0 && !ep_buffer_extend(payload, header.payload_size))
        return ep_fail_memory(error, "a reply");
    if (!receive(client, fd, payload->bytes, payload->size, error))
        return false;
    return header.command == EP_IPC_OK || fail_refused(payload, error);
}

bool ep_ipc_exchange(ep_ipc_client *client, ep_buffer *message, ep_buffer *reply, ep_error *error)
{
    int fd = send_request(client, message, error);
    if (fd < 0)
        return false;
    bool answered = receive_reply(client, fd, reply, error);
    close(fd);
    return answered;
}

static bool run_command(ep_ipc_client *client, uint16_t command, ep_buffer *reply, ep_error *error)
{
    ep_buffer message = {0};
    ep_ipc_encode_empty(&message, command);
    return ep_ipc_exchange(client, &message, reply, error);
}

bool ep_ipc_query_process(ep_ipc_client *client, ep_ipc_process_info *info, ep_buffer *storage,
                          ep_error *error)
{
    static const uint16_t commands[] = {EP_IPC_PROCESS_INFO_3, EP_IPC_PROCESS_INFO_2, EP_IPC_PROCESS_INFO};
    for (size_t i = 0; i < EP_COUNT_OF(commands); i++) {
        if (run_command(client, commands[i], storage, error))
            return ep_ipc_decode_process_info(commands[i], storage->bytes, storage->size, info, error);
        if (error->status != EP_E_UNSUPPORTED)
            break;
    }
    return false;
}

bool ep_ipc_resume_runtime(ep_ipc_client *client, ep_error *error)
{
    ep_buffer reply = {0};
    bool resumed = run_command(client, EP_IPC_RESUME_RUNTIME, &reply, error);
    ep_buffer_free(&reply);
    return resumed;
}

static bool receive_session_id(const ep_ipc_client *client, int fd, uint64_t *session_id, ep_error *error)
{
    ep_buffer reply = {0};
    bool received = receive_reply(client, fd, &reply, error);
    ep_cursor cursor = ep_cursor_over(reply.bytes, reply.size, 0);
    *session_id = received ? ep_cursor_u64(&cursor, "session id") : 0;
    ep_buffer_free(&reply);
    return received && ep_cursor_check(&cursor, "the runtime's reply", error);
}

int ep_ipc_start_session(ep_ipc_client *client, const ep_ipc_tracing *request, uint64_t *session_id,
                         ep_error *error)
{
    uint16_t newest = request->blocking ? EP_IPC_COLLECT_TRACING_6 : EP_IPC_COLLECT_TRACING_4;
    uint16_t oldest = request->blocking ? EP_IPC_COLLECT_TRACING_6 : EP_IPC_COLLECT_TRACING_2;
    for (uint16_t command = newest; command >= oldest; command--) {
        ep_buffer message = {0};
        ep_ipc_encode_tracing(&message, command, request);
        int fd = send_request(client, &message, error);
        if (fd < 0 || receive_session_id(client, fd, session_id, error))
            return fd;
        close(fd);
        if (error->status != EP_E_UNSUPPORTED)
            break;
    }
    return -1;
}

int ep_ipc_request_stop(ep_ipc_client *client, uint64_t session_id, ep_error *error)
{
    ep_buffer message = {0};
    ep_ipc_encode_u64(&message, EP_IPC_STOP_TRACING, session_id);
    return send_request(client, &message, error);
}

bool ep_ipc_await_stop(ep_ipc_client *client, int connection, ep_error *error)
{
    uint64_t session_id = 0;
    bool stopped = receive_session_id(client, connection, &session_id, error);
    close(connection);
    return stopped;
}
