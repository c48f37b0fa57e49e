#include "runtime/hosts/mono/dumps.h"

#include <pthread.h>

#include "runtime/hosts/mono/heap_walk.h"
#include "runtime/hosts/mono/names.h"
#include "runtime/hosts/mono/root_ranges.h"
#include "runtime/hosts/mono/thread_statics.h"

/* Freeing an AppDomain frees classes, which a dump names after the world has restarted. So a dump, from its
 * walk to its last name, and the freeing of a domain take turns, in the order in which they came. */
static pthread_mutex_t turn_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static uint64_t next_ticket, current_ticket;

static void begin_turn(void)
{
    pthread_mutex_lock(&turn_lock);
    uint64_t ticket = next_ticket++;
    while (ticket != current_ticket)
        pthread_cond_wait(&turn_ended, &turn_lock);
    pthread_mutex_unlock(&turn_lock);
}

static void end_turn(void)
{
    pthread_mutex_lock(&turn_lock);
    current_ticket++;
    pthread_cond_broadcast(&turn_ended);
    pthread_mutex_unlock(&turn_lock);
}

/* The root domain is freed only after dumps have been disabled, when Mono's threading is half gone. */
static void on_domain_unloading(GCMONO_PROFILER, MonoDomain *domain)
{
    if (domain != mono_get_root_domain())
        gcmono_wait_outside_runtime(begin_turn);
}

static void on_domain_unloaded(GCMONO_PROFILER, MonoDomain *domain)
{
    if (domain == mono_get_root_domain())
        return;
    gcmono_thread_statics_forget(domain);
    gcmono_wait_outside_runtime(end_turn);
}

void gcmono_dumps_prepare(MonoProfilerHandle handle)
{
    gcmono_ranges_track(handle);
    gcmono_thread_statics_track(handle);
    gcmono_walk_prepare(handle);
    mono_profiler_set_domain_unloading_callback(handle, on_domain_unloading);
    mono_profiler_set_domain_unloaded_callback(handle, on_domain_unloaded);
}

static void walk_heap(GCMONO_UNUSED void *context, gcrt_sink *sink)
{
    begin_turn();
    gcmono_walk_heap(sink);
}

static void dump_done(GCMONO_UNUSED void *context)
{
    gcmono_ranges_thaw();
    end_turn();
}

static const char *name_field(GCMONO_UNUSED void *context, uintptr_t type, uint32_t field)
{
    return gcmono_walk_field_name((MonoClass *)type, field);
}

static gcrt_root_kind kind_of(MonoGCRootSource source)
{
    switch (source) {
    case MONO_ROOT_SOURCE_STACK:
        return GCRT_ROOT_STACK;
    case MONO_ROOT_SOURCE_FINALIZER_QUEUE:
        return GCRT_ROOT_FINALIZER;
    case MONO_ROOT_SOURCE_STATIC:
        return GCRT_ROOT_STATIC;
    case MONO_ROOT_SOURCE_THREAD_STATIC:
        return GCRT_ROOT_THREAD_STATIC;
    case MONO_ROOT_SOURCE_GC_HANDLE:
    case MONO_ROOT_SOURCE_TOGGLEREF:
        return GCRT_ROOT_HANDLE;
    default:
        return GCRT_ROOT_OTHER;
    }
}

static const char *table_name(MonoGCRootSource source)
{
    switch (source) {
    case MONO_ROOT_SOURCE_CONTEXT_STATIC:
        return "context statics";
    case MONO_ROOT_SOURCE_DOMAIN:
        return "AppDomain tables";
    case MONO_ROOT_SOURCE_REFLECTION:
        return "reflection tables";
    case MONO_ROOT_SOURCE_THREADING:
    case MONO_ROOT_SOURCE_THREAD_POOL:
        return "threading tables";
    case MONO_ROOT_SOURCE_MARSHAL:
        return "marshaling tables";
    default:
        return NULL;
    }
}

static void name_static(const gcmono_root_range *range, uintptr_t slot, gcrt_root_info *info)
{
    if (info->kind == GCRT_ROOT_STATIC && range->key) {
        MonoClass *owner = mono_vtable_class((MonoVTable *)range->key);
        info->owner_type = (uintptr_t)owner;
        info->name = gcmono_static_field_name(owner, slot - range->start);
    } else if (info->kind == GCRT_ROOT_THREAD_STATIC) {
        MonoClassField *field = gcmono_thread_static_at(range, slot);
        info->owner_type = (uintptr_t)(field ? mono_field_get_parent(field) : mono_get_thread_class());
        info->name = field ? mono_field_get_name(field) : "[ThreadStatic]";
    }
}

/* Every root was reported as uncertain. Stacks are scanned as raw words, and the runtime's own tables may be,
 * so those stay so. */
static void describe_root(GCMONO_UNUSED void *context, uintptr_t slot, gcrt_root_info *info)
{
    const gcmono_root_range *range = gcmono_ranges_find(slot);
    if (!range)
        return;
    info->kind = kind_of(range->source);
    info->thread = range->thread;
    info->name = table_name(range->source);
    if (info->kind == GCRT_ROOT_OTHER || info->kind == GCRT_ROOT_STACK)
        return;
    info->flags = (range->pinned ? GCRT_ROOT_PINNED : 0U) |
                  (range->source == MONO_ROOT_SOURCE_TOGGLEREF ? GCRT_ROOT_REF_COUNTED : 0U) |
                  (gcmono_walk_has_stale_roots() ? GCRT_ROOT_MAYBE_STALE : 0U);
    name_static(range, slot, info);
}

static void attach_thread(GCMONO_UNUSED void *context)
{
    gcmono_attach_tools_thread();
}

const gcrt_heap_walker gcmono_walker = {
    .struct_size = sizeof gcmono_walker,
    .walk_heap = walk_heap,
    .describe_type = gcmono_describe_type,
    .name_field = name_field,
    .describe_root = describe_root,
    .dump_done = dump_done,
    .attach_thread = attach_thread,
    .describe_heap = gcmono_describe_heap,
};
