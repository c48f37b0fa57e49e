#include "eventpipe/server/connection.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "eventpipe/base/descriptors.h"
#include "eventpipe/server/reply.h"
#include "eventpipe/server/session_state.h"

void ep_connection_close(ep_connection *connection)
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
        ep_connection_close(connection);
    return outcome;
}
