/* Gives the types and fields of a heap the names that a dump by events would have. */
#include "gcdump/sources/coreclr/heap/naming.h"

#include <inttypes.h>
#include <stdlib.h>

#include "gcdump/sources/coreclr/fields.h"

static bool name_type(gcd_naming *naming, gcd_clr *clr, gcd_shape *shape, ep_error *error)
{
    const gcd_clr_type *type = shape->type;
    const char *event_name = gcd_clr_type_event_name(clr, type), *name = gcd_clr_type_name(clr, type);
    ep_buffer spelled = {0};
    if (event_name)
        gcd_spell_type_name(&spelled, ep_text_of(event_name));
    else
        ep_buffer_printf(&spelled, GCD_UNDESCRIBED_PREFIX "%" PRIx64, type->method_table);
    naming->unnamed_types += !event_name;
    char *stock_name = ep_buffer_take_string(&spelled),
         *module = ep_text_copy(ep_text_of(type->module->path));
    bool differs = name && stock_name && strcmp(name, stock_name) != 0;
    gcd_type described = {.name = differs ? (char *)name : stock_name,
                          .stock_name = differs ? stock_name : NULL,
                          .module = module,
                          .kind = GCD_TYPE_OBJECT,
                          .traits = gcd_clr_traits(type),
                          .token = type->row};
    bool ok = ((stock_name && module) || ep_fail_memory(error, "the types")) &&
              gcd_type_names_put(&naming->types, &described, &shape->graph_type, error) &&
              gcd_type_names_bind(&naming->types, type->method_table, shape->graph_type, error);
    free(stock_name);
    free(module);
    return ok;
}

static bool name_fields(gcd_naming *naming, gcd_clr *clr, gcd_shape *shape)
{
    size_t count;
    const gcd_clr_slot *slots = gcd_clr_slots(clr, shape->type, &count);
    shape->is_delegate = shape->type->is_delegate || shape->type->is_continuation;
    shape->fields = calloc(shape->slot_count + 1, sizeof *shape->fields);
    for (size_t i = 0; shape->fields && i < count && i < shape->slot_count; i++) {
        if (!slots[i].name || slots[i].offset != shape->offsets[i])
            continue;
        uint32_t index = gcd_type_table_add(&naming->fields, slots[i].name, NULL, GCD_TYPE_MADE_UP);
        if (index == GCD_NO_TYPE)
            return false;
        shape->fields[i] = GCD_FIRST_NAMED_FIELD + index;
    }
    return shape->fields != NULL;
}

/* Threads find the shapes in any order, and the types' order must not depend on that. */
static int by_method_table(const void *left, const void *right)
{
    uint64_t a = (*(gcd_shape *const *)left)->type->method_table;
    uint64_t b = (*(gcd_shape *const *)right)->type->method_table;
    return (a > b) - (a < b);
}

bool gcd_name_shapes(gcd_naming *naming, gcd_objects *objects, ep_error *error)
{
    gcd_shape **live = calloc(objects->shapes.count + 1, sizeof(gcd_shape *));
    if (!live)
        return ep_fail_memory(error, "the types");
    size_t count = 0;
    for (size_t i = 0; i < objects->shapes.count; i++)
        if (objects->shapes.all[i]->is_live)
            live[count++] = objects->shapes.all[i];
    qsort(live, count, sizeof(gcd_shape *), by_method_table);

    uint32_t undefined;
    gcd_type missing = {.name = (char *)GCD_UNDEFINED_NAME, .kind = GCD_TYPE_UNDEFINED};
    bool ok = gcd_type_names_put(&naming->types, &missing, &undefined, error);
    for (size_t i = 0; ok && i < count; i++)
        ok = name_type(naming, objects->clr, live[i], error) &&
             (!objects->options->fields || name_fields(naming, objects->clr, live[i]) ||
              ep_fail_memory(error, "the names of fields"));
    free(live);
    return ok;
}

void gcd_naming_free(gcd_naming *naming)
{
    gcd_type_names_free(&naming->types);
    gcd_type_table_free(&naming->fields);
    ep_id_map_free(&naming->static_fields);
    free(naming->group_types);
    free(naming->edges);
    *naming = (gcd_naming){0};
}
