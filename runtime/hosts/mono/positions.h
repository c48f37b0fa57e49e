/* Where a method's machine code came from. Mono keeps this only when its debug support is on, and knows
 * source lines only for an assembly that has its symbol file beside it. */
#ifndef GCMONO_POSITIONS_H
#define GCMONO_POSITIONS_H

#include <gcdump/host.h>

#include "runtime/hosts/mono/mono_api.h"

typedef struct gcmono_positions {
    gcrt_code_position *items;
    MonoDebugSourceLocation **locations; /* One for each item, or NULL. They own the file names. */
    size_t count;
} gcmono_positions;

/* Empty if Mono has none, or memory ran out. */
gcmono_positions gcmono_positions_of(MonoMethod *method, const void *code, size_t code_size);
void gcmono_positions_free(gcmono_positions *positions);

#endif
