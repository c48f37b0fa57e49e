/* The diagnostics server: one thread that answers .NET's IPC commands on the standard socket and on the
 * ports of DOTNET_DiagnosticPorts. It never waits for a client. There is one in a process. */
#ifndef EP_SERVER_H
#define EP_SERVER_H

#include "eventpipe/server/provider.h"

typedef struct ep_server_options {
    /* These are borrowed until the server stops. */
    ep_provider *const *providers;
    size_t provider_count; /* At most EP_MAX_PROVIDERS. */
    const char *program_name, *runtime_version;

    /* Optional. Gets each command that the server does not know, on the server's thread. Returns false
     * if it does not know it either; else sets *result to 0 or to the HRESULT of an error. */
    bool (*other_command)(uint8_t command_set, uint8_t command_id, ep_cursor payload, uint32_t *result);
} ep_server_options;

/* With DOTNET_EnableDiagnostics=0 it succeeds and does nothing. */
bool ep_server_start(const ep_server_options *options, ep_error *error);
/* Returns when every suspending port has sent ResumeRuntime. */
void ep_server_await_resume(void);
/* Removes the socket and ends the sessions, giving their clients a bounded time. */
void ep_server_stop(void);

/* For a trace: the executable and its entry assembly, with no other argument. Valid while the server runs. */
const char *ep_server_command_line(void);

#endif
