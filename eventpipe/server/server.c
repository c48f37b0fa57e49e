/* The server: its socket, its ports, the connections to them, and the thread that serves them. */
#include "eventpipe/server/server.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/error.h"
#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/ipc/socket.h"
#include "eventpipe/server/connection.h"
#include "eventpipe/server/replies.h"
#include "eventpipe/server/session_state.h"

typedef struct ep_listener {
    int socket; /* Non-blocking; -1 when closed. */
    char path[PATH_MAX + sizeof(ep_ipc_socket_name)];
} ep_listener;

/* The standard socket, and who may use it. */

/* An exec keeps the pid and the start time, and so leaves a dead socket under the very name that we need.
 * Anything else under that name is not ours to remove. */
static void remove_socket_left_by_exec(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid())
        return;
    int probe = ep_ipc_dial(path, SOCK_NONBLOCK);
    if (probe >= 0)
        close(probe);
    else if (errno == ECONNREFUSED)
        unlink(path);
}

static bool listener_open(ep_listener *listener, ep_error *error)
{
    const char *folder = ep_ipc_socket_folder(secure_getenv("TMPDIR"));
    ep_ipc_socket_name name = ep_ipc_name_socket((uint64_t)getpid(), ep_ipc_socket_key(0));
    listener->socket = -1;
    /* Absolute, because the host may change its working directory before we remove the file. */
    char absolute[PATH_MAX];
    if (realpath(folder, absolute)) {
        (void)snprintf(listener->path, sizeof listener->path, "%s/%s", absolute, name.text);
        remove_socket_left_by_exec(listener->path);
        listener->socket = ep_descriptor_open(ep_ipc_listen(listener->path, SOCK_NONBLOCK));
    }
    if (listener->socket >= 0)
        return true;
    ep_error_set_errno(error, "cannot create the diagnostics socket %s/%s", folder, name.text);
    ep_error_advise(error, "set TMPDIR to a folder that this process can write to");
    return false;
}

/* Removes the socket file too. */
static void listener_close(ep_listener *listener)
{
    if (listener->socket >= 0)
        unlink(listener->path);
    ep_descriptor_close(&listener->socket);
}

