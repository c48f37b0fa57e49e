/* Heap dumps of Mono. */
#include "runtime/hosts/mono/dumps.h"

#include <ctype.h>
#include <gcdump/host.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "runtime/hosts/mono/mono_api.h"
#include "runtime/hosts/mono/names.h"
#include "runtime/hosts/mono/roots.h"

/* Dumps the heap to a file, once, when it has grown to a size that the user named. */

static _Atomic uint64_t heap_bytes; /* 0 once the dump has been asked for. */
static char path[2 * PATH_MAX];
static unsigned flags;

uint64_t gcmono_parse_size(const char *text, size_t length)
{
    const char *end = text + length;
    double size = 0, place = 1;
    for (; text < end && isdigit((unsigned char)*text); text++)
        size = size * 10 + (*text - '0');
    for (text += text < end && *text == '.'; text < end && isdigit((unsigned char)*text); text++)
        size += (*text - '0') * (place /= 10);
    static const char units[] = "kmg";
    const char *unit = text < end ? strchr(units, tolower((unsigned char)*text)) : NULL;
    if (unit) {
        size *= (double)(UINT64_C(1) << 10 * (unit - units + 1));
        text++;
    }
    size_t rest = (size_t)(end - text);
    bool ends_well = rest <= 2 && strncasecmp(text, &"ib"[2 - rest], rest) == 0;
    return ends_well && size < 0x1p62 ? (uint64_t)size : 0;
}

void gcmono_size_trigger_set(const gcmono_size_trigger *options)
{
    const char *pattern = *options->path ? options->path : "gcdump-%p.nettrace";
    size_t length = 0;
    if (*pattern != '/' && getcwd(path, PATH_MAX - 32)) {
        length = strlen(path);
        path[length++] = '/';
    }
    const char *pid = strstr(pattern, "%p");
    if (pid)
        snprintf(path + length, sizeof path - length, "%.*s%d%s", (int)(pid - pattern), pattern, getpid(),
                 pid + 2);
    else
        snprintf(path + length, sizeof path - length, "%s", pattern);
    flags = GCRT_DUMP_NO_WAIT | (options->with_values ? GCRT_DUMP_VALUES : 0U);
    atomic_store(&heap_bytes, options->heap_bytes);
}

/* Collections do not overlap, so neither do these calls. */
/* After each collection. It takes no lock and calls no malloc. */
static void size_trigger_check(void)
{
    uint64_t size = atomic_load(&heap_bytes);
    if (size && (uint64_t)mono_gc_get_heap_size() >= size && gcrt_dump_to_file(path, flags) != GCRT_E_STATE)
        atomic_store(&heap_bytes, 0);
}

/* Everything that Mono calls here runs while the world is stopped. A stopped thread may hold any lock,
 * malloc's too, so this uses only those of Mono's accessors that read a field, and no thread-local
 * variable, whose first use allocates. */

#define CANNOT_WALK "this Mono's collector cannot walk its heap; run the program with mono-sgen"
#define ARRAY_HEADER_SIZE (4 * sizeof(void *))

enum {
    LAYOUT_CACHE_SIZE = 2048,
    LARGEST_SMALL_OBJECT = 8000,
};

enum {
    IN_NURSERY,
    IN_MAJOR,
    IN_LARGE_OBJECTS,
};

typedef enum class_shape {
    SHAPE_OBJECT,
    SHAPE_STRING,
    SHAPE_ARRAY,
    SHAPE_STRUCT_ARRAY,
    SHAPE_WEAK_TABLE,
} class_shape;

typedef struct class_layout {
    MonoClass *klass;
    class_shape shape;
    uint32_t size; /* Of the object, or of an element. */
} class_layout;

static MonoProfilerHandle profiler_handle;
static bool sweeps_concurrently;
static gcrt_sink *_Atomic current_sink;
static _Atomic pthread_t walking_thread;

/* The walking thread's. */
static class_layout layouts[LAYOUT_CACHE_SIZE];
static bool walked, nursery_followed, reports_texts;
static unsigned reported_generation;
static uint64_t heap_size;

/* The entries of a ConditionalWeakTable, in which the walk shows no references. */
static bool is_weak_table_entry(MonoClass *klass)
{
    return mono_class_get_image(klass) == mono_get_corlib() &&
           strcmp(mono_class_get_name(klass), "Ephemeron") == 0;
}

static class_layout measure_class(MonoClass *klass, MonoObject *instance)
{
    if (klass == mono_get_string_class())
        return (class_layout){klass, SHAPE_STRING, 0};
    if (!mono_class_get_rank(klass))
        return (class_layout){klass, SHAPE_OBJECT, mono_object_get_size(instance)};
    MonoClass *element = mono_class_get_element_class(klass);
    class_shape shape = SHAPE_ARRAY;
    if (mono_class_is_valuetype(element))
        shape = is_weak_table_entry(element) ? SHAPE_WEAK_TABLE : SHAPE_STRUCT_ARRAY;
    return (class_layout){klass, shape, (uint32_t)mono_array_element_size(klass)};
}

