/* What kind of root a slot is. */
#include "runtime/hosts/mono/roots.h"

#include <mono/metadata/reflection.h>
#include <pthread.h>
#include <search.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Mono reports a root as the address of a slot. */

/* A stopped thread may hold the lock, so the ranges cannot be copied during the stop. Instead the stop
 * moves a clock on: ranges that are registered later carry the later time, and ranges that are unregistered
 * later are set aside until the dump is done. The clock is odd while frozen. */
static atomic_uint_fast64_t clock_time;

typedef struct tracked_range {
    gcmono_root_range range;
    uint64_t registered;
    struct tracked_range *next_retired;
} tracked_range;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static void *tree; /* Of tracked ranges, by start. */
static tracked_range *retired;
static size_t tracked_count; /* In the tree or retired. */

/* The dump thread's. */
static gcmono_root_range *frozen;
static size_t frozen_count;

/* The roots that have no slot, such as the finalizer queue, come with small made-up addresses. Mono registers
 * those inside its first collection, so they need a place that takes no lock and no malloc. They never change
 * again, and a dump reads them only after that point of its own collection. */
enum {
    MADE_UP_ADDRESSES = 64
};
static gcmono_root_range made_up[MADE_UP_ADDRESSES];

static int compare_starts(const void *left, const void *right)
{
    uintptr_t a = ((const gcmono_root_range *)left)->start, b = ((const gcmono_root_range *)right)->start;
    return (a > b) - (a < b);
}

static void remove_range(uintptr_t start)
{
    const gcmono_root_range key = {.start = start};
    tracked_range *const *node = tfind(&key, &tree, compare_starts);
    if (!node)
        return;
    tracked_range *gone = *node;
    tdelete(&key, &tree, compare_starts);
    uint64_t now = atomic_load(&clock_time);
    if (now % 2 && gone->registered < now) {
        gone->next_retired = retired;
        retired = gone;
    } else {
        free(gone);
        tracked_count--;
    }
}

/* The key of a thread's ranges is its pthread_t. */
static bool is_own_key(const void *key)
{
    return (uintptr_t)key == (uintptr_t)pthread_self();
}

/* A range that is missed for want of memory only leaves its roots without a kind. */
static void on_register(GCMONO_PROFILER, const mono_byte *start, uintptr_t size, MonoGCRootSource source,
                        const void *key, const char *name)
{
    bool pinned = source == MONO_ROOT_SOURCE_GC_HANDLE && name && strstr(name, "Pinned");
    /* A thread registers its own stack. */
    bool is_own_stack = source == MONO_ROOT_SOURCE_STACK && is_own_key(key);
    const gcmono_root_range range = {
        (uintptr_t)start, size, source, pinned, key, is_own_stack ? (uint64_t)syscall(SYS_gettid) : 0};
    if (range.start < MADE_UP_ADDRESSES) {
        made_up[range.start] = range;
        return;
    }
    tracked_range *added = malloc(sizeof *added);
    pthread_mutex_lock(&lock);
    remove_range(range.start);
    if (added) {
        *added = (tracked_range){range, atomic_load(&clock_time), NULL};
        if (tsearch(added, &tree, compare_starts))
            tracked_count++;
        else
            free(added);
    }
    pthread_mutex_unlock(&lock);
}

static void on_unregister(GCMONO_PROFILER, const mono_byte *start)
{
    pthread_mutex_lock(&lock);
    remove_range((uintptr_t)start);
    pthread_mutex_unlock(&lock);
}

void gcmono_ranges_track(MonoProfilerHandle handle)
{
    mono_profiler_set_gc_root_register_callback(handle, on_register);
    mono_profiler_set_gc_root_unregister_callback(handle, on_unregister);
}

/* Under the lock, since twalk passes no argument. */
static struct {
    gcmono_root_range *ranges;
    size_t count, capacity;
} own;

static void copy_if_own(const void *node, VISIT when, GCMONO_UNUSED int depth)
{
    const gcmono_root_range *range = *(gcmono_root_range *const *)node;
    if ((when == postorder || when == leaf) && range->source == MONO_ROOT_SOURCE_THREAD_STATIC &&
        is_own_key(range->key) && own.count < own.capacity)
        own.ranges[own.count++] = *range;
}

