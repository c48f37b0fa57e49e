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

/* Reverse connections: the ports of DOTNET_DiagnosticPorts, where a tool listens and we dial. */

#define EP_MAX_PORTS 16

typedef struct ep_port {
    const char *path;
    bool suspends; /* Start-up waits for its ResumeRuntime. */
    ep_connection connection;
    uint64_t next_dial_ns, retry_ns;
} ep_port;

/* Cuts `setting` up in place, and the ports point into it. Ports past EP_MAX_PORTS are ignored. */
size_t ep_ports_parse(char *setting, ep_port ports[EP_MAX_PORTS]);

#endif
