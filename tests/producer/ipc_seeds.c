#include "tests/producer/ipc_seeds.h"

#include <stdio.h>

#include "eventpipe/events/heap_events.h"
#include "eventpipe/ipc/message.h"

/* Frees the message. */
static bool save(const char *folder, uint16_t command, ep_buffer *message)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/command-%04x", folder, command);
    FILE *file = fopen(path, "wbe");
    bool written = file && !message->failed && fwrite(message->bytes, message->size, 1, file) == 1;
    ep_buffer_free(message);
    return file && fclose(file) == 0 && written;
}

static void encode(ep_buffer *request, uint16_t command)
{
    static const uint32_t listed[] = {1, 2, 18};
    ep_ipc_provider providers[] = {
        {.name = ep_text_of(EP_SAMPLE_PROVIDER), .level = 4, .arguments = ep_text_of("key=value")},
        {.name = ep_text_of(EP_RUNTIME_PROVIDER),
         .keywords = EP_KEYWORDS_HEAP_SNAPSHOT,
         .level = 5,
         .only_listed = true,
         .listed_count = EP_COUNT_OF(listed),
         .listed_ids = (const uint8_t *)listed},
    };
    ep_ipc_tracing tracing = {.buffer_mb = 1,
                              .format = EP_IPC_FORMAT_NETTRACE,
                              .rundown_keywords = EP_IPC_DEFAULT_RUNDOWN,
                              .provider_count = EP_COUNT_OF(providers),
                              .providers = providers};
    if (ep_ipc_is_tracing(command))
        ep_ipc_encode_tracing(request, command, &tracing);
    else if (command == EP_IPC_STOP_TRACING)
        ep_ipc_encode_u64(request, command, 64);
    else if (command == EP_IPC_ENABLE_PERF_MAP)
        ep_ipc_encode_u32(request, command, 1);
    else
        ep_ipc_encode_empty(request, command);
}

bool write_ipc_seeds(const char *folder)
{
    static const uint16_t ranges[][2] = {{EP_IPC_STOP_TRACING, EP_IPC_COLLECT_TRACING_6},
                                         {EP_IPC_PROCESS_INFO, EP_IPC_PROCESS_INFO_3}};
    ep_buffer message = {0};
    for (size_t i = 0; i < EP_COUNT_OF(ranges); i++) {
        for (uint16_t command = ranges[i][0]; command <= ranges[i][1]; command++) {
            encode(&message, command);
            if (!save(folder, command, &message))
                return false;
        }
    }
    ep_ipc_encode_process_info(&message, EP_IPC_PROCESS_INFO_3,
                               &(ep_ipc_process_info){.command_line = ep_text_of("app")});
    return save(folder, EP_IPC_OK, &message);
}
