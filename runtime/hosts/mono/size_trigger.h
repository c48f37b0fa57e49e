/* Dumps the heap to a file, once, when it has grown to a size that the user named. */
#ifndef GCMONO_SIZE_TRIGGER_H
#define GCMONO_SIZE_TRIGGER_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct gcmono_size_trigger {
    uint64_t heap_bytes; /* 0: never. */
    char path[PATH_MAX]; /* "%p" stands for the process's id. Default: gcdump-%p.nettrace. */
    bool with_values;
} gcmono_size_trigger;

/* Bytes, or k, m or g as in MONO_GC_PARAMS, with or without a "b" or "ib". 0 if it is no size. */
uint64_t gcmono_parse_size(const char *text, size_t length);

/* While the module loads. A relative path is taken from the working directory of that moment. */
void gcmono_size_trigger_set(const gcmono_size_trigger *options);
/* After each collection. It takes no lock and calls no malloc. */
void gcmono_size_trigger_check(void);

#endif