static const class_layout *layout_of(MonoClass *klass, MonoObject *instance)
{
    class_layout *layout = &layouts[((uintptr_t)klass / sizeof(void *)) % LAYOUT_CACHE_SIZE];
    if (layout->klass != klass)
        *layout = measure_class(klass, instance);
    return layout;
}

/* The walk's own figure is the allocator's slot, which is rounded up. */
static uint64_t true_size(const class_layout *layout, MonoObject *object, uintptr_t slot_size)
{
    if (layout->shape == SHAPE_OBJECT)
        return layout->size;
    /* mono_object_get_size has only 32 bits. So large an object has a mapping of its own, not a slot. */
    return (uint64_t)slot_size >> 32 ? slot_size : mono_object_get_size(object);
}

/* A field's token is its offset. In an array of structs it is the offset in a boxed element. */
static uint32_t field_token(const class_layout *layout, uintptr_t offset)
{
    if (layout->shape == SHAPE_OBJECT)
        return (uint32_t)offset;
    if (layout->shape == SHAPE_STRUCT_ARRAY)
        return (uint32_t)((offset - ARRAY_HEADER_SIZE) % layout->size + GCMONO_OBJECT_HEADER_SIZE);
    return 0;
}

/* The name of a field token of the walk, as names.h gives them. */
static const char *walk_field_name(MonoClass *klass, uint32_t field)
{
    return gcmono_instance_field_name(
        mono_class_get_rank(klass) ? mono_class_get_element_class(klass) : klass, field);
}

/* A dead entry has a placeholder for its key and no value, which the sink ignores. */
static void report_weak_table(gcrt_sink *sink, MonoObject *array)
{
    MonoObject *const *pairs = (const void *)((const char *)array + ARRAY_HEADER_SIZE);
    uintptr_t count = mono_array_length((MonoArray *)array);
    for (uintptr_t i = 0; i < count; i++)
        gcrt_sink_weak_table_entry(sink, pairs[2 * i], pairs[2 * i + 1]);
}

static void report_generation(gcrt_sink *sink, MonoObject *object, uint64_t size)
{
    unsigned generation = mono_gc_get_generation(object) == 0 ? IN_NURSERY : IN_MAJOR;
    if (generation == IN_MAJOR && size > LARGEST_SMALL_OBJECT)
        generation = IN_LARGE_OBJECTS;
    if (generation != reported_generation)
        gcrt_sink_generation(sink, generation);
    reported_generation = generation;
}

static void report_string(gcrt_sink *sink, MonoString *string)
{
    gcrt_sink_text_utf16(sink, mono_string_chars(string), (size_t)mono_string_length(string));
}

/* An object with many references comes in several calls, and only the first has its size. */
static int on_object(MonoObject *object, MonoClass *klass, uintptr_t slot_size, uintptr_t count,
                     MonoObject **references, uintptr_t *offsets, void *sink)
{
    const class_layout *layout = layout_of(klass, object);
    if (slot_size) {
        uint64_t size = true_size(layout, object, slot_size);
        report_generation(sink, object, size);
        gcrt_sink_object(sink, object, (uintptr_t)klass, size);
        if (reports_texts && layout->shape == SHAPE_STRING)
            report_string(sink, (MonoString *)object);
        if (layout->shape == SHAPE_WEAK_TABLE)
            report_weak_table(sink, object);
    }
    for (uintptr_t i = 0; i < count; i++)
        gcrt_sink_edge(sink, references[i], field_token(layout, offsets[i]));
    return 0;
}

/* What kind each root is, and whether it is a raw word, is decided after the restart. A weak table's values
 * are not roots: they hang from their keys. */
static void on_roots(GCMONO_PROFILER, uint64_t count, const mono_byte *const *slots,
                     MonoObject *const *objects)
{
    gcrt_sink *sink = atomic_load(&current_sink);
    for (uint64_t i = 0; i < count; i++)
        if (!gcmono_is_weak_table_slot(slots[i]))
            gcrt_sink_root(sink, objects[i], GCRT_ROOT_OTHER, GCRT_ROOT_UNCERTAIN, (uintptr_t)slots[i]);
}

static void report_objects(GCMONO_UNUSED void *context, gcrt_sink *sink)
{
    if (mono_gc_walk_heap(0, on_object, sink) != 0)
        gcrt_sink_fail(sink, CANNOT_WALK);
}