/* Copies up to `capacity` of the ranges that hold the calling thread's statics, and counts those. It locks.
 */
static size_t own_static_ranges(gcmono_root_range *ranges, size_t capacity)
{
    pthread_mutex_lock(&lock);
    own.ranges = ranges;
    own.capacity = capacity;
    own.count = 0;
    twalk(tree, copy_if_own);
    size_t count = own.count;
    own.ranges = NULL;
    pthread_mutex_unlock(&lock);
    return count;
}

/* Mono reports each live value of a ConditionalWeakTable as a root. */
bool gcmono_is_weak_table_slot(const void *slot)
{
    return (uintptr_t)slot < MADE_UP_ADDRESSES &&
           made_up[(uintptr_t)slot].source == MONO_ROOT_SOURCE_EPHEMERON;
}

void gcmono_ranges_freeze(void)
{
    atomic_fetch_or(&clock_time, 1);
}

static void copy_node(const void *node, VISIT when, GCMONO_UNUSED int depth)
{
    const tracked_range *found = *(tracked_range *const *)node;
    if ((when == postorder || when == leaf) && found->registered < atomic_load(&clock_time))
        frozen[frozen_count++] = found->range;
}

static bool copy_frozen_ranges(void)
{
    pthread_mutex_lock(&lock);
    frozen = calloc(tracked_count + 1, sizeof *frozen);
    if (frozen) {
        twalk(tree, copy_node);
        for (const tracked_range *gone = retired; gone; gone = gone->next_retired)
            frozen[frozen_count++] = gone->range;
    }
    pthread_mutex_unlock(&lock);
    if (frozen)
        qsort(frozen, frozen_count, sizeof *frozen, compare_starts);
    return frozen != NULL;
}

static int compare_slot_to_range(const void *key, const void *element)
{
    uintptr_t slot = *(const uintptr_t *)key;
    const gcmono_root_range *range = element;
    return slot < range->start ? -1 : slot - range->start >= range->size;
}

const gcmono_root_range *gcmono_ranges_find(uintptr_t slot)
{
    if (slot < MADE_UP_ADDRESSES)
        return made_up[slot].size ? &made_up[slot] : NULL;
    if (!frozen && !copy_frozen_ranges())
        return NULL;
    return bsearch(&slot, frozen, frozen_count, sizeof *frozen, compare_slot_to_range);
}

void gcmono_ranges_thaw(void)
{
    pthread_mutex_lock(&lock);
    if (atomic_load(&clock_time) % 2)
        atomic_fetch_add(&clock_time, 1);
    while (retired) {
        tracked_range *next = retired->next_retired;
        free(retired);
        tracked_count--;
        retired = next;
    }
    pthread_mutex_unlock(&lock);
    free(frozen);
    frozen = NULL;
    frozen_count = 0;
}

/* Mono does not tell where it keeps a thread static, but a field has the same place in every thread: an
 * offset in one of a few blocks, each of a different size. So when a class is loaded, the loading thread
 * stores a marker in its own copy of each such field, looks for it, and puts the old value back. None of the
 * program's code runs on that thread meanwhile, and no other thread can see that copy. Fields that are
 * structs are left alone. */

enum {
    MAX_BLOCKS = 8
};

typedef struct thread_static {
    struct thread_static *next;
    uintptr_t block_size, offset;
    const MonoDomain *domain;
    MonoClassField *field;
} thread_static;

static atomic_bool is_open;
static pthread_mutex_t places_lock = PTHREAD_MUTEX_INITIALIZER;
static thread_static *known;

static bool is_special_static(MonoClassField *field)
{
    return (mono_field_get_flags(field) & (MONO_FIELD_ATTR_STATIC | MONO_FIELD_ATTR_LITERAL)) ==
               MONO_FIELD_ATTR_STATIC &&
           mono_field_get_offset(field) == UINT32_MAX && mono_type_is_reference(mono_field_get_type(field));
}

