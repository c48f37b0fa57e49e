#include "eventpipe/server/reply.h"

#include "eventpipe/base/io.h"
#include "eventpipe/server/identity.h"

void ep_reply_result(int socket, uint32_t hresult)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE + sizeof hresult];
    ep_buffer reply = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_u32(&reply, hresult ? EP_IPC_ERROR : EP_IPC_OK, hresult);
    ep_send_whole(socket, reply.bytes, reply.size);
}

void ep_reply_u64(int socket, uint64_t value)
{
    uint8_t bytes[EP_IPC_HEADER_SIZE + sizeof value];
    ep_buffer reply = ep_buffer_over(bytes, sizeof bytes);
    ep_ipc_encode_u64(&reply, EP_IPC_OK, value);
    ep_send_whole(socket, reply.bytes, reply.size);
}

void ep_reply_process_info(int socket, uint16_t command)
{
    ep_buffer reply = {0};
    ep_ipc_encode_process_info(&reply, command, ep_identity());
    if (reply.failed)
        ep_reply_result(socket, EP_HRESULT_FAIL);
    else
        ep_send_whole(socket, reply.bytes, reply.size);
    ep_buffer_free(&reply);
}
