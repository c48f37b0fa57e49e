#include "gcdump/analysis/compare/alignment.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/moves.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/types.h"

typedef struct aligner {
    const gcd_summary *const *summaries;
    size_t count;
    gcd_type_table type_names, field_names;
    bool use_fields; /* Only if every dump has them. */
    gcd_type_path_builder *builder;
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
    joint->type_paths = gcd_large_array(summary->type_paths.count, sizeof *joint->type_paths);
    bool ok = joint->types && joint->fields && joint->type_paths;
    for (uint32_t type = 0; ok && type < summary->type_count; type++)
        ok = (joint->types[type] = joint_type(a, &summary->types[type])) != GCD_NO_TYPE;
    for (uint32_t field = 0; ok && field < summary->field_count; field++)
        ok = (joint->fields[field] = joint_field(a, summary, field)) != GCD_NO_TYPE;
    return ok;
}

static void renumber_type_paths(aligner *a, size_t dump, bool add_new)
{
    const gcd_type_paths *type_paths = &a->summaries[dump]->type_paths;
    gcd_renumbering *joint = &a->dumps[dump];
    for (uint32_t index = 1; index < type_paths->count; index++) {
        const gcd_type_path *type_path = &type_paths->items[index];
        uint32_t parent = joint->type_paths[type_path->parent], type = gcd_renumbered_type(joint, type_path);
        uint32_t field = joint->fields[type_path->field];
        joint->type_paths[index] = add_new ? gcd_type_path_child(a->builder, parent, type, field)
                                           : gcd_type_path_find_child(a->builder, parent, type, field);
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

static void add_type_paths(aligner *a, size_t dump, bool as_origins)
{
    const gcd_type_paths *type_paths = &a->summaries[dump]->type_paths;
    for (uint32_t index = 0; index < type_paths->count; index++) {
        uint32_t joint = a->dumps[dump].type_paths[index];
        if (joint == GCD_NO_TYPE_PATH)
            continue;
        const gcd_type_path *type_path = &type_paths->items[index];
        add_figures(&gcd_type_path_series(a->result, joint)[dump], &type_path->figures);
        gcd_origin *origin = &a->result->origins[joint];
        if (as_origins && (origin->type_paths != type_paths ||
                           type_path->figures.bytes > type_paths->items[origin->type_path].figures.bytes))
            *origin = (gcd_origin){type_paths, index};
        a->result->type_paths[joint].chain |= type_path->chain;
    }
}

static bool gather_figures(aligner *a, gcd_matching matching)
{
    gcd_alignment *result = a->result;
    result->type_count = a->type_names.count;
    result->type_path_count = a->builder->count;
    result->type_paths = a->builder->items;
    a->builder->items = NULL;
    result->types = gcd_large_array(result->type_count, sizeof(gcd_type *));
    result->origins = gcd_large_array(result->type_path_count, sizeof *result->origins);
    result->type_figures = gcd_large_array(result->type_count, a->count * sizeof(gcd_figures));
    result->type_path_figures = gcd_large_array(result->type_path_count, a->count * sizeof(gcd_figures));
    if (!result->types || !result->origins || !result->type_figures || !result->type_path_figures)
        return false;
    for (size_t dump = 0; dump < a->count; dump++) {
        add_types(a, dump);
        add_type_paths(a, dump, matching == GCD_MATCH_EXACTLY || dump == a->count - 1);
    }
    result->last_type_paths = a->dumps[a->count - 1].type_paths;
    a->dumps[a->count - 1].type_paths = NULL;
    return true;
}

static bool align(aligner *a, gcd_matching matching)
{
    size_t last = a->count - 1;
    for (size_t dump = a->count; dump-- > 0;) {
        if (!renumber_names(a, dump))
            return false;
        bool follow = matching == GCD_FOLLOW_MOVES && dump < last;
        renumber_type_paths(a, dump, !follow);
        if (a->builder->failed ||
            (follow && !gcd_follow_moves(a->builder, &a->summaries[dump]->type_paths, &a->dumps[dump],
                                         &a->summaries[last]->type_paths, &a->dumps[last])))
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
        .builder = gcd_type_path_builder_new(GCD_TYPE_ELIDED),
        .dumps = calloc(count, sizeof(gcd_renumbering)),
        .result = alignment,
    };
    for (size_t dump = 0; dump < count; dump++)
        a.use_fields &= summaries[dump]->type_paths.has_fields;
    bool ok = a.builder && a.dumps && align(&a, matching);
    for (size_t dump = 0; a.dumps && dump < count; dump++) {
        free(a.dumps[dump].types);
        free(a.dumps[dump].fields);
        free(a.dumps[dump].type_paths);
    }
    free(a.dumps);
    gcd_type_path_builder_free(a.builder);
    gcd_type_table_free(&a.type_names);
    gcd_type_table_free(&a.field_names);
    return ok;
}

void gcd_alignment_free(gcd_alignment *alignment)
{
    free(alignment->types);
    free(alignment->type_paths);
    free(alignment->origins);
    free(alignment->type_figures);
    free(alignment->type_path_figures);
    free(alignment->last_type_paths);
    *alignment = (gcd_alignment){0};
}
