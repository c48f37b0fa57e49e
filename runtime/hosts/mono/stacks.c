#include "runtime/hosts/mono/stacks.h"

#include <stdatomic.h>
#include <ucontext.h>

#include "runtime/hosts/mono/mono_api.h"
#include "runtime/hosts/mono/precompiled.h"

enum {
    LARGE_METHOD_SIZE = 1 << 16
};

typedef struct stack_walk {
    uint64_t *frames;
    size_t count, capacity;
    bool met_new_method;
    bool top_is_inexact;
} stack_walk;

static atomic_bool can_unwind;

void gcmono_stacks_open(void)
{
    atomic_store(&can_unwind, true);
}

/* In a signal handler, a precompiled method that nobody has looked up yet comes without an offset. Its start
 * names it just as well. */
static mono_bool on_frame(GCMONO_UNUSED MonoMethod *method, GCMONO_UNUSED MonoDomain *domain, void *code,
                          int offset, void *context)
{
    stack_walk *walk = context;
    if (!code)
        return false;
    walk->met_new_method |= gcmono_precompiled_note(code);
    walk->top_is_inexact |= walk->count == 0 && offset < 0;
    walk->frames[walk->count++] = (uintptr_t)code + (uintptr_t)(offset > 0 ? offset : 0);
    return walk->count == walk->capacity;
}

/* This is the only one of Mono's walks that gives addresses. It needs a machine context to start from. */
size_t gcmono_walk_own_stack(GCMONO_UNUSED void *context, uint64_t *frames, size_t capacity)
{
    ucontext_t here;
    if (!atomic_load(&can_unwind) || !mono_domain_get() || getcontext(&here) != 0)
        return 0;
    stack_walk walk = {.frames = frames, .capacity = capacity};
    mono_stack_walk_async_safe(on_frame, &here, &walk);
    /* Those reports walk this stack again, and then meet nothing new. */
    if (walk.met_new_method)
        gcmono_precompiled_report();
    return walk.count;
}

bool gcmono_sample_own_stack(const void *interrupted_at, const void *machine_context)
{
    uint64_t frames[GCRT_MAX_FRAMES];
    stack_walk walk = {.frames = frames, .capacity = GCRT_MAX_FRAMES};
    if (atomic_load(&can_unwind))
        mono_stack_walk_async_safe(on_frame, (void *)machine_context, &walk);
    if (!walk.count)
        return false;
    uint64_t past_top = (uintptr_t)interrupted_at - frames[0];
    bool in_managed_code = walk.top_is_inexact ? past_top < LARGE_METHOD_SIZE : past_top == 0;
    gcrt_report_sample(0, frames, walk.count, !in_managed_code);
    return walk.met_new_method;
}
