/* Sends commands to a runtime's diagnostics server. The client never blocks by itself: every wait
 * goes through the caller's waiter, which can read streams meanwhile, and give up. */
#ifndef EP_IPC_CLIENT_H
#define EP_IPC_CLIENT_H

#include <sys/types.h>

#include "eventpipe/ipc/message.h"

typedef struct ep_ipc_waiter {
    /* Returns when `fd` is ready for the poll events; or, if it is negative, after a moment. False
     * ends the command. */
    bool (*wait)(void *context, int fd, short events, ep_error *error);
    void *context;
} ep_ipc_waiter;

#define EP_IPC_MAX_STRANGERS 64

typedef struct ep_ipc_client {
    const char *path; /* Borrowed. */
    ep_ipc_waiter waiter;
    /* The server's process in our PID namespace; 0 if it is not in it, or before the first command.
     * Once it is set, by the caller too, any other server is refused. */
    pid_t peer;

    int listener; /* -1 when dialling. */
    bool met;     /* The first runtime to connect is the one that we serve. */
    uint8_t cookie[EP_IPC_COOKIE_SIZE];
    int strangers[EP_IPC_MAX_STRANGERS]; /* Held open, or their runtimes would connect again and again. */
    size_t stranger_count;
} ep_ipc_client;

/* Connects anew for each command. */
void ep_ipc_client_dial(ep_ipc_client *client, const char *path, ep_ipc_waiter waiter);
/* Lets a runtime connect, as DOTNET_DiagnosticPorts makes it do. Replaces a socket that is dead. */
bool ep_ipc_client_listen(ep_ipc_client *client, const char *path, ep_ipc_waiter waiter, ep_error *error);
/* Harmless after a failed listen. */
void ep_ipc_client_close(ep_ipc_client *client);

/* These need an error to fill. A command that the runtime does not know fails with EP_E_UNSUPPORTED. */

/* Sends the message, which it frees, and leaves the reply's payload in `reply`, a refusal's too. */
bool ep_ipc_exchange(ep_ipc_client *client, ep_buffer *message, ep_buffer *reply, ep_error *error);

/* Asks with the newest ProcessInfo command that the runtime knows; .NET Core 3.1 knows none. The
 * texts point into `storage`, which the caller frees. */
bool ep_ipc_query_process(ep_ipc_client *client, ep_ipc_process_info *info, ep_buffer *storage,
                          ep_error *error);
bool ep_ipc_resume_runtime(ep_ipc_client *client, ep_error *error);

/* Returns the session's stream, which is non-blocking and the caller's to close, or -1. An older
 * runtime gives its default rundown for any that is asked for, and may record stacks. */
int ep_ipc_start_session(ep_ipc_client *client, const ep_ipc_tracing *request, uint64_t *session_id,
                         ep_error *error);
/* Returns a connection for ep_ipc_await_stop, or -1. The runtime acts on the request even if the
 * caller closes the connection instead. It answers only once the stream has been read or closed. */
int ep_ipc_request_stop(ep_ipc_client *client, uint64_t session_id, ep_error *error);
/* Closes the connection. */
bool ep_ipc_await_stop(ep_ipc_client *client, int connection, ep_error *error);

#endif
