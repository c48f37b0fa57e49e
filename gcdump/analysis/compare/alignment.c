#include "gcdump/analysis/compare/alignment.h"

#include <stdlib.h>

#include "gcdump/analysis/paths/type_path_builder.h"
#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/heap/types.h"

/* The aligned number for each of a summary's types, fields and type paths. */
typedef struct renumbering {
    uint32_t *types, *fields, *type_paths;
} renumbering;

typedef struct aligner {
    const gcd_summary *const *summaries;
    size_t count;
    gcd_type_table type_names, field_names;
    bool use_names, use_fields; /* Qualified names, and fields: only if every dump has them. */
    gcd_type_path_builder *builder;
    renumbering *dumps;
    gcd_alignment *result;
} aligner;

/* Modules are left out: their paths differ between machines, and dotnet-gcdump mixes them up for large
 * objects. */
static uint32_t aligned_type(aligner *a, const gcd_type *type)
{
    char *name = strdup(a->use_names ? type->name : gcd_stock_name(type));
    if (!name)
        return GCD_NO_TYPE;
    for (char *at = name; *at; at++)
        *at = gcd_common_bracket(*at);
    uint32_t index =
        gcd_type_table_add(&a->type_names, name, type->kind == GCD_TYPE_OBJECT ? "" : "-", type->kind);
    free(name);
    return index;
}

static uint32_t aligned_field(aligner *a, const gcd_summary *summary, uint32_t field)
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
    renumbering *aligned = &a->dumps[dump];
    aligned->types = gcd_large_array(summary->type_count, sizeof *aligned->types);
    aligned->fields = gcd_large_array(summary->field_count, sizeof *aligned->fields);
    aligned->type_paths = gcd_large_array(summary->type_paths.count, sizeof *aligned->type_paths);
    bool ok = aligned->types && aligned->fields && aligned->type_paths;
    for (uint32_t type = 0; ok && type < summary->type_count; type++)
        ok = (aligned->types[type] = aligned_type(a, &summary->types[type])) != GCD_NO_TYPE;
    for (uint32_t field = 0; ok && field < summary->field_count; field++)
        ok = (aligned->fields[field] = aligned_field(a, summary, field)) != GCD_NO_TYPE;
    return ok;
}

static void renumber_type_paths(aligner *a, size_t dump)
{
    const gcd_type_paths *type_paths = &a->summaries[dump]->type_paths;
    renumbering *aligned = &a->dumps[dump];
    for (uint32_t index = 1; index < type_paths->count; index++) {
        const gcd_type_path *type_path = &type_paths->items[index];
        uint32_t type = type_path->type < GCD_TYPE_ELIDED ? aligned->types[type_path->type] : type_path->type;
        aligned->type_paths[index] = gcd_type_path_child(a->builder, aligned->type_paths[type_path->parent],
                                                         type, aligned->fields[type_path->field]);
    }
}

static void add_types(aligner *a, size_t dump)
{
    const gcd_summary *summary = a->summaries[dump];
    for (uint32_t type = 0; type < summary->type_count; type++) {
        uint32_t aligned = a->dumps[dump].types[type];
        if (!a->result->types[aligned] || summary->census.types[type].count > 0)
            a->result->types[aligned] = &summary->types[type];
        gcd_figures_add(&gcd_type_series(a->result, aligned)[dump], &summary->census.types[type]);
    }
}

static void add_type_paths(aligner *a, size_t dump)
{
    const gcd_type_paths *type_paths = &a->summaries[dump]->type_paths;
    for (uint32_t index = 0; index < type_paths->count; index++) {
        uint32_t aligned = a->dumps[dump].type_paths[index];
        const gcd_type_path *type_path = &type_paths->items[index];
        gcd_figures_add(&gcd_type_path_series(a->result, aligned)[dump], &type_path->figures);
        gcd_origin *origin = &a->result->origins[aligned];
        if (origin->type_paths != type_paths ||
            type_path->figures.bytes > type_paths->items[origin->type_path].figures.bytes)
            *origin = (gcd_origin){type_paths, index};
        a->result->type_paths[aligned].chain |= type_path->chain;
    }
}

static bool gather_figures(aligner *a)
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
        add_type_paths(a, dump);
    }
    return true;
}

static bool align(aligner *a)
{
    for (size_t dump = a->count; dump-- > 0;) {
        if (!renumber_names(a, dump))
            return false;
        renumber_type_paths(a, dump);
    }
    return !a->builder->failed && gather_figures(a);
}

bool gcd_align(const gcd_summary *const *summaries, size_t count, gcd_matching matching,
               gcd_alignment *alignment)
{
    (void)matching;
    *alignment = (gcd_alignment){.dump_count = count};
    aligner a = {
        .summaries = summaries,
        .count = count,
        .use_names = true,
        .use_fields = true,
        .builder = gcd_type_path_builder_new(GCD_TYPE_ELIDED),
        .dumps = calloc(count, sizeof(renumbering)),
        .result = alignment,
    };
    for (size_t dump = 0; dump < count; dump++) {
        a.use_names &= summaries[dump]->has_qualified_names;
        a.use_fields &= summaries[dump]->type_paths.has_fields &&
                        summaries[dump]->has_qualified_names == summaries[0]->has_qualified_names;
    }
    bool ok = a.builder && a.dumps && align(&a);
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
    *alignment = (gcd_alignment){0};
}
