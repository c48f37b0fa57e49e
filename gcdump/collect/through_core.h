/* Takes a dump by having the runtime write a core, which needs no right to trace the process. */
#ifndef GCD_THROUGH_CORE_H
#define GCD_THROUGH_CORE_H

#include "eventpipe/ipc/client.h"
#include "gcdump/sources/coreclr/memory_source.h"

/* `pid` is 0 if /proc does not show the process. The core goes to a private folder that the process can see,
 * and loses its name as soon as it appears there. */
bool gcd_collect_core(ep_ipc_client *client, pid_t pid, const gcd_memory_options *options, const char *output,
                      gcd_conversion *result, ep_error *error);

#endif
