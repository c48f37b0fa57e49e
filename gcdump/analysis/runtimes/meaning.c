#include "gcdump/analysis/runtimes/meaning.h"

#include "gcdump/analysis/runtimes/names.h"
#include "gcdump/analysis/runtimes/table.h"
#include "gcdump/heap/large_array.h"

const gcd_runtime *gcd_runtime_of(const gcd_graph *graph)
{
    return graph->is_of_other_runtime ? &gcd_other_runtime : &gcd_dotnet_runtime;
}

bool gcd_runtime_is_dotnet(const gcd_runtime *runtime)
{
    return runtime->is_dotnet;
}

/* CoreCLR's events name a nested type without its namespace. Its module stands in for that, and for a row
 * that lists its types it is enough that the two are of one product. */
static bool is_in_scope(const gcd_runtime *runtime, gcd_span wanted, bool is_listed, gcd_span scope,
                        gcd_span module)
{
    if (scope.size > 0)
        return gcd_scope_within(scope, wanted);
    if (!is_listed)
        return gcd_scope_within(module, wanted);
    if (gcd_scope_in(wanted, runtime->marks))
        return gcd_scope_in(module, runtime->core_modules) > 0;
    return gcd_scope_within(module, gcd_product_of(wanted, runtime->vendor_prefixes));
}

bool gcd_type_is_among(const gcd_runtime *runtime, const gcd_type *type, const char *list)
{
    gcd_span name = gcd_simple_name(type->name);
    for (gcd_span word; gcd_next_word(&list, &word);) {
        gcd_span wanted = {word.start, strcspn(word.start, "/")};
        if (gcd_span_matches(name, (gcd_span){word.start + wanted.size + 1, word.size - wanted.size - 1}) &&
            is_in_scope(runtime, wanted, true, gcd_namespace_of(type->name), gcd_module_name(type->module)))
            return true;
    }
    return false;
}

static gcd_meaning look_up(const gcd_runtime *runtime, const gcd_type *type)
{
    gcd_span name = gcd_simple_name(type->name), scope = gcd_namespace_of(type->name);
    gcd_span module = gcd_module_name(type->module);
    gcd_meaning meaning = {0};
    for (size_t i = 0; i < runtime->row_count; i++) {
        const gcd_type_row *row = &runtime->rows[i];
        gcd_span wanted = {row->scope, strlen(row->scope)};
        if (!is_in_scope(runtime, wanted, row->names, scope, module) ||
            (row->names && !gcd_span_in(name, row->names)))
            continue;
        meaning.shape = meaning.shape ? meaning.shape : row->meaning.shape;
        meaning.construct = meaning.construct ? meaning.construct : row->meaning.construct;
        meaning.flags |= row->meaning.flags;
    }
    if (gcd_is_core_library(runtime, module.size > 0 ? module : scope) &&
        (scope.size == 0 || gcd_scope_in(scope, runtime->core_scopes)))
        meaning.flags |= GCD_MEANS_CORE;
    if (!meaning.shape)
        meaning.shape = gcd_span_in(name, runtime->generated) ? GCD_SHAPE_GENERATED : GCD_SHAPE_OBJECT;
    return meaning;
}

static gcd_construct construct_of_whole_name(const gcd_runtime *runtime, const char *name)
{
    for (size_t i = 0; i < runtime->whole_name_count; i++)
        if (strcmp(name, runtime->whole_names[i].name) == 0)
            return runtime->whole_names[i].construct;
    return GCD_IS_ORDINARY;
}

static gcd_meaning array_of(const gcd_type *type, gcd_meaning element)
{
    bool is_data =
        element.shape == GCD_SHAPE_DATA && !(element.flags & GCD_MEANS_STRING) && !strstr(type->name, "][");
    gcd_meaning array = {is_data ? GCD_SHAPE_DATA : GCD_SHAPE_PART, GCD_IS_ORDINARY, GCD_MEANS_ARRAY};
    array.flags |= element.flags & (GCD_MEANS_POOL | GCD_MEANS_FOLLOWS_LOAD | GCD_MEANS_TRACING);
    array.construct = element.construct == GCD_IS_THREAD_LOCAL_SLOT ? GCD_IS_SLOT_ARRAY : GCD_IS_ORDINARY;
    return array;
}

