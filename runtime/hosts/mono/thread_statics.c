/* Mono does not tell where it keeps a thread static, but a field has the same place in every thread: an
 * offset in one of a few blocks, each of a different size. So when a class is loaded, the loading thread
 * stores a marker in its own copy of each such field, looks for it, and puts the old value back. None of the
 * program's code runs on that thread meanwhile, and no other thread can see that copy. Fields that are
 * structs are left alone. */
#include "runtime/hosts/mono/thread_statics.h"

#include <mono/metadata/reflection.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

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
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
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
    pthread_mutex_lock(&lock);
    *added = found;
    added->next = known;
    known = added;
    pthread_mutex_unlock(&lock);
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
    size_t count = gcmono_own_static_ranges(blocks, MAX_BLOCKS);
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
    pthread_mutex_lock(&lock);
    for (thread_static **link = &known; *link;) {
        thread_static *each = *link;
        if (each->domain == domain) {
            *link = each->next;
            free(each);
        } else {
            link = &each->next;
        }
    }
    pthread_mutex_unlock(&lock);
}

MonoClassField *gcmono_thread_static_at(const gcmono_root_range *range, uintptr_t slot)
{
    pthread_mutex_lock(&lock);
    const thread_static *each = known;
    while (each && (each->block_size != range->size || each->offset != slot - range->start))
        each = each->next;
    MonoClassField *field = each ? each->field : NULL;
    pthread_mutex_unlock(&lock);
    return field;
}