static void advance_walk(gcrt_sink *sink, MonoProfilerGCEvent event, uint32_t generation)
{
    if (event == MONO_GC_EVENT_PRE_STOP_WORLD_LOCKED) {
        gcrt_sink_world_stopping(sink);
    } else if (event == MONO_GC_EVENT_POST_STOP_WORLD) {
        gcmono_ranges_freeze();
        mono_profiler_set_gc_roots_callback(profiler_handle, on_roots);
    } else if (event == MONO_GC_EVENT_START && generation == 0) {
        /* The old generation is full. Of what the stacks hold this reports only the young objects, so the
         * roots so far stay. */
        nursery_followed = true;
    } else if (event == MONO_GC_EVENT_START) {
        /* A concurrent collection that was under way has just been finished, with roots of its own. */
        gcrt_sink_forget_roots(sink);
        nursery_followed = false;
    } else if (event == MONO_GC_EVENT_PRE_START_WORLD) {
        /* Any earlier, and the walk includes the garbage. */
        mono_profiler_set_gc_roots_callback(profiler_handle, NULL);
        walked = true;
        heap_size = (uint64_t)mono_gc_get_heap_size();
        if (gcrt_sink_is_recording(sink) && !gcrt_sink_fork(sink, report_objects, NULL))
            report_objects(NULL, sink);
    }
}

#define SAME_PHASE(ours, monos) \
    _Static_assert((int)GCRT_GC_##ours == (int)MONO_GC_EVENT_##monos, "an event is cast to a phase")
SAME_PHASE(START, START);
SAME_PHASE(END, END);
SAME_PHASE(BEFORE_STOP, PRE_STOP_WORLD);
SAME_PHASE(AFTER_STOP, POST_STOP_WORLD);
SAME_PHASE(BEFORE_RESTART, PRE_START_WORLD);
SAME_PHASE(AFTER_RESTART, POST_START_WORLD);
SAME_PHASE(BEFORE_STOP_LOCKED, PRE_STOP_WORLD_LOCKED);
SAME_PHASE(AFTER_RESTART_UNLOCKED, POST_START_WORLD_UNLOCKED);

/* A collection's events come on the thread that asked for it, which tells ours from the program's. */
static void on_gc_event(GCMONO_PROFILER, MonoProfilerGCEvent event, uint32_t generation,
                        GCMONO_UNUSED mono_bool is_serial)
{
    gcrt_report_gc_phase((gcrt_gc_phase)event, generation);
    gcrt_sink *sink = atomic_load(&current_sink);
    if (event == MONO_GC_EVENT_POST_START_WORLD)
        size_trigger_check();
    if (!sink || !pthread_equal(pthread_self(), atomic_load(&walking_thread)))
        return;
    if (event == MONO_GC_EVENT_POST_START_WORLD)
        gcrt_sink_world_restarted(sink);
    else if (!walked)
        advance_walk(sink, event, generation);
}

/* Mono's walk first waits for the thread that sweeps concurrently, which a forked copy lacks. The last of the
 * two options counts, and Mono reads the variable after its own command line. */
static bool is_sweep_concurrent(const char *options)
{
    bool concurrent = true;
    for (const char *at = options; at && *at; at += strspn(at, ",")) {
        size_t length = strcspn(at, ",");
        if (gcmono_is_word(at, length, "no-concurrent-sweep"))
            concurrent = false;
        else if (gcmono_is_word(at, length, "concurrent-sweep"))
            concurrent = true;
        at += length;
    }
    return concurrent;
}

static void walk_prepare(MonoProfilerHandle handle)
{
    profiler_handle = handle;
    sweeps_concurrently = is_sweep_concurrent(getenv("MONO_GC_PARAMS"));
    mono_profiler_set_gc_event_callback(handle, on_gc_event);
}

/* Collects on the calling thread, which Mono knows as a tools thread. It freezes the root ranges. */
static void gcmono_walk_heap(gcrt_sink *sink)
{
    memset(layouts, 0, sizeof layouts); /* Classes may have been unloaded since the last walk. */
    walked = false;
    reports_texts = gcrt_sink_wants_texts(sink);
    reported_generation = GCRT_MAX_GENERATIONS;
    if (sweeps_concurrently)
        gcrt_sink_decline_fork(sink, "a forked copy of Mono can hang while it sweeps concurrently; start the "
                                     "program with MONO_GC_PARAMS=no-concurrent-sweep");
    atomic_store(&walking_thread, pthread_self());
    atomic_store(&current_sink, sink);
    mono_gc_collect(mono_gc_max_generation());
    atomic_store(&current_sink, NULL);
    if (!walked)
        gcrt_sink_fail(sink, CANNOT_WALK);
}

/* Whether the last walk may have reported roots to objects that then moved, besides those roots' new values.
 */
static bool walk_has_stale_roots(void)
{
    return nursery_followed;
}

/* After a full collection, whatever holds no live object is free. */
/* The walker's describe_heap, as of the last walk. */
static void gcmono_describe_heap(GCMONO_UNUSED void *context, gcrt_heap_info *info)
{
    info->committed_bytes = heap_size;
    info->free_bytes = heap_size > info->live_bytes ? heap_size - info->live_bytes : 0;
    info->generation_names[IN_NURSERY] = "nursery";
    info->generation_names[IN_MAJOR] = "major";
    info->generation_names[IN_LARGE_OBJECTS] = "large objects";
}

/* Heap dumps of Mono: the walker that the runtime library drives. */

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
    walk_prepare(handle);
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
    return walk_field_name((MonoClass *)type, field);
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
                  (walk_has_stale_roots() ? GCRT_ROOT_MAYBE_STALE : 0U);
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
