/* Managed stacks as lists of addresses. */
#ifndef GCMONO_STACKS_H
#define GCMONO_STACKS_H

#include <gcdump/host.h>

/* Mono has initialized. Before then it has no unwinder, and stacks are empty. */
void gcmono_stacks_open(void);

/* The walk_stack hook. */
size_t gcmono_walk_own_stack(void *context, uint64_t *frames, size_t capacity);

/* Reports a sample of the calling thread, from a signal handler. True if a call of
 * gcmono_precompiled_report is now due. */
bool gcmono_sample_own_stack(const void *interrupted_at, const void *machine_context);

#endif
