/* The host's profiling hooks, which any thread may be about to call while the runtime stops. */
#ifndef GCRT_CODE_HOOKS_H
#define GCRT_CODE_HOOKS_H

#include <gcdump/host.h>

/* Copies the hooks. Only while none are set. */
void gcrt_hooks_set(const gcrt_profiling_hooks *hooks);
/* Waits until no thread is between enter and leave with the hooks that were set. */
void gcrt_hooks_clear(void);
/* In the child of a fork, where those threads do not exist. */
void gcrt_hooks_forget(void);

/* Never NULL: with none set, every hook is. Follow each enter with a leave. */
const gcrt_profiling_hooks *gcrt_hooks_enter(void);
void gcrt_hooks_leave(void);

#endif
