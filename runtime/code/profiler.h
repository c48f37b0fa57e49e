/* Mono's profiler provider, for any host: phases of collections, allocations, and the events that name
 * their classes and methods. While it is off, sessions that ask for it get nothing. */
#ifndef GCRT_CODE_PROFILER_H
#define GCRT_CODE_PROFILER_H

#include <gcdump/host.h>

#include "eventpipe/server/provider.h"

extern ep_provider gcrt_profiler_provider;

/* Before the server starts. Applies the host's options and the environment. */
void gcrt_profiler_start(const gcrt_options *options);
/* In the child of a fork. */
void gcrt_profiler_forget(void);
/* After the server has stopped. */
void gcrt_profiler_stop(void);
bool gcrt_profiler_is_on(void);

void gcrt_profiler_module_loaded(const gcrt_module *module);
void gcrt_profiler_module_unloaded(void);
void gcrt_profiler_method_loaded(const gcrt_method *method);

#endif
