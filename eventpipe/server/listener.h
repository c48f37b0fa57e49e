/* The standard socket, and who may use it. */
#ifndef EP_SERVER_LISTENER_H
#define EP_SERVER_LISTENER_H

#include <limits.h>

#include "eventpipe/base/error.h"
#include "eventpipe/ipc/socket.h"

typedef struct ep_listener {
    int socket; /* Non-blocking; -1 when closed. */
    char path[PATH_MAX + sizeof(ep_ipc_socket_name)];
} ep_listener;

bool ep_listener_open(ep_listener *listener, ep_error *error);
/* Removes the socket file too. */
void ep_listener_close(ep_listener *listener);

/* A non-blocking connection from this process's user or from root. Otherwise -1 with errno set, which is
 * EACCES for a peer that was turned away. */
int ep_listener_accept(ep_listener *listener);

#endif
