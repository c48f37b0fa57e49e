/* Asks a runtime of .NET 7 or later to write a core of its own process. */
#ifndef GCD_DUMP_COMMAND_H
#define GCD_DUMP_COMMAND_H

#include "eventpipe/ipc/client.h"

/* Returns when the core, with the managed heap in it, is whole. The path is as the process sees it, and a
 * '%' in it starts a pattern. The process is stopped meanwhile, whether or not the caller stays to wait. */
bool gcd_request_core(ep_ipc_client *client, const char *path, ep_error *error);

#endif
