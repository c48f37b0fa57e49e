/* Heap dumps of Mono: the walker that the runtime library drives. */
#ifndef GCMONO_DUMPS_H
#define GCMONO_DUMPS_H

#include <gcdump/host.h>

#include "runtime/hosts/mono/mono_api.h"

/* While the module loads. */
void gcmono_dumps_prepare(MonoProfilerHandle handle);

/* For gcrt_dumps_enable, once Mono has initialized. */
extern const gcrt_heap_walker gcmono_walker;

#endif
