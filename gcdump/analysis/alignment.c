#include "gcdump/analysis/alignment.h"

#include <stdlib.h>

#include "gcdump/analysis/moves.h"
#include "gcdump/analysis/names.h"
#include "gcdump/graph/large_array.h"
#include "gcdump/graph/types.h"

typedef struct aligner {
    const gcd_summary *const *summaries;
    size_t count;
    gcd_type_table type_names, field_names;
    bool use_fields; /* Only if every dump has them. */
    gcd_route_builder *builder;
    gcd_renumbering *dumps;
    gcd_alignment *result;
} aligner;

/* Modules are left out: their paths differ between machines, and dotnet-gcdump mixes them up for large
 * objects. */
static uint32_t joint_type(aligner *a, const gcd_type *type)
{
    char *name = strdup(type->name);
    if (!name)
        return GCD_NO_TYPE;
    for (char *at = name; *at; at++)
        *at = gcd_common_bracket(*at);
    uint32_t index =
        gcd_type_table_add(&a->type_names, name, type->kind == GCD_TYPE_OBJECT ? "" : "-", type->kind);
    free(name);
    return index;
}

static uint32_t joint_field(aligner *a, const gcd_summary *summary, uint32_t field)
{
    if (field <= GCD_FIELD_WEAK_TABLE)
        return field;
    if (!a->use_fields)
        return GCD_FIELD_NONE;
    uint32_t index = gcd_type_table_add(&a->field_names, summary->field_names[field], NULL, GCD_TYPE_OBJECT);
    return index == GCD_NO_TYPE ? index : index + GCD_FIELD_WEAK_TABLE + 1;
}

static bool renumber_names(aligner *a, size_t dump)
{
    const gcd_summary *summary = a->summaries[dump];
    gcd_renumbering *joint = &a->dumps[dump];
    joint->types = gcd_large_array(summary->type_count, sizeof *joint->types);
    joint->fields = gcd_large_array(summary->field_count, sizeof *joint->fields);
    joint->routes = gcd_large_array(summary->routes.count, sizeof *joint->routes);
    bool ok = joint->types && joint->fields && joint->routes;
    for (uint32_t type = 0; ok && type < summary->type_count; type++)
        ok = (joint->types[type] = joint_type(a, &summary->types[type])) != GCD_NO_TYPE;
    for (uint32_t field = 0; ok && field < summary->field_count; field++)
        ok = (joint->fields[field] = joint_field(a, summary, field)) != GCD_NO_TYPE;
    return ok;
}

static void renumber_routes(aligner *a, size_t dump, bool add_new)
{
    const gcd_routes *routes = &a->summaries[dump]->routes;
    gcd_renumbering *joint = &a->dumps[dump];
    for (uint32_t index = 1; index < routes->count; index++) {
        const gcd_route *route = &routes->items[index];
        uint32_t parent = joint->routes[route->parent], type = gcd_renumbered_type(joint, route);
        uint32_t field = joint->fields[route->field];
        joint->routes[index] = add_new ? gcd_route_child(a->builder, parent, type, field)
                                       : gcd_route_find_child(a->builder, parent, type, field);
    }
}

static void add_figures(gcd_figures *sum, const gcd_figures *figures)
{
    sum->count += figures->count;
    sum->bytes += figures->bytes;
    sum->retained += figures->retained;
}

static void add_types(aligner *a, size_t dump)
{
    const gcd_summary *summary = a->summaries[dump];
    for (uint32_t type = 0; type < summary->type_count; type++) {
        uint32_t joint = a->dumps[dump].types[type];
        if (!a->result->types[joint] || summary->census.types[type].count > 0)
            a->result->types[joint] = &summary->types[type];
        add_figures(&gcd_type_series(a->result, joint)[dump], &summary->census.types[type]);
    }
}

static void add_routes(aligner *a, size_t dump, bool as_origins)
{
    const gcd_routes *routes = &a->summaries[dump]->routes;
    for (uint32_t index = 0; index < routes->count; index++) {
        uint32_t joint = a->dumps[dump].routes[index];
        if (joint == GCD_NO_ROUTE)
            continue;
        const gcd_route *route = &routes->items[index];
        add_figures(&gcd_route_series(a->result, joint)[dump], &route->figures);
        gcd_origin *origin = &a->result->origins[joint];
        if (as_origins &&
            (origin->routes != routes || route->figures.bytes > routes->items[origin->route].figures.bytes))
            *origin = (gcd_origin){routes, index};
        a->result->routes[joint].chain |= route->chain;
    }
}

static bool gather_figures(aligner *a, gcd_matching matching)
{
    gcd_alignment *result = a->result;
    result->type_count = a->type_names.count;
    result->route_count = a->builder->count;
    result->routes = a->builder->items;
    a->builder->items = NULL;
    result->types = gcd_large_array(result->type_count, sizeof(gcd_type *));
    result->origins = gcd_large_array(result->route_count, sizeof *result->origins);
    result->type_figures = gcd_large_array(result->type_count, a->count * sizeof(gcd_figures));
    result->route_figures = gcd_large_array(result->route_count, a->count * sizeof(gcd_figures));
    if (!result->types || !result->origins || !result->type_figures || !result->route_figures)
        return false;
    for (size_t dump = 0; dump < a->count; dump++) {
        add_types(a, dump);
        add_routes(a, dump, matching == GCD_MATCH_EXACTLY || dump == a->count - 1);
    }
    result->last_routes = a->dumps[a->count - 1].routes;
    a->dumps[a->count - 1].routes = NULL;
    return true;
}

static bool align(aligner *a, gcd_matching matching)
{
    size_t last = a->count - 1;
    for (size_t dump = a->count; dump-- > 0;) {
        if (!renumber_names(a, dump))
            return false;
        bool follow = matching == GCD_FOLLOW_MOVES && dump < last;
        renumber_routes(a, dump, !follow);
        if (a->builder->failed ||
            (follow && !gcd_follow_moves(a->builder, &a->summaries[dump]->routes, &a->dumps[dump],
                                         &a->summaries[last]->routes, &a->dumps[last])))
            return false;
    }
    return gather_figures(a, matching);
}

bool gcd_align(const gcd_summary *const *summaries, size_t count, gcd_matching matching,
               gcd_alignment *alignment)
{
    *alignment = (gcd_alignment){.dump_count = count};
    aligner a = {
        .summaries = summaries,
        .count = count,
        .use_fields = true,
        .builder = gcd_route_builder_new(GCD_TYPE_ELIDED),
        .dumps = calloc(count, sizeof(gcd_renumbering)),
        .result = alignment,
    };
    for (size_t dump = 0; dump < count; dump++)
        a.use_fields &= summaries[dump]->routes.has_fields;
    bool ok = a.builder && a.dumps && align(&a, matching);
    for (size_t dump = 0; a.dumps && dump < count; dump++) {
        free(a.dumps[dump].types);
        free(a.dumps[dump].fields);
        free(a.dumps[dump].routes);
    }
    free(a.dumps);
    gcd_route_builder_free(a.builder);
    gcd_type_table_free(&a.type_names);
    gcd_type_table_free(&a.field_names);
    return ok;
}

void gcd_alignment_free(gcd_alignment *alignment)
{
    free(alignment->types);
    free(alignment->routes);
    free(alignment->origins);
    free(alignment->type_figures);
    free(alignment->route_figures);
    free(alignment->last_routes);
    *alignment = (gcd_alignment){0};
}
