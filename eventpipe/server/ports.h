/* Reverse connections: the ports of DOTNET_DiagnosticPorts, where a tool listens and we dial. */
#ifndef EP_SERVER_PORTS_H
#define EP_SERVER_PORTS_H

#include "eventpipe/server/connection.h"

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
