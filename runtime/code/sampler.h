/* The SampleProfiler provider: has the host sample its threads for as long as a session asks. */
#ifndef GCRT_CODE_SAMPLER_H
#define GCRT_CODE_SAMPLER_H

#include "eventpipe/server/provider.h"

extern ep_provider gcrt_sample_provider;

/* The runtime is stopping, so no session waits for more samples. */
void gcrt_sampler_hurry(void);
/* Stops the host's sampling, once the server has stopped. */
void gcrt_sampler_stop(void);
/* In the child of a fork. */
void gcrt_sampler_forget(void);

#endif
