/* Every decoder of the diagnostics protocol. A request that decodes must survive being sent on. */
#include <stdlib.h>

#include "eventpipe/ipc/message.h"
#include "tests/fuzz/fuzzer.h"

static void check_request(uint16_t command, const uint8_t *payload, size_t size)
{
    ep_ipc_tracing request;
    if (ep_ipc_decode_tracing(command, payload, size, &request) != 0)
        return;
    for (size_t i = 0; i < request.provider_count; i++)
        (void)ep_ipc_filter_passes(&request.providers[i], 1);
    ep_buffer message = {0};
    ep_ipc_encode_tracing(&message, command, &request);
    free(request.providers);
    if (!message.failed) {
        if (ep_ipc_decode_tracing(command, message.bytes + EP_IPC_HEADER_SIZE,
                                  message.size - EP_IPC_HEADER_SIZE, &request) != 0)
            abort();
        free(request.providers);
    }
    ep_buffer_free(&message);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    ep_ipc_header header;
    ep_ipc_advertise advertise;
    if (size >= EP_IPC_ADVERTISE_SIZE)
        (void)ep_ipc_decode_advertise(bytes, &advertise);
    if (size < EP_IPC_HEADER_SIZE || ep_ipc_decode_header(bytes, &header) != 0)
        return 0;
    bytes += EP_IPC_HEADER_SIZE;
    size -= EP_IPC_HEADER_SIZE;
    ep_ipc_process_info info;
    if (ep_ipc_is_tracing(header.command))
        check_request(header.command, bytes, size);
    else if (ep_ipc_decode_process_info(EP_IPC_PROCESS_INFO_3, bytes, size, &info, NULL))
        free(ep_text_copy(info.command_line));
    return 0;
}
