#include "eventpipe/server/ports.h"

#include <strings.h>
#include <sys/socket.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/settings.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/ipc/socket.h"
#include "eventpipe/server/identity.h"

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

void ep_port_dial(ep_port *port)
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

void ep_port_connection_closed(ep_port *port, ep_connection_outcome outcome)
{
    /* A listener that hangs up at once must not make us spin. */
    if (outcome == EP_CONNECTION_HUNG_UP)
        retry_later(port);
    else
        port->retry_ns = FIRST_RETRY_NS;
}
