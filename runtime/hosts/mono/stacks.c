/* Managed stacks, and the precompiled methods in them. */
#include "runtime/hosts/mono/stacks.h"

#include <stdatomic.h>
#include <ucontext.h>

#include "runtime/hosts/mono/jit.h"
#include "runtime/hosts/mono/mono_api.h"

/* Ahead-of-time code, which on Debian is most of the class library. */

enum {
    NOTED_BITS = 17,
    NOTED_CAPACITY = 1 << NOTED_BITS,
    MAX_PROBES = 64,
};

/* A set that only grows, and a list of the same addresses in the order they came. */
static const void *_Atomic noted_set[NOTED_CAPACITY];
static const void *_Atomic noted_list[NOTED_CAPACITY];
static atomic_size_t noted_count, reported_count;

/* Notes the start of any method in a stack. True if it is new. Safe in a signal handler. */
static bool precompiled_note(const void *code)
{
    size_t slot = (size_t)((uintptr_t)code * UINT64_C(0x9E3779B97F4A7C15) >> (64 - NOTED_BITS));
    for (size_t probe = 0; probe < MAX_PROBES; probe++, slot = (slot + 1) % NOTED_CAPACITY) {
        const void *found = atomic_load(&noted_set[slot]);
        if (!found && atomic_compare_exchange_strong(&noted_set[slot], &found, code)) {
            atomic_store(&noted_list[atomic_fetch_add(&noted_count, 1)], code);
            return true;
        }
        if (found == code)
            break;
    }
    return false;
}

/* An entry that is counted but not yet stored ends the round; whoever stores it brings about another. */
void gcmono_precompiled_report(void)
{
    size_t next = atomic_load(&reported_count);
    for (const void *code; next < NOTED_CAPACITY && (code = atomic_load(&noted_list[next]));) {
        if (!atomic_compare_exchange_strong(&reported_count, &next, next + 1))
            continue;
        next++;
        MonoJitInfo *info =
            gcmono_aot_image_of(code) ? mono_jit_info_table_find(mono_get_root_domain(), (void *)code) : NULL;
        if (info)
            gcmono_report_precompiled(info);
    }
}

/* Managed stacks as lists of addresses. */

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
    walk->met_new_method |= precompiled_note(code);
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
