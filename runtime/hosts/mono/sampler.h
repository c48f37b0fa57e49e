/* Drives Mono's sampler, and names the precompiled methods that its samples meet. */
#ifndef GCMONO_SAMPLER_H
#define GCMONO_SAMPLER_H

#include <stdbool.h>

#include "runtime/hosts/mono/mono_api.h"

/* While the module loads, which is the only time that Mono allows it. True if Mono will sample. */
bool gcmono_sampler_prepare(MonoProfilerHandle handle, bool wanted);
/* Mono has initialized, so methods can be named. */
void gcmono_sampler_open(void);
/* Mono is shutting down. Returns when the sampler has made its last call into Mono. */
void gcmono_sampler_close(void);

/* The set_sampling hook. */
void gcmono_set_sampling(void *context, uint32_t per_second);

#endif
