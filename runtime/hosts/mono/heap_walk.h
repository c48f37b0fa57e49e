/* Reports SGen's heap to a sink from inside a full collection. */
#ifndef GCMONO_HEAP_WALK_H
#define GCMONO_HEAP_WALK_H

#include <gcdump/host.h>

#include "runtime/hosts/mono/mono_api.h"

void gcmono_walk_prepare(MonoProfilerHandle handle);

/* Collects on the calling thread, which Mono knows as a tools thread. It freezes the root ranges. */
void gcmono_walk_heap(gcrt_sink *sink);

/* Whether the last walk may have reported roots to objects that then moved, besides those roots' new values.
 */
bool gcmono_walk_has_stale_roots(void);

/* The walker's describe_heap, as of the last walk. */
void gcmono_describe_heap(void *context, gcrt_heap_info *info);

/* The name of a field token of the walk, as names.h gives them. */
const char *gcmono_walk_field_name(MonoClass *klass, uint32_t field);

#endif