/* The other special statics belong to a context, which a thread may not have yet. */
static bool has_thread_static_attribute(MonoClass *klass, MonoClassField *field)
{
    MonoCustomAttrInfo *attributes = mono_custom_attrs_from_field(klass, field);
    if (!attributes)
        return false;
    bool found = false;
    for (int i = 0; i < attributes->num_attrs; i++) {
        MonoMethod *constructor = attributes->attrs[i].ctor;
        found |= constructor && strcmp(mono_class_get_name(mono_method_get_class(constructor)),
                                       "ThreadStaticAttribute") == 0;
    }
    mono_custom_attrs_free(attributes);
    return found;
}

static void remember(thread_static found)
{
    thread_static *added = malloc(sizeof *added);
    if (!added)
        return;
    pthread_mutex_lock(&places_lock);
    *added = found;
    added->next = known;
    known = added;
    pthread_mutex_unlock(&places_lock);
}

/* The field holds the marker. Another may too, so the slot must also follow the field when it is cleared. */
static bool is_slot_of(MonoVTable *vtable, MonoClassField *field, void *const volatile *slot, void *marker)
{
    if (*slot != marker)
        return false;
    mono_field_static_set_value(vtable, field, NULL);
    bool followed = *slot == NULL;
    mono_field_static_set_value(vtable, field, marker);
    return followed;
}

/* The marker and the old value are on this stack, which keeps a collection from moving them. */
static void locate(MonoVTable *vtable, MonoClassField *field)
{
    gcmono_root_range blocks[MAX_BLOCKS];
    size_t count = own_static_ranges(blocks, MAX_BLOCKS);
    MonoDomain *domain = mono_vtable_domain(vtable);
    /* A domain that is being made has no empty string of its own yet, and Mono aborts if asked for it. */
    void *volatile marker = mono_string_empty(mono_get_root_domain());
    void *old = NULL;
    if (count == 0)
        return;
    mono_field_static_get_value(vtable, field, (void *)&old);
    mono_field_static_set_value(vtable, field, marker);
    for (const gcmono_root_range *block = blocks; block < blocks + count; block++) {
        for (uintptr_t offset = 0; offset < block->size; offset += sizeof(void *)) {
            if (is_slot_of(vtable, field, (void *const *)(block->start + offset), marker))
                remember((thread_static){
                    .block_size = block->size, .offset = offset, .domain = domain, .field = field});
        }
    }
    mono_field_static_set_value(vtable, field, old);
}

static void on_vtable_loaded(GCMONO_PROFILER, MonoVTable *vtable)
{
    MonoClass *klass = mono_vtable_class(vtable);
    void *iterator = NULL;
    for (MonoClassField *field; atomic_load(&is_open) && (field = mono_class_get_fields(klass, &iterator));) {
        if (is_special_static(field) && has_thread_static_attribute(klass, field))
            locate(vtable, field);
    }
}

void gcmono_thread_statics_track(MonoProfilerHandle handle)
{
    mono_profiler_set_vtable_loaded_callback(handle, on_vtable_loaded);
}

void gcmono_thread_statics_open(void)
{
    atomic_store(&is_open, true);
}

void gcmono_thread_statics_close(void)
{
    atomic_store(&is_open, false);
}

void gcmono_thread_statics_forget(const MonoDomain *domain)
{
    pthread_mutex_lock(&places_lock);
    for (thread_static **link = &known; *link;) {
        thread_static *each = *link;
        if (each->domain == domain) {
            *link = each->next;
            free(each);
        } else {
            link = &each->next;
        }
    }
    pthread_mutex_unlock(&places_lock);
}

MonoClassField *gcmono_thread_static_at(const gcmono_root_range *range, uintptr_t slot)
{
    pthread_mutex_lock(&places_lock);
    const thread_static *each = known;
    while (each && (each->block_size != range->size || each->offset != slot - range->start))
        each = each->next;
    MonoClassField *field = each ? each->field : NULL;
    pthread_mutex_unlock(&places_lock);
    return field;
}
