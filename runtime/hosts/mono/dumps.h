/* Heap dumps of Mono. */
#ifndef GCMONO_DUMPS_H
#define GCMONO_DUMPS_H

#include <gcdump/host.h>
#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/hosts/mono/mono_api.h"

/* Dumps the heap to a file, once, when it has grown to a size that the user named. */

typedef struct gcmono_size_trigger {
    uint64_t heap_bytes; /* 0: never. */
    char path[PATH_MAX]; /* "%p" stands for the process's id. Default: gcdump-%p.nettrace. */
    bool with_values;
} gcmono_size_trigger;

/* Bytes, or k, m or g as in MONO_GC_PARAMS, with or without a "b" or "ib". 0 if it is no size. */
uint64_t gcmono_parse_size(const char *text, size_t length);

/* While the module loads. A relative path is taken from the working directory of that moment. */
void gcmono_size_trigger_set(const gcmono_size_trigger *options);

/* Heap dumps of Mono: the walker that the runtime library drives. */

/* While the module loads. */
void gcmono_dumps_prepare(MonoProfilerHandle handle);

/* For gcrt_dumps_enable, once Mono has initialized. */
extern const gcrt_heap_walker gcmono_walker;

#endif