/* The file's mode says the same, but someone may have loosened it. */
static bool is_owner_or_root(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

/* A non-blocking connection from this process's user or from root. Otherwise -1 with errno set, which is
 * EACCES for a peer that was turned away. */
static int listener_accept(ep_listener *listener)
{
    int connection = ep_descriptor_open(accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection >= 0 && !is_owner_or_root(connection)) {
        ep_descriptor_close(&connection);
        errno = EACCES;
    }
    return connection;
}

/* Reverse connections: the ports of DOTNET_DiagnosticPorts, where a tool listens and we dial. */

#define FIRST_RETRY_NS (10 * EP_MILLISECOND_NS)
#define LAST_RETRY_NS (500 * EP_MILLISECOND_NS)

/* Of two tags that contradict each other, the first counts. False for an entry that is not dialled. */
static bool parse_entry(char *entry, ep_port *port)
{
    const char *path = ep_trimmed(strsep(&entry, ","));
    const char *direction = NULL;
    const char *suspension = NULL;
    while (entry) {
        const char *tag = ep_trimmed(strsep(&entry, ","));
        if (!direction && (strcasecmp(tag, "connect") == 0 || strcasecmp(tag, "listen") == 0))
            direction = tag;
        if (!suspension && (strcasecmp(tag, "suspend") == 0 || strcasecmp(tag, "nosuspend") == 0))
            suspension = tag;
    }
    *port = (ep_port){.path = path,
                      .suspends = !suspension || strcasecmp(suspension, "suspend") == 0,
                      .connection.socket = -1,
                      .retry_ns = FIRST_RETRY_NS};
    return *path && (!direction || strcasecmp(direction, "connect") == 0);
}

size_t ep_ports_parse(char *setting, ep_port ports[EP_MAX_PORTS])
{
    size_t count = 0;
    while (setting && count < EP_MAX_PORTS)
        count += parse_entry(strsep(&setting, ";"), &ports[count]);
    return count;
}

static void retry_later(ep_port *port)
{
    port->next_dial_ns = ep_now_ns() + port->retry_ns;
    port->retry_ns += port->retry_ns / 4;
    port->retry_ns = port->retry_ns < LAST_RETRY_NS ? port->retry_ns : LAST_RETRY_NS;
}

static bool advertise(int socket)
{
    ep_ipc_advertise message = {.pid = ep_identity()->pid};
    memcpy(message.cookie, ep_identity()->cookie, sizeof message.cookie);
    uint8_t bytes[EP_IPC_ADVERTISE_SIZE];
    ep_ipc_encode_advertise(bytes, &message);
    return ep_send_whole(socket, bytes, sizeof bytes);
}

/* Dials and advertises if there is no connection and the time has come. */
static void port_dial(ep_port *port)
{
    int *socket = &port->connection.socket;
    if (*socket >= 0 || ep_now_ns() < port->next_dial_ns)
        return;
    *socket = ep_descriptor_open(ep_ipc_dial(port->path, SOCK_NONBLOCK));
    if (*socket < 0 || !advertise(*socket)) {
        ep_descriptor_close(socket);
        retry_later(port);
    }
}

/* Decides when to dial again, now that the connection has closed. */
static void port_connection_closed(ep_port *port, ep_connection_outcome outcome)
{
    /* A listener that hangs up at once must not make us spin. */
    if (outcome == EP_CONNECTION_HUNG_UP)
        retry_later(port);
    else
        port->retry_ns = FIRST_RETRY_NS;
}

/* A connection from its first byte to the answer to its one request. */

static void connection_close(ep_connection *connection)
{
    ep_descriptor_close(&connection->socket);
    free(connection->payload);
    *connection = (ep_connection){.socket = -1};
}

static ep_cursor payload_of(const ep_connection *connection)
{
    return ep_cursor_over(connection->payload, connection->header.payload_size, 0);
}

static uint32_t start_session(ep_connection *connection, const ep_ipc_tracing *request)
{
    if (request->format != EP_IPC_FORMAT_NETTRACE)
        return EP_HRESULT_NOT_SUPPORTED;
    uint32_t failure = ep_sessions_start(connection->socket, request, connection->payload);
    connection->payload = NULL;
    return failure;
}

static void start_tracing(ep_connection *connection)
{
    ep_ipc_tracing request;
    const ep_ipc_header *header = &connection->header;
    uint32_t failure =
        ep_ipc_decode_tracing(header->command, connection->payload, header->payload_size, &request);
    if (!failure) {
        failure = start_session(connection, &request);
        free(request.providers);
    }
    if (failure)
        ep_reply_result(connection->socket, failure);
    else
        connection->socket = -1;
}

static void stop_tracing(ep_connection *connection)
{
    ep_cursor payload = payload_of(connection);
    uint64_t id = ep_cursor_u64(&payload, "session id");
    if (!ep_cursor_ok(&payload))
        ep_reply_result(connection->socket, EP_HRESULT_BAD_ENCODING);
    else if (ep_sessions_ask_stop(id, connection->socket))
        connection->socket = -1;
    else
        ep_reply_u64(connection->socket, id);
}

static void pass_to_owner(const ep_connection *connection, const ep_server_options *options)
{
    uint16_t command = connection->header.command;
    uint32_t result = 0;
    bool known = options->other_command && options->other_command((uint8_t)(command >> 8), (uint8_t)command,
                                                                  payload_of(connection), &result);
    ep_reply_result(connection->socket, known ? result : EP_HRESULT_UNKNOWN_COMMAND);
}

static ep_connection_outcome carry_out(ep_connection *connection, const ep_server_options *options)
{
    uint16_t command = connection->header.command;
    switch (command) {
    case EP_IPC_STOP_TRACING:
        stop_tracing(connection);
        break;
    case EP_IPC_PROCESS_INFO:
    case EP_IPC_PROCESS_INFO_2:
    case EP_IPC_PROCESS_INFO_3:
        ep_reply_process_info(connection->socket, command);
        break;
    case EP_IPC_RESUME_RUNTIME:
        ep_reply_result(connection->socket, 0);
        return EP_CONNECTION_RESUMED;
    default:
        if (ep_ipc_is_tracing(command))
            start_tracing(connection);
        else
            pass_to_owner(connection, options);
    }
    return EP_CONNECTION_SERVED;
}

static uint32_t accept_header(ep_connection *connection)
{
    uint32_t failure = ep_ipc_decode_header(connection->header_bytes, &connection->header);
    if (failure)
        return failure;
    connection->payload = malloc(connection->header.payload_size + 1);
    return connection->payload ? 0 : EP_HRESULT_FAIL;
}

static ep_connection_outcome receive(ep_connection *connection, const ep_server_options *options)
{
    size_t expected;
    while (connection->received < (expected = EP_IPC_HEADER_SIZE + connection->header.payload_size)) {
        uint8_t *place = connection->payload
                             ? connection->payload + (connection->received - EP_IPC_HEADER_SIZE)
                             : connection->header_bytes + connection->received;
        ssize_t count = recv(connection->socket, place, expected - connection->received, 0);
        if (count < 0 && (errno == EAGAIN || errno == EINTR))
            return EP_CONNECTION_WAITING;
        if (count <= 0)
            return EP_CONNECTION_HUNG_UP;
        connection->received += (size_t)count;

        uint32_t failure = connection->received == EP_IPC_HEADER_SIZE ? accept_header(connection) : 0;
        if (failure) {
            ep_reply_result(connection->socket, failure);
            return EP_CONNECTION_SERVED;
        }
    }
    return carry_out(connection, options);
}

ep_connection_outcome ep_connection_serve(ep_connection *connection, const ep_server_options *options)
{
    ep_connection_outcome outcome = receive(connection, options);
    if (outcome != EP_CONNECTION_WAITING)
        connection_close(connection);
    return outcome;
}

/* The server's thread: one poll over the listener, the ports and the requests that are still arriving. */

enum {
    /* Past this many unfinished requests the oldest is dropped, so idle clients cannot lock others out. */
    MAX_CONNECTIONS = 128,
    BELL = 0,
    LISTENER = 1,
    FIRST_PORT = 2,
};

/* Out of descriptors, the listener stays readable; it is left alone for this long. */
#define ACCEPT_RETRY_NS (100 * EP_MILLISECOND_NS)

typedef struct server_state {
    bool running;
    ep_server_options options;
    pthread_t thread;
    int wakeup; /* Sent only to stop the thread. */

    /* The thread's, while it runs. */
    ep_listener listener;
    bool listener_suspends;
    uint64_t next_accept_ns;
    ep_connection connections[MAX_CONNECTIONS]; /* Oldest first. */
    size_t connection_count;
    char *port_setting;
    ep_port ports[EP_MAX_PORTS];
    size_t port_count;

    pthread_mutex_t lock;
    pthread_cond_t resumed;
    size_t resumes_awaited; /* Under the lock. */
} server_state;

#define STOPPED_SERVER                                                          \
    {                                                                           \
        .wakeup = -1, .listener.socket = -1, .lock = PTHREAD_MUTEX_INITIALIZER, \
        .resumed = PTHREAD_COND_INITIALIZER                                     \
    }

static server_state server = STOPPED_SERVER;

static void note_resume(bool *suspends)
{
    if (!*suspends)
        return;
    *suspends = false;
    pthread_mutex_lock(&server.lock);
    server.resumes_awaited--;
    pthread_cond_broadcast(&server.resumed);
    pthread_mutex_unlock(&server.lock);
}

static void serve_port(ep_port *port)
{
    ep_connection_outcome outcome = ep_connection_serve(&port->connection, &server.options);
    if (outcome == EP_CONNECTION_RESUMED)
        note_resume(&port->suspends);
    if (outcome != EP_CONNECTION_WAITING)
        port_connection_closed(port, outcome);
}

static void forget_closed_connections(void)
{
    size_t kept = 0;
    for (size_t i = 0; i < server.connection_count; i++) {
        if (server.connections[i].socket >= 0)
            server.connections[kept++] = server.connections[i];
    }
    server.connection_count = kept;
}

static void serve_connections(const struct pollfd *watched)
{
    for (size_t i = 0; i < server.connection_count; i++) {
        if (watched[i].revents &&
            ep_connection_serve(&server.connections[i], &server.options) == EP_CONNECTION_RESUMED)
            note_resume(&server.listener_suspends);
    }
    forget_closed_connections();
}

static void accept_connection(void)
{
    int socket = listener_accept(&server.listener);
    if (socket < 0) {
        if (errno != EACCES && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            server.next_accept_ns = ep_now_ns() + ACCEPT_RETRY_NS;
        return;
    }
    if (server.connection_count == MAX_CONNECTIONS) {
        connection_close(&server.connections[0]);
        forget_closed_connections();
    }
    server.connections[server.connection_count++] = (ep_connection){.socket = socket};
}

/* Gives the count, and when to look again even if nothing happens. */
static nfds_t list_watched(struct pollfd *watched, uint64_t *wake_ns)
{
    bool accepting = ep_now_ns() >= server.next_accept_ns;
    *wake_ns = accepting ? UINT64_MAX : server.next_accept_ns;
    nfds_t count = 0;
    watched[count++].fd = server.wakeup;
    watched[count++].fd = accepting ? server.listener.socket : -1;
    for (ep_port *port = server.ports; port < server.ports + server.port_count; port++) {
        watched[count++].fd = port->connection.socket;
        if (port->connection.socket < 0 && port->next_dial_ns < *wake_ns)
            *wake_ns = port->next_dial_ns;
    }
    for (size_t i = 0; i < server.connection_count; i++)
        watched[count++].fd = server.connections[i].socket;
    for (nfds_t i = 0; i < count; i++)
        watched[i] = (struct pollfd){.fd = watched[i].fd, .events = POLLIN};
    return count;
}

static void *serve(void *unused)
{
    (void)unused;
    for (;;) {
        for (size_t i = 0; i < server.port_count; i++)
            port_dial(&server.ports[i]);

        struct pollfd watched[FIRST_PORT + EP_MAX_PORTS + MAX_CONNECTIONS];
        uint64_t wake_ns;
        nfds_t count = list_watched(watched, &wake_ns);
        if (poll(watched, count, ep_milliseconds_until(wake_ns)) < 0 && errno != EINTR)
            poll(NULL, 0, (int)(ACCEPT_RETRY_NS / EP_MILLISECOND_NS));
        if (watched[BELL].revents)
            return NULL;

        for (size_t i = 0; i < server.port_count; i++) {
            if (watched[FIRST_PORT + i].revents)
                serve_port(&server.ports[i]);
        }
        serve_connections(watched + FIRST_PORT + server.port_count);
        if (watched[LISTENER].revents)
            accept_connection();
    }
}

static bool setting_is(const char *name, const char *wanted)
{
    const char *value = ep_setting(name);
    return value && strcmp(value, wanted) == 0;
}

static bool open_endpoints(ep_error *error)
{
    const char *ports = ep_setting("DiagnosticPorts");
    server.port_setting = ports ? strdup(ports) : NULL;
    if (ports && !server.port_setting)
        return ep_fail_memory(error, "the list of diagnostic ports");
    server.port_count = ep_ports_parse(server.port_setting, server.ports);

    /* In a read-only container the ports may be the only way in. */
    bool listening = listener_open(&server.listener, error);
    server.listener_suspends = listening && setting_is("DefaultDiagnosticPortSuspend", "1");
    server.resumes_awaited = server.listener_suspends;
    for (size_t i = 0; i < server.port_count; i++)
        server.resumes_awaited += server.ports[i].suspends;
    if (!listening && server.port_count == 0)
        return false;

    server.wakeup = ep_wakeup_open();
    return server.wakeup >= 0 || ep_fail_errno(error, "cannot create an eventfd");
}

static void close_endpoints(void)
{
    listener_close(&server.listener);
    ep_descriptor_close(&server.wakeup);
    while (server.connection_count > 0)
        connection_close(&server.connections[--server.connection_count]);
    while (server.port_count > 0)
        connection_close(&server.ports[--server.port_count].connection);
    free(server.port_setting);
    server.port_setting = NULL;

    pthread_mutex_lock(&server.lock);
    server.resumes_awaited = 0;
    pthread_cond_broadcast(&server.resumed);
    pthread_mutex_unlock(&server.lock);
}

/* The child has none of our threads, and the socket file is still the parent's. */
static void forget_in_child(void)
{
    free(server.port_setting);
    server = (server_state)STOPPED_SERVER;
    ep_sessions_forget();
}

static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_in_child);
}

bool ep_server_start(const ep_server_options *options, ep_error *error)
{
    if (server.running || options->provider_count > EP_MAX_PROVIDERS)
        return ep_fail(error, EP_E_ARGUMENT, "the diagnostics server is running, or has too many providers");
    ep_identity_establish(options->program_name, options->runtime_version);
    if (setting_is("EnableDiagnostics", "0") || setting_is("EnableDiagnostics_IPC", "0"))
        return true;

    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    server.options = *options;
    ep_sessions_begin(options->providers, options->provider_count);
    server.running =
        open_endpoints(error) && ep_thread_start(&server.thread, "gcdump-server", serve, NULL, error);
    if (!server.running)
        close_endpoints();
    return server.running;
}

void ep_server_await_resume(void)
{
    pthread_mutex_lock(&server.lock);
    while (server.resumes_awaited > 0)
        pthread_cond_wait(&server.resumed, &server.lock);
    pthread_mutex_unlock(&server.lock);
}

void ep_server_stop(void)
{
    if (!server.running)
        return;
    server.running = false;
    ep_wakeup_send(server.wakeup);
    pthread_join(server.thread, NULL);
    close_endpoints();
    ep_sessions_end();
}

const char *ep_server_command_line(void)
{
    return ep_identity_program();
}
