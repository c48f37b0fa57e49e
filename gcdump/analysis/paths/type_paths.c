#include "gcdump/analysis/paths/type_paths.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/path.h"
#include "gcdump/analysis/paths/shortest.h"

#define LEAST_SINGLETON_STEP 3

static const char *type_path_name(const gcd_type_paths *type_paths, uint32_t type_path)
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
            .type = type_path_name(type_paths, type_path),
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

/* Finds the type path of an object from the type path of its holder, adding type paths as they are needed. */

#define MAX_TURNS 500000
#define MAX_DEPTH 128

static uint64_t pair(uint32_t high, uint64_t low)
{
    return (uint64_t)high << 32 | low;
}

static uint32_t add_type_path(gcd_type_path_builder *builder, uint32_t parent, uint32_t type, uint32_t field)
{
    if (!ep_array_reserve(&builder->items, &builder->capacity, builder->count + 1, sizeof(gcd_type_path))) {
        builder->failed = true;
        return 0;
    }
    uint16_t depth = parent == GCD_NO_TYPE_PATH ? 0 : (uint16_t)(builder->items[parent].depth + 1);
    builder->items[builder->count] = (gcd_type_path){.parent = parent,
                                                     .type = type,
                                                     .field = field & ~(~0U << GCD_SIBLING_SHIFT),
                                                     .depth = depth,
                                                     .sibling = (uint8_t)(field >> GCD_SIBLING_SHIFT)};
    return builder->count++;
}

gcd_type_path_builder *gcd_type_path_builder_new(const gcd_graph *graph, const gcd_meaning *meanings,
                                                 uint32_t top_type)
{
    gcd_type_path_builder *builder = calloc(1, sizeof *builder);
    if (!builder)
        return NULL;
    for (size_t i = 0; i < EP_COUNT_OF(builder->recent); i++)
        builder->recent[i].from = GCD_NO_TYPE_PATH;
    builder->types = graph->types;
    builder->meanings = meanings;
    add_type_path(builder, GCD_NO_TYPE_PATH, top_type, GCD_FIELD_NONE);
    if (!builder->failed)
        return builder;
    free(builder);
    return NULL;
}

void gcd_type_path_builder_free(gcd_type_path_builder *builder)
{
    if (!builder)
        return;
    free(builder->items);
    ep_id_map_free(&builder->labels);
    ep_id_map_free(&builder->turns);
    free(builder);
}

static uint32_t find_child(const gcd_type_path_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    const uint64_t *label = ep_id_map_find(&builder->labels, pair(type, field));
    const uint64_t *to = label ? ep_id_map_find(&builder->turns, pair(from, *label)) : NULL;
    return to ? (uint32_t)*to : GCD_NO_TYPE_PATH;
}

static uint32_t remember(gcd_type_path_builder *builder, gcd_turn turn)
{
    const uint64_t *label =
        ep_id_map_add(&builder->labels, pair(turn.type, turn.field), builder->labels.count);
    if (!label || !ep_id_map_add(&builder->turns, pair(turn.from, *label), turn.to))
        builder->failed = true;
    return turn.to;
}

uint32_t gcd_type_path_child(gcd_type_path_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t known = find_child(builder, from, type, field);
    if (known != GCD_NO_TYPE_PATH)
        return known;
    return remember(builder, (gcd_turn){from, type, field, add_type_path(builder, from, type, field)});
}

/* Whether the types from `lower` upward repeat those from `upper` upward, for so many steps. */
static bool types_repeat(const gcd_type_path *type_paths, uint32_t lower, uint32_t upper, unsigned steps)
{
    for (; steps > 0; steps--) {
        if (upper == GCD_NO_TYPE_PATH || type_paths[upper].type != type_paths[lower].type)
            return false;
        lower = type_paths[lower].parent;
        upper = type_paths[upper].parent;
    }
    return true;
}

/* Whether the steps from `upper` down to `lower` can all be links of a structure of `type`'s: collections,
 * and objects of its own module. The runtime's lists and tokens serve unrelated owners, so they make none. */
static bool is_one_structure(const gcd_type_path_builder *builder, uint32_t upper, uint32_t lower,
                             uint32_t type)
{
    bool has_owner = gcd_is_distinctive(builder->meanings[type]);
    for (; has_owner && lower != upper; lower = builder->items[lower].parent) {
        uint32_t step = builder->items[lower].type;
        if (step >= GCD_TYPE_ELIDED || builder->meanings[step].flags & GCD_MEANS_CALLBACK ||
            (gcd_is_distinctive(builder->meanings[step]) &&
             strcmp(builder->types[step].module, builder->types[type].module) != 0))
            return false;
    }
    return has_owner;
}

/* The earlier type path that a step to `type` returns to, if any. A type that merely recurs is no loop:
 * unrelated lists and delegates share their types. It takes a whole cycle gone through twice, or, in a tree
 * of several types, the same reference met a third time. */
static uint32_t find_loop(const gcd_type_path_builder *builder, uint32_t from, uint32_t type)
{
    const gcd_type_path *type_paths = builder->items;
    uint32_t same_reference = GCD_NO_TYPE_PATH;
    for (uint32_t at = from; at != GCD_NO_TYPE_PATH; at = type_paths[at].parent) {
        if (type_paths[at].type != type)
            continue;
        if (types_repeat(type_paths, from, type_paths[at].parent,
                         (unsigned)(type_paths[from].depth - type_paths[at].depth)))
            return at;
        if (!types_repeat(type_paths, from, type_paths[at].parent, 1))
            continue;
        if (same_reference != GCD_NO_TYPE_PATH)
            return is_one_structure(builder, at, from, type) ? same_reference : GCD_NO_TYPE_PATH;
        same_reference = at;
    }
    return GCD_NO_TYPE_PATH;
}

uint32_t gcd_exact_step(gcd_type_path_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t known = find_child(builder, from, type, field);
    if (known != GCD_NO_TYPE_PATH || builder->turns.count >= MAX_TURNS)
        return known;
    uint32_t loop = field == GCD_FIELD_WEAK_TABLE ? GCD_NO_TYPE_PATH : find_loop(builder, from, type);
    if (loop == GCD_NO_TYPE_PATH)
        return builder->items[from].depth < MAX_DEPTH ? gcd_type_path_child(builder, from, type, field)
                                                      : loop;
    builder->items[loop].chain = true;
    return remember(builder, (gcd_turn){from, type, field, loop});
}

uint32_t gcd_eliding_step(gcd_type_path_builder *builder, uint32_t from, uint32_t type, uint32_t field)
{
    uint32_t gap = builder->items[from].parent;
    if (gap == GCD_NO_TYPE_PATH || builder->items[gap].type != GCD_TYPE_ELIDED) {
        uint32_t exact = gcd_exact_step(builder, from, type, field);
        if (exact != GCD_NO_TYPE_PATH)
            return exact;
        uint32_t above = builder->turns.count < MAX_TURNS ? from : 0;
        gap = gcd_type_path_child(builder, above, GCD_TYPE_ELIDED, GCD_FIELD_NONE);
    } else if (builder->turns.count >= MAX_TURNS) {
        gap = gcd_type_path_child(builder, 0, GCD_TYPE_ELIDED, GCD_FIELD_NONE);
    }
    return gcd_type_path_child(builder, gap, type, GCD_FIELD_NONE);
}
