/* The input is what a client sends on one connection. It goes through the server's own code from the first
 * byte to the end of the session that it may start. */
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/server/connection.h"
#include "eventpipe/server/replies.h"
#include "eventpipe/server/session_state.h"
#include "tests/fuzz/fuzzer.h"

static ep_provider provider = {.name = EP_RUNTIME_PROVIDER};

static bool read_perf_map_kind(uint8_t command_set, uint8_t command_id, ep_cursor payload, uint32_t *result)
{
    ep_cursor_u32(&payload, "kind");
    *result = ep_cursor_ok(&payload) ? 0 : EP_HRESULT_BAD_ENCODING;
    return (command_set << 8 | command_id) == EP_IPC_ENABLE_PERF_MAP;
}

/* In two pieces, so that a request is also met half-finished. */
static void feed(int client, ep_connection *connection, const uint8_t *bytes, size_t size)
{
    const ep_server_options options = {.other_command = read_perf_map_kind};
    size_t first = size > 0 ? bytes[size - 1] % size : 0;
    ep_send_whole(client, bytes, first);
    if (ep_connection_serve(connection, &options) != EP_CONNECTION_WAITING)
        return;
    ep_send_whole(client, bytes + first, size - first);
    shutdown(client, SHUT_WR);
    if (ep_connection_serve(connection, &options) == EP_CONNECTION_WAITING)
        abort();
}

/* Either nothing or a well-formed reply. */
static void check_reply(int client)
{
    uint8_t reply[EP_IPC_HEADER_SIZE];
    ep_ipc_header header;
    if (recv(client, reply, sizeof reply, 0) > 0 &&
        (ep_ipc_decode_header(reply, &header) != 0 ||
         (header.command != EP_IPC_OK && header.command != EP_IPC_ERROR)))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int ends[2];
    if (size > EP_IPC_MAX_MESSAGE || socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) != 0)
        return 0;
    if (ep_identity()->pid == 0)
        ep_identity_establish("fuzzer", "fuzzer");
    ep_sessions_begin(&(ep_provider *){&provider}, 1);

    ep_connection connection = {.socket = ep_descriptor_open(ends[0])};
    feed(ends[1], &connection, bytes, size);
    /* It meets the session's keywords, level and filter. */
    ep_emit_without_waiting(&provider, &(ep_outgoing_event){.type = &ep_heap_events[EP_GC_START]});
    ep_sessions_end();
    check_reply(ends[1]);
    close(ends[1]);
    return 0;
}
