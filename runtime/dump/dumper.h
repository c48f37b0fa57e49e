/* Requests for dumps, and the thread that serves them. */
#ifndef GCRT_DUMP_DUMPER_H
#define GCRT_DUMP_DUMPER_H

#include <gcdump/host.h>

#include "eventpipe/server/provider.h"
#include "eventpipe/server/session.h"
#include "runtime/dump/snapshot.h"

/* One request for a dump and its audience: the sessions that were listening when it was made. */

/* A session that is owed this many dumps is left out of those that others ask for, so that a client that
 * does not read pins only so many spools. */
#define GCRT_MAX_DUMPS_OWED 4

/* Our own provider, which a session names only to ask for values. */
extern ep_provider gcrt_values_provider;

/* The provider whose keyword asks for a dump, and the thread that takes dumps one after another. */

extern ep_provider gcrt_dump_provider;

/* Until it is enabled, requests are only remembered. The strings last as long as the process. */
bool gcrt_dumper_enable(const gcrt_heap_walker *walker, const char *spool_folder, const char *host_name,
                        const char *notice, ep_error *error);
bool gcrt_dumper_is_enabled(void);
/* Waits for the dump in progress. Requests are refused from now on, until it is enabled again. */
void gcrt_dumper_disable(void);
/* Once it is disabled and the server has stopped: back to remembering requests. */
void gcrt_dumper_rewind(void);
/* In the child of a fork. */
void gcrt_dumper_forget(void);

#endif
