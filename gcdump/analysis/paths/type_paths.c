#include "gcdump/analysis/paths/type_paths.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/roots.h"
#include "gcdump/analysis/runtimes/names.h"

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

gcd_root_kind gcd_type_path_root(const gcd_type_paths *type_paths, uint32_t type_path)
{
    gcd_root_kind kind = GCD_ROOT_OTHER;
    for (type_path = start_of(type_paths, type_path); type_path != 0;
         type_path = type_paths->items[type_path].parent) {
        if (type_paths->items[type_path].type == GCD_TYPE_UNREACHED)
            return GCD_ROOT_NONE;
        gcd_root_kind outer = gcd_root_kind_of(gcd_type_path_name(type_paths, type_path), GCD_ROOT_OTHER);
        if (kind == GCD_ROOT_OTHER || (kind == GCD_ROOT_STATIC && outer == GCD_ROOT_THREAD_STATIC))
            kind = outer;
    }
    return kind;
}

bool gcd_type_path_path(const gcd_type_paths *type_paths, uint32_t type_path, gcd_path *path, ep_error *error)
{
    size_t count =
        type_paths->items[type_path].depth + 1U - type_paths->items[start_of(type_paths, type_path)].depth;
    *path = (gcd_path){gcd_type_path_root(type_paths, type_path), calloc(count, sizeof(gcd_step)), count,
                       type_paths->has_fields};
    if (!path->steps)
        return ep_fail_memory(error, "a path");
    uint32_t field = GCD_FIELD_NONE;
    for (size_t i = count; i-- > 0; type_path = type_paths->items[type_path].parent) {
        const gcd_type_path *item = &type_paths->items[type_path];
        path->steps[i] = (gcd_step){
            .type = gcd_type_path_name(type_paths, type_path),
            .field = field > GCD_FIELD_WEAK_TABLE ? type_paths->field_names[field] : NULL,
            .count = gcd_type_path_is_object(type_paths, type_path) ? item->figures.count : 0,
            .chain = item->chain,
            .weak_key = field == GCD_FIELD_WEAK_TABLE,
        };
        field = item->field;
    }
    return true;
}
