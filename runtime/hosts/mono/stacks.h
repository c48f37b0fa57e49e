/* Managed stacks, and the precompiled methods in them. */
#ifndef GCMONO_STACKS_H
#define GCMONO_STACKS_H

#include <gcdump/host.h>
#include <stdbool.h>

/* Ahead-of-time code, which on Debian is most of the class library. Having Mono announce each such method
 * as it loads would slow every start by several percent. So they are looked up, and reported, only once they
 * have turned up in a stack. */

/* Reports the precompiled methods among those noted since the last call. Needs a thread that Mono knows. */
void gcmono_precompiled_report(void);

/* Managed stacks as lists of addresses. */

/* Mono has initialized. Before then it has no unwinder, and stacks are empty. */
void gcmono_stacks_open(void);

/* The walk_stack hook. */
size_t gcmono_walk_own_stack(void *context, uint64_t *frames, size_t capacity);

/* Reports a sample of the calling thread, from a signal handler. True if a call of
 * gcmono_precompiled_report is now due. */
bool gcmono_sample_own_stack(const void *interrupted_at, const void *machine_context);

#endif
