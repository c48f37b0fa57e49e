#include "gcdump/sources/coreclr/namer.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <xxhash.h>

#include "gcdump/sources/coreclr/methods.h"
#include "gcdump/sources/coreclr/naming.h"
#include "gcdump/sources/coreclr/statics.h"

static uint32_t number_of(gcd_name_list *list, const char *name)
{
    if (!name ||
        !ep_array_reserve((void *)&list->names, &list->capacity, list->count + 1, sizeof *list->names))
        return 0;
    for (uint64_t key = XXH3_64bits(name, strlen(name));; key++) {
        const uint64_t *number = ep_id_map_add(&list->by_hash, key, list->count + 1);
        if (!number)
            return 0;
        if (*number > list->count)
            list->names[list->count++] = name;
        if (strcmp(list->names[*number - 1], name) == 0)
            return (uint32_t)*number;
    }
}

static void add_plan(gcd_clr_naming *naming, const gcd_clr_type *type)
{
    gcd_clr *clr = naming->clr;
    size_t count;
    const gcd_clr_slot *slots = gcd_clr_slots(clr, type, &count);
    gcd_type_plan *plan = gcd_clr_keep(clr, 1, sizeof *plan);
    uint32_t *names = gcd_clr_keep(clr, count, sizeof *names);
    if (!plan || !names)
        return;
    *plan = (gcd_type_plan){
        .type = type, .slots = slots, .names = names, .slot_count = (uint32_t)count, .has_one_name = true};
    for (size_t i = 0; i < count; i++) {
        names[i] = number_of(&naming->fields, slots[i].name);
        plan->has_one_name &= names[i] == names[0];
    }
    naming->has_continuations |= type->is_continuation;
    (void)gcd_clr_remember(clr, &naming->plans, type->method_table, plan);
}

gcd_type_plan *gcd_plan_of(const gcd_clr_naming *naming, uint64_t type_id)
{
    const uint64_t *plan = ep_id_map_find(&naming->plans, type_id);
    return plan ? (gcd_type_plan *)(uintptr_t)*plan : NULL;
}

static void describe_type(void *context, uint64_t type_id, gcd_type_answer *answer)
{
    gcd_clr_naming *naming = context;
    const gcd_clr_type *type = gcd_clr_type_at(naming->clr, type_id);
    if (!type || type->is_free)
        return;
    *answer = (gcd_type_answer){.name = gcd_clr_type_name(naming->clr, type),
                                .event_name = gcd_clr_type_event_name(naming->clr, type),
                                .module = type->module->path,
                                .traits = gcd_clr_traits(type)};
    if (!gcd_plan_of(naming, type_id))
        add_plan(naming, type);
}

static const gcd_static_slot *list_statics(void *context, size_t *count)
{
    gcd_clr_naming *naming = context;
    gcd_clr_static *statics;
    size_t found;
    (void)gcd_clr_statics(naming->clr, &statics, &found, NULL);
    gcd_static_slot *slots = gcd_clr_keep(naming->clr, found, sizeof *slots);
    *count = 0;
    for (size_t i = 0; slots && i < found; i++) {
        slots[*count] = (gcd_static_slot){.address = statics[i].slot,
                                          .object = statics[i].object,
                                          .owner = gcd_clr_type_name(naming->clr, statics[i].owner),
                                          .field = statics[i].name,
                                          .is_thread_static = statics[i].thread.address != 0};
        *count += slots[*count].owner != NULL;
    }
    free(statics);
    return slots;
}

static const char *frame_name(void *context, uint64_t root_id)
{
    return gcd_clr_method_name(((gcd_clr_naming *)context)->clr, root_id);
}

const gcd_declared_type *gcd_declared_types(gcd_clr_naming *naming, gcd_type_plan *plan)
{
    const gcd_declared_type *known = atomic_load(&plan->declared);
    if (known)
        return known;
    pthread_mutex_lock(&naming->lock);
    gcd_declared_type *declared = gcd_clr_keep(naming->clr, plan->slot_count, sizeof *declared);
    for (uint32_t i = 0; declared && i < plan->slot_count; i++)
        if (plan->slots[i].field)
            declared[i] = gcd_clr_declared_type(naming->clr, plan->slots[i].field);
    atomic_store(&plan->declared, declared);
    pthread_mutex_unlock(&naming->lock);
    return declared;
}

const gcd_ancestry *gcd_target_ancestry(gcd_clr_naming *naming, const gcd_naming_batch *batch, size_t target)
{
    gcd_type_plan *plan = gcd_plan_of(naming, gcd_target_type_id(batch, target));
    const gcd_ancestry *ancestry = plan ? atomic_load(&plan->ancestry) : NULL;
    if (ancestry || !plan)
        return ancestry;
    pthread_mutex_lock(&naming->lock);
    ancestry = gcd_clr_ancestry(naming->clr, plan->type);
    atomic_store(&plan->ancestry, ancestry);
    pthread_mutex_unlock(&naming->lock);
    return ancestry;
}

uint32_t gcd_method_number(gcd_clr_naming *naming, uint64_t code)
{
    pthread_mutex_lock(&naming->lock);
    const gcd_clr_method *method = gcd_clr_callee(naming->clr, code);
    uint32_t number = number_of(&naming->methods, method ? method->name : NULL);
    pthread_mutex_unlock(&naming->lock);
    return number;
}

static const char *name_in(const gcd_name_list *list, uint32_t index)
{
    return index < list->count ? list->names[index] : NULL;
}

static const char *field_name(void *context, uint32_t index)
{
    return name_in(&((gcd_clr_naming *)context)->fields, index);
}

static const char *method_name(void *context, uint32_t index)
{
    return name_in(&((gcd_clr_naming *)context)->methods, index);
}

static void free_list(gcd_name_list *list)
{
    free((void *)list->names);
    ep_id_map_free(&list->by_hash);
}

static void close_naming(void *context)
{
    gcd_clr_naming *naming = context;
    free_list(&naming->fields);
    free_list(&naming->methods);
    ep_id_map_free(&naming->plans);
    ep_id_map_free(&naming->array_indexes);
    pthread_mutex_destroy(&naming->lock);
    gcd_clr_close(naming->clr);
    free(naming);
}

bool gcd_clr_namer_open(gcd_clr *clr, const gcd_memory_source *objects, gcd_open_namer *open, ep_error *error)
{
    gcd_clr_naming *naming = malloc(sizeof *naming);
    if (!naming) {
        gcd_clr_close(clr);
        return ep_fail_memory(error, "the names");
    }
    *naming = (gcd_clr_naming){.clr = clr,
                               .memory = objects ? objects : gcd_space_source(clr->space),
                               .lock = PTHREAD_MUTEX_INITIALIZER};
    open->close = close_naming;
    open->namer = (gcd_namer){.context = naming,
                              .describe_type = describe_type,
                              .list_statics = list_statics,
                              .frame_name = frame_name,
                              .name_batch = gcd_name_batch,
                              .field_name = field_name,
                              .method_name = method_name};
    return true;
}