static void apply_traits(uint32_t traits, gcd_meaning *meaning)
{
    if (traits & GCD_TRAIT_DELEGATE)
        meaning->flags |= GCD_MEANS_DELEGATE | GCD_MEANS_CALLBACK;
    if (traits & GCD_TRAIT_STRING)
        meaning->flags |= GCD_MEANS_STRING;
    if (traits & GCD_TRAIT_FINALIZABLE && !(meaning->flags & GCD_MEANS_WEAK))
        meaning->flags |= GCD_MEANS_OWNS_NATIVE;
    if (traits & GCD_TRAIT_COLLECTIBLE)
        meaning->flags |= GCD_MEANS_COLLECTIBLE;
    if (traits & (GCD_TRAIT_BUILT_IN | GCD_TRAIT_BOOKKEEPING))
        meaning->flags |= GCD_MEANS_BUILT_IN;

    if (traits & (GCD_TRAIT_STRING | GCD_TRAIT_PLAIN_DATA))
        meaning->shape = GCD_SHAPE_DATA;
    else if (traits & (GCD_TRAIT_DELEGATE | GCD_TRAIT_BOOKKEEPING))
        meaning->shape = GCD_SHAPE_PART;
    else if (traits & GCD_TRAIT_COLLECTION)
        meaning->shape = meaning->flags & GCD_MEANS_ARRAY ? GCD_SHAPE_PART : GCD_SHAPE_COLLECTION;
}

static gcd_meaning meaning_of(const gcd_runtime *runtime, const gcd_type *type)
{
    if (type->kind != GCD_TYPE_OBJECT)
        return (gcd_meaning){0};
    bool is_stated = type->traits & GCD_TRAIT_ROLE_STATED;
    gcd_meaning meaning = is_stated ? (gcd_meaning){.shape = GCD_SHAPE_OBJECT} : look_up(runtime, type);
    if (type->traits & GCD_TRAIT_ARRAY ||
        (!is_stated && !(type->traits & GCD_TRAIT_SHAPE_STATED) && gcd_is_array(type->name)))
        meaning = array_of(type, meaning);
    if (!meaning.construct)
        meaning.construct = construct_of_whole_name(runtime, type->name);
    apply_traits(type->traits, &meaning);
    return meaning;
}

/* A delegate with several targets holds an array of delegates of its own type. CoreCLR's array is of plain
 * objects, as a tree's might be, but there the delegate is also its own target. */
static bool is_multicast(const gcd_graph *graph, const gcd_meaning *meanings, gcd_node node)
{
    bool refers_to_itself = false;
    gcd_construct list = GCD_IS_ORDINARY;
    for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++) {
        gcd_node target = graph->edge_targets[edge];
        gcd_construct construct = meanings[graph->node_types[target]].construct;
        refers_to_itself |= target == node;
        if ((construct == GCD_IS_OBJECT_ARRAY || construct == GCD_IS_INVOCATION_LIST) &&
            graph->first_edge[target] < graph->first_edge[target + 1] &&
            graph->node_types[graph->edge_targets[graph->first_edge[target]]] == graph->node_types[node])
            list = construct;
    }
    return list == GCD_IS_INVOCATION_LIST || (list == GCD_IS_OBJECT_ARRAY && refers_to_itself);
}

/* For files that do not say which types are delegates. No runtime's is smaller than eight pointers. */
static void find_delegates(const gcd_graph *graph, gcd_meaning *meanings)
{
    uint32_t least_size = graph->is_64_bit ? 64 : 32;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        uint32_t type = graph->node_types[node];
        if (graph->node_sizes[node] - least_size <= least_size && meanings[type].shape == GCD_SHAPE_OBJECT &&
            !(graph->types[type].traits & GCD_TRAIT_SHAPE_STATED) && is_multicast(graph, meanings, node))
            apply_traits(GCD_TRAIT_DELEGATE, &meanings[type]);
    }
}

gcd_meaning *gcd_meanings_of(const gcd_graph *graph, const gcd_runtime *runtime)
{
    gcd_meaning *meanings = gcd_large_array(graph->type_count, sizeof *meanings);
    bool lacks_shapes = false;
    for (uint32_t type = 0; meanings && type < graph->type_count; type++) {
        meanings[type] = meaning_of(runtime, &graph->types[type]);
        lacks_shapes |=
            meanings[type].shape == GCD_SHAPE_OBJECT && !(graph->types[type].traits & GCD_TRAIT_SHAPE_STATED);
    }
    if (lacks_shapes && runtime->is_dotnet)
        find_delegates(graph, meanings);
    return meanings;
}
