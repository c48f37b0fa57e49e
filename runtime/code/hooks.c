#include "runtime/code/hooks.h"

#include <stdatomic.h>

#include "eventpipe/base/thread.h"

static const gcrt_profiling_hooks no_hooks;
static gcrt_profiling_hooks host_hooks;
static const gcrt_profiling_hooks *_Atomic current = &no_hooks;
static atomic_uint callers;

void gcrt_hooks_set(const gcrt_profiling_hooks *hooks)
{
    host_hooks = *hooks;
    atomic_store(&current, &host_hooks);
}

void gcrt_hooks_clear(void)
{
    atomic_store(&current, &no_hooks);
    while (atomic_load(&callers))
        ep_sleep_ns(100000);
}

void gcrt_hooks_forget(void)
{
    atomic_store(&current, &no_hooks);
    atomic_store(&callers, 0);
}

const gcrt_profiling_hooks *gcrt_hooks_enter(void)
{
    atomic_fetch_add(&callers, 1);
    return atomic_load(&current);
}

void gcrt_hooks_leave(void)
{
    atomic_fetch_sub(&callers, 1);
}
