/* A connection from its first byte to the answer to its one request. */
#ifndef EP_SERVER_CONNECTION_H
#define EP_SERVER_CONNECTION_H

#include "eventpipe/ipc/message.h"
#include "eventpipe/server/server.h"

typedef struct ep_connection {
    int socket; /* Non-blocking, from ep_descriptor_open; -1 when there is no connection. */
    size_t received;
    uint8_t header_bytes[EP_IPC_HEADER_SIZE];
    ep_ipc_header header;
    uint8_t *payload;
} ep_connection;

typedef enum ep_connection_outcome {
    EP_CONNECTION_WAITING, /* For more bytes. After any other outcome the connection is closed. */
    EP_CONNECTION_HUNG_UP,
    EP_CONNECTION_SERVED,
    EP_CONNECTION_RESUMED, /* Served, and the request was ResumeRuntime. */
} ep_connection_outcome;

/* Reads what has arrived, and carries out the request once it is whole. */
ep_connection_outcome ep_connection_serve(ep_connection *connection, const ep_server_options *options);

#endif
