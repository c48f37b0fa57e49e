/* A dump that the process writes to a file itself, and the request for one. */
#ifndef GCRT_DUMP_TRACE_FILE_H
#define GCRT_DUMP_TRACE_FILE_H

#include <semaphore.h>

#include "runtime/dump/snapshot.h"

/* The one request for a dump to a file that can be waiting or under way. Making it takes no lock, so a signal
 * handler may. */

/* Requests are accepted from now on. Each posts `work`. */
void gcrt_file_requests_open(sem_t *work);

/* As gcrt_dump_to_file. Only a caller that waits has its `error` filled. */
gcrt_status gcrt_file_request(const char *path, unsigned flags, ep_error *error);

/* These two run on the dump's thread. The second also refuses all later requests. */
void gcrt_file_request_serve(const gcrt_dump_setup *setup);
void gcrt_file_requests_close(const gcrt_dump_setup *setup);

/* As the process exits: gives a dump that is under way a bounded time. */
void gcrt_file_request_await(void);
/* In the child of a fork. */
void gcrt_file_requests_forget(void);

#endif
