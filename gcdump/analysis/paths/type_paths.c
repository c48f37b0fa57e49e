#include "gcdump/analysis/paths/type_paths.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/roots.h"
#include "gcdump/analysis/paths/singletons.h"

#define LEAST_SINGLETON_STEP 3

const char *gcd_type_path_name(const gcd_type_paths *type_paths, uint32_t type_path)
{
    uint32_t type = type_paths->items[type_path].type;
    if (type == GCD_TYPE_UNREACHED)
        return GCD_UNREACHED_NAME;
    return type == GCD_TYPE_ELIDED ? "[...]" : type_paths->types[type].name;
}

bool gcd_type_path_is_object(const gcd_type_paths *type_paths, uint32_t type_path)
{
    uint32_t type = type_paths->items[type_path].type;
    return type < GCD_TYPE_ELIDED && type_paths->types[type].kind == GCD_TYPE_OBJECT;
}

/* A path starts at the last of the groups that lead down from the graph's root. */
static uint32_t start_of(const gcd_type_paths *type_paths, uint32_t type_path)
{
    uint32_t start = type_path;
    for (; type_path != 0; type_path = type_paths->items[type_path].parent)
        if (gcd_type_path_is_object(type_paths, type_path))
            start = type_paths->items[type_path].parent;
    return start;
}

static const gcd_type *type_at(const gcd_type_paths *type_paths, uint32_t type_path)
{
    uint32_t type = type_paths->items[type_path].type;
    return type < GCD_TYPE_ELIDED ? &type_paths->types[type] : NULL;
}

gcd_root_kind gcd_type_path_root(const gcd_type_paths *type_paths, uint32_t type_path)
{
    uint32_t start = start_of(type_paths, type_path);
    if (type_paths->items[start].type == GCD_TYPE_UNREACHED)
        return GCD_ROOT_NONE;
    return type_at(type_paths, start) ? gcd_root_kind_of(type_at(type_paths, start)) : GCD_ROOT_OTHER;
}

gcd_singleton gcd_type_path_singleton(const gcd_type_paths *type_paths, uint32_t type_path)
{
    const gcd_type_path *item = &type_paths->items[type_path];
    bool counts =
        item->singleton && item->figures.count <= GCD_MAX_CONTAINERS &&
        item->depth - type_paths->items[start_of(type_paths, type_path)].depth >= LEAST_SINGLETON_STEP;
    return counts ? (gcd_singleton)item->singleton : GCD_NO_SINGLETON;
}

bool gcd_type_path_path(const gcd_type_paths *type_paths, uint32_t type_path, gcd_path *path, ep_error *error)
{
    uint32_t start = start_of(type_paths, type_path);
    size_t count = type_paths->items[type_path].depth + 1U - type_paths->items[start].depth;
    *path = (gcd_path){.root = gcd_type_path_root(type_paths, type_path),
                       .steps = calloc(count, sizeof(gcd_step)),
                       .step_count = count,
                       .root_type = type_at(type_paths, start)};
    if (!path->steps)
        return ep_fail_memory(error, "a path");
    uint32_t field = GCD_FIELD_NONE;
    for (size_t i = count; i-- > 0; type_path = type_paths->items[type_path].parent) {
        const gcd_type_path *item = &type_paths->items[type_path];
        path->steps[i] = (gcd_step){
            .type = gcd_type_path_name(type_paths, type_path),
            .module = type_at(type_paths, type_path) ? type_at(type_paths, type_path)->module : "",
            .field = field > GCD_FIELD_WEAK_TABLE ? type_paths->field_names[field] : NULL,
            .count = gcd_type_path_is_object(type_paths, type_path) ? item->figures.count : 0,
            .chain = item->chain,
            .weak_key = field == GCD_FIELD_WEAK_TABLE,
            .singleton = gcd_type_path_singleton(type_paths, type_path),
        };
        field = item->field;
    }
    return true;
}
