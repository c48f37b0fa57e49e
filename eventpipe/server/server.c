/* The server's thread: one poll over the listener, the ports and the requests that are still arriving. */
#include "eventpipe/server/server.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/settings.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/server/identity.h"
#include "eventpipe/server/listener.h"
#include "eventpipe/server/ports.h"
#include "eventpipe/server/session_state.h"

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
        ep_port_connection_closed(port, outcome);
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
    int socket = ep_listener_accept(&server.listener);
    if (socket < 0) {
        if (errno != EACCES && errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
            server.next_accept_ns = ep_now_ns() + ACCEPT_RETRY_NS;
        return;
    }
    if (server.connection_count == MAX_CONNECTIONS) {
        ep_connection_close(&server.connections[0]);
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
            ep_port_dial(&server.ports[i]);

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
    bool listening = ep_listener_open(&server.listener, error);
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
    ep_listener_close(&server.listener);
    ep_descriptor_close(&server.wakeup);
    while (server.connection_count > 0)
        ep_connection_close(&server.connections[--server.connection_count]);
    while (server.port_count > 0)
        ep_connection_close(&server.ports[--server.port_count].connection);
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
