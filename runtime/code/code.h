/* The runtime's providers about code: the host's reports, and the rundown. */
#ifndef GCRT_CODE_CODE_H
#define GCRT_CODE_CODE_H

#include "eventpipe/server/provider.h"
#include "runtime/code/perf.h"
#include "runtime/code/profiler.h"
#include "runtime/code/sampler.h"

/* The runtime provider's events about code, which follow from the host's reports. */

extern ep_provider gcrt_code_provider;

/* The rundown: what a session is told, as it ends, about the code that is loaded. */

extern ep_provider gcrt_rundown_provider;

/* The life of everything that names and profiles code, as gcrt_start and gcrt_stop drive it. */

/* For ep_server_options, as is gcrt_perf_command. */
#define GCRT_CODE_PROVIDERS \
    &gcrt_code_provider, &gcrt_rundown_provider, &gcrt_sample_provider, &gcrt_profiler_provider

/* Before the server starts. The program's name is borrowed until gcrt_code_stop. A failure leaves nothing
 * to stop. */
bool gcrt_code_start(const gcrt_options *options, const char *program_name, ep_error *error);
/* After the server has stopped. What the host has reported is kept for a later start. */
void gcrt_code_stop(void);
/* In the child of a fork, instead of a stop. */
void gcrt_code_forget(void);

#endif
