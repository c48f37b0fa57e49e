/* One request for a dump and its audience: the sessions that were listening when it was made. */
#ifndef GCRT_DUMP_DUMP_H
#define GCRT_DUMP_DUMP_H

#include "eventpipe/server/session.h"
#include "runtime/dump/snapshot.h"

/* A session that is owed this many dumps is left out of those that others ask for, so that a client that
 * does not read pins only so many spools. */
#define GCRT_MAX_DUMPS_OWED 4

typedef struct gcrt_dump gcrt_dump;

/* Our own provider, which a session names only to ask for values. */
extern ep_provider gcrt_values_provider;

/* Holds the audience, so that a StopTracing from now on waits for this dump. NULL when out of memory. */
gcrt_dump *gcrt_dump_new(const ep_provider *provider, const ep_session *requester);

/* Each of these two consumes the dump. Neither waits for a client, beyond a bounded time for GCStart. */
void gcrt_dump_run(gcrt_dump *dump, const gcrt_dump_setup *setup);
void gcrt_dump_refuse(gcrt_dump *dump, const char *reason);

/* In the child of a fork. */
void gcrt_dumps_forget_audiences(void);

#endif
