/* Reads a .gcdump: its types, then its graph (load_graph.c), and then what they add up to. */
#include "gcdump/sources/gcdump_file/reader.h"

#include <stdlib.h>

#include "gcdump/heap/limits.h"
#include "gcdump/heap/roots.h"
#include "gcdump/sources/gcdump_file/bands.h"
#include "gcdump/sources/gcdump_file/extension.h"
#include "gcdump/sources/gcdump_file/layout.h"
#include "gcdump/sources/gcdump_file/loading.h"

/* Turns a file's types into a graph's: merges the size bands, and fills in names from another dump. */

typedef struct typing {
    gcd_loading *loading;
    const gcd_type_names *known;
    ep_buffer name;
    /* Stock writers give a band no module, so each name leads to the first type that has it. */
    gcd_type_table plain_names;
    ep_id_map type_by_plain_name;
    ep_id_map known_by_type; /* From the type that the ids gave, to the known gcd_type or 0. */
} typing;

static const char *after_prefix(const char *text, const char *prefix)
{
    return ep_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

/* A type that was never described has its id in its name, and so has a static of such a type. */
static const gcd_type *known_type_at(const typing *types, const char *digits, char **rest)
{
    return digits && types->known ? gcd_type_names_find(types->known, strtoull(digits, rest, 16)) : NULL;
}

/* Completes a type from its entry in the file. Its texts last until the next call. */
static bool name_type(typing *types, uint32_t file_type, gcd_type *type)
{
    const gcd_layout *layout = &types->loading->layout;
    const char *name = gcd_layout_text(layout, layout->types[file_type].name);
    char *rest = NULL;
    const gcd_type *known = known_type_at(types, after_prefix(name, GCD_UNDESCRIBED_PREFIX), NULL);
    const gcd_type *of_static =
        known_type_at(types, after_prefix(name, GCD_STATIC_PREFIX GCD_NAMELESS_PREFIX), &rest);
    if (known) {
        *type = *known;
        return true;
    }
    ep_buffer_rewind(&types->name, 0);
    if (of_static && *rest == ')')
        ep_buffer_printf(&types->name, GCD_STATIC_PREFIX "%.4096s%s", gcd_stock_name(of_static), rest + 1);
    else
        ep_buffer_put(&types->name, name, gcd_name_without_band(name));
    ep_buffer_u8(&types->name, 0);
    *(type->name ? &type->stock_name : &type->name) = (char *)types->name.bytes;
    type->module = (char *)gcd_layout_text(layout, layout->types[file_type].module);
    return !types->name.failed;
}

/* A bracketed type that turns out to have bytes is made an object's type later. */
static gcd_type_kind kind_of(const char *name, uint32_t file_type)
{
    if (file_type == 0 && strcmp(name, GCD_UNDEFINED_NAME) == 0)
        return GCD_TYPE_UNDEFINED;
    return name[0] == '[' && name[strlen(name) - 1] == ']' ? GCD_TYPE_MADE_UP : GCD_TYPE_OBJECT;
}

static bool add_type(typing *types, uint32_t file_type, bool is_band, ep_error *error)
{
    gcd_loading *loading = types->loading;
    gcd_type named = {0};
    uint32_t *type = &loading->file_types[file_type].type;
    uint32_t plain = name_type(types, file_type, &named)
                         ? gcd_type_table_add(&types->plain_names, named.name, NULL, GCD_TYPE_OBJECT)
                         : GCD_NO_TYPE;
    uint64_t *first =
        plain == GCD_NO_TYPE ? NULL : ep_id_map_add(&types->type_by_plain_name, plain, GCD_NO_TYPE);
    if (!first)
        return ep_fail_memory(error, "the types");
    named.kind = kind_of(named.name, file_type);
    if (is_band && !*named.module && *first != GCD_NO_TYPE)
        *type = (uint32_t)*first;
    else if (!gcd_type_names_put(&loading->names, &named, type, error))
        return false;
    if (*first == GCD_NO_TYPE)
        *first = *type;
    return true;
}

static bool add_types(typing *types, bool bands, ep_error *error)
{
    const gcd_layout *layout = &types->loading->layout;
    for (uint32_t i = 0; i < layout->type_count; i++) {
        const char *name = gcd_layout_text(layout, layout->types[i].name);
        bool is_band = name[gcd_name_without_band(name)] != '\0';
        if (is_band == bands && !add_type(types, i, is_band, error))
            return false;
    }
    return true;
}

/* A record has a later type of the file than any before it, or else is a variant. A type that has no record
 * is a band of the one before. */
static bool check_type_facts(gcd_layout *layout)
{
    ep_cursor in = ep_cursor_over(layout->extras.type_facts.bytes, layout->extras.type_facts.size, 0);
    while (ep_cursor_left(&in) > 0) {
        gcd_type type;
        uint32_t file_type = gcd_get_type_facts(&in, &type);
        if (file_type >= layout->type_count || (file_type == 0) != (type.kind == GCD_TYPE_UNDEFINED))
            ep_cursor_reject(&in, "type");
    }
    if (!ep_cursor_ok(&in))
        ep_error_set(&layout->extension_fault, EP_E_MALFORMED, "is damaged in its facts of types");
    return ep_cursor_ok(&in) && in.size > 0;
}

static bool add_stated_type(typing *types, uint32_t file_type, gcd_type *type, uint32_t *index,
                            ep_error *error)
{
    gcd_loading *loading = types->loading;
    uint64_t id = type->id;
    if (!name_type(types, file_type, type) ||
        !ep_array_reserve(&loading->stated_types, &loading->stated_capacity, loading->stated_count + 1,
                          sizeof(gcd_stated_type)))
        return ep_fail_memory(error, "the types");
    if (!gcd_type_names_put(&loading->names, type, index, error))
        return false;
    loading->stated_types[loading->stated_count++] = (gcd_stated_type){file_type, *index};
    return !id || gcd_type_names_bind(&loading->names, id, *index, error);
}

static bool add_stated_types(typing *types, ep_error *error)
{
    gcd_loading *loading = types->loading;
    const gcd_layout *layout = &loading->layout;
    gcd_loaded_type *file_types = loading->file_types;
    uint32_t next = 1;
    if (!add_type(types, 0, false, error))
        return false;
    for (ep_cursor in = ep_cursor_over(layout->extras.type_facts.bytes, layout->extras.type_facts.size, 0);
         ep_cursor_left(&in) > 0;) {
        gcd_type type;
        uint32_t file_type = gcd_get_type_facts(&in, &type), index;
        if (!add_stated_type(types, file_type, &type, &index, error))
            return false;
        for (; next <= file_type; next++)
            file_types[next].type = next == file_type ? index : file_types[next - 1].type;
    }
    for (; next < layout->type_count; next++)
        file_types[next].type = file_types[next - 1].type;
    return true;
}

static bool bind_ids(gcd_loading *loading, ep_error *error)
{
    gcd_layout *layout = &loading->layout;
    ep_cursor pairs = ep_cursor_over(layout->extras.type_ids.bytes, layout->extras.type_ids.size, 0);
    while (ep_cursor_left(&pairs) > 0) {
        uint64_t id = ep_cursor_varint(&pairs, "type id");
        uint64_t file_type = ep_cursor_varint(&pairs, "type");
        if (!ep_cursor_ok(&pairs) || file_type >= layout->type_count) {
            ep_error_set(&layout->extension_fault, EP_E_MALFORMED, "is damaged in its type ids");
            break;
        }
        if (!gcd_type_names_bind(&loading->names, id, loading->file_types[file_type].type, error))
            return false;
    }
    return true;
}

/* Types that were described without a name may share one in the file. It is renamed if all agree. */
static bool find_known_types(typing *types)
{
    const gcd_type_names *names = &types->loading->names;
    for (size_t i = 0; i < names->by_id.count; i++) {
        uint64_t type = ep_id_map_probe(&names->by_id, names->ids[i])->value;
        if (!gcd_type_is_unnamed(&names->table.types[type]))
            continue;
        uintptr_t known = (uintptr_t)gcd_type_names_find(types->known, names->ids[i]);
        uint64_t *agreed = ep_id_map_add(&types->known_by_type, type, known);
        if (!agreed)
            return false;
        if (*agreed != known)
            *agreed = 0;
    }
    return true;
}

static bool rename_nameless(typing *types, ep_error *error)
{
    gcd_loading *loading = types->loading;
    if (!find_known_types(types))
        return ep_fail_memory(error, "the types");
    for (uint32_t i = 0; i < loading->layout.type_count; i++) {
        uint32_t *type = &loading->file_types[i].type;
        const uint64_t *agreed = ep_id_map_find(&types->known_by_type, *type);
        const gcd_type *known = agreed ? (const gcd_type *)(uintptr_t)*agreed : NULL;
        if (known && !gcd_type_names_put(&loading->names, known, type, error))
            return false;
    }
    return true;
}

/* Fills file_types and names. */
static bool load_types(gcd_loading *loading, const gcd_type_names *known_names, ep_error *error)
{
    loading->names.runtime_pid = loading->layout.facts.process.runtime_pid;
    loading->file_types = calloc((size_t)loading->layout.type_count + 1, sizeof *loading->file_types);
    if (!loading->file_types)
        return ep_fail_memory(error, "the types");
    bool has_facts = check_type_facts(&loading->layout);
    typing types = {.loading = loading, .known = known_names};
    bool ok = (!known_names || gcd_type_names_fit(known_names, loading->names.runtime_pid, error)) &&
              (has_facts ? add_stated_types(&types, error)
                         : add_types(&types, false, error) && add_types(&types, true, error)) &&
              bind_ids(loading, error) && (!known_names || rename_nameless(&types, error));
    ep_buffer_free(&types.name);
    gcd_type_table_free(&types.plain_names);
    ep_id_map_free(&types.type_by_plain_name);
    ep_id_map_free(&types.known_by_type);
    return ok;
}

/* Reads a .gcdump, from any writer. */

/* dotnet-gcdump stops taking objects once its graph has this many nodes. It then adds the roots, and
 * a node for each address that the last object refers to. */
#define STOCK_NODE_CAP 10000000U
#define STOCK_CAP_SLACK 100000U

typedef struct type_sum {
    uint64_t nodes, bytes, edges;
    double objects;
} type_sum;

static void free_loading(gcd_loading *loading)
{
    gcd_layout_free(&loading->layout);
    gcd_type_names_free(&loading->names);
    free(loading->file_types);
    free(loading->stated_types);
}

static type_sum *sum_by_type(const gcd_loading *loading)
{
    type_sum *sums = calloc((size_t)loading->graph->type_count + 1, sizeof *sums);
    for (uint32_t i = 0; sums && i < loading->layout.type_count; i++) {
        const gcd_loaded_type *part = &loading->file_types[i];
        type_sum *sum = &sums[part->type];
        sum->nodes += part->nodes;
        sum->bytes += part->bytes;
        sum->edges += part->edges;
        sum->objects +=
            (double)part->nodes * (loading->layout.multipliers ? loading->layout.multipliers[i] : 1);
    }
    return sums;
}

/* The sums of the records will not do for a dump that is sampled or has sizes past 2 GB. */
static bool recount_bytes(gcd_heap *dump, ep_error *error)
{
    const gcd_graph *graph = &dump->graph;
    uint64_t *bytes = &dump->facts.totals.bytes;
    *bytes = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        double weight = graph->node_multipliers ? graph->node_multipliers[node] : 1;
        if ((double)gcd_node_size(graph, node) * weight + (double)*bytes > (double)GCD_MAX_HEAP_BYTES)
            return ep_fail(error, EP_E_MALFORMED,
                           "the dump is damaged: its sizes add up to more than any heap");
        *bytes += gcd_node_is_object(graph, node) ? gcd_node_bytes(graph, node) : 0;
    }
    return true;
}

/* Sets each type's kind and multiplier, and the dump's totals. */
static bool count_totals(const gcd_loading *loading, gcd_heap *dump, uint64_t *undefined_nodes,
                         ep_error *error)
{
    gcd_graph *graph = &dump->graph;
    gcd_facts *facts = &dump->facts;
    type_sum *sums = sum_by_type(loading);
    if (graph->node_multipliers)
        graph->multipliers = calloc((size_t)graph->type_count + 1, sizeof *graph->multipliers);
    if (!sums || (graph->node_multipliers && !graph->multipliers)) {
        free(sums);
        return ep_fail_memory(error, "the types");
    }
    facts->verdict.unnamed_types = 0;
    for (uint32_t i = 0; i < graph->type_count; i++) {
        gcd_type *type = &graph->types[i];
        const type_sum *sum = &sums[i];
        if (sum->bytes > 0)
            type->kind = GCD_TYPE_OBJECT;
        if (graph->multipliers)
            graph->multipliers[i] = sum->nodes ? (float)(sum->objects / (double)sum->nodes) : 1;
        *undefined_nodes += type->kind == GCD_TYPE_UNDEFINED ? sum->nodes : 0;
        if (type->kind != GCD_TYPE_OBJECT)
            continue;
        facts->totals.objects += (uint64_t)(sum->objects + 0.5);
        facts->totals.bytes += sum->bytes;
        facts->totals.references += sum->edges;
        facts->verdict.unnamed_types += sum->nodes > 0 && gcd_type_is_unnamed(type);
    }
    free(sums);
    bool sums_hold = !graph->multipliers && loading->layout.extras.large_sizes.size == 0 &&
                     facts->totals.bytes <= GCD_MAX_HEAP_BYTES;
    return sums_hold || (!loading->is_survey && recount_bytes(dump, error));
}

static uint64_t count_dangling(const gcd_graph *graph)
{
    uint64_t count = 0;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (!gcd_node_is_object(graph, node))
            continue;
        for (uint32_t edge = graph->first_edge[node]; edge < graph->first_edge[node + 1]; edge++)
            count += graph->node_types[graph->edge_targets[edge]] == 0; /* The undefined type is the first. */
    }
    return count;
}

/* Without the extension a file can show that it is incomplete, but never that it is whole. */
static void infer_verdict(gcd_heap *dump, uint64_t undefined_nodes)
{
    gcd_verdict *verdict = &dump->facts.verdict;
    const char *writer = dump->facts.writer;
    uint32_t nodes = dump->graph.node_count;
    *verdict = (gcd_verdict){.unnamed_types = verdict->unnamed_types};
    if (undefined_nodes)
        verdict->dangling_references = count_dangling(&dump->graph);
    bool may_be_stock = strcmp(writer, "dotnet-gcdump") == 0 || (!*writer && !dump->facts.process.pid);
    if (may_be_stock && nodes >= STOCK_NODE_CAP &&
        (nodes < STOCK_NODE_CAP + STOCK_CAP_SLACK || verdict->dangling_references))
        gcd_verdict_fault(
            verdict, "take it with 'gcdump collect', or convert the trace with 'gcdump convert'",
            "dotnet-gcdump cut it at its limit of 10 million nodes, and dropped the rest of the heap");
}

static bool load_graph(gcd_loading *loading, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    const gcd_layout *layout = &loading->layout;
    uint64_t undefined_nodes = 0;
    if (!load_types(loading, options->known_names, error) || !gcd_load_graph(loading, options, error))
        return false;
    bool is_faulty = layout->extension_fault.status != EP_OK;
    if (loading->is_survey && (is_faulty || !loading->stated_count))
        return false;
    heap->facts = layout->facts;
    gcd_type_table_move(&loading->names.table, &heap->graph);
    if (!count_totals(loading, heap, &undefined_nodes, error))
        return false;
    heap->facts.has_unrooted &= !is_faulty;
    if (is_faulty)
        gcd_notify(options->observer, GCD_WARNING,
                   "the dump's extension %s, so the file cannot tell whether it is complete, and may lack "
                   "field names",
                   layout->extension_fault.message);
    if (is_faulty || !layout->has_extension)
        infer_verdict(heap, undefined_nodes);
    return loading->stated_count || gcd_infer_roots(&heap->graph) || ep_fail_memory(error, "the roots");
}

static bool can_survey(const gcd_layout *layout, const gcd_load_options *options)
{
    return options->facts_only && !options->symbols && layout->facts.has_unrooted &&
           layout->extras.checksum.size && !layout->multipliers && !layout->extras.large_sizes.size;
}

static bool load(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    if (options->dump_number > 1)
        return ep_fail(error, EP_E_ARGUMENT, "there is no dump %u: a .gcdump holds one",
                       options->dump_number);
    gcd_loading loading = {.graph = &heap->graph};
    bool ok = gcd_layout_read(&loading.layout, fd, error);
    if (ok) {
        gcd_checksum_check check;
        gcd_checksum_start(&check, &loading.layout);
        loading.is_survey = can_survey(&loading.layout, options);
        ok = load_graph(&loading, options, heap, error);
        ok = gcd_checksum_finish(&check, ok ? error : NULL) && ok;
        if (ok && !check.matches)
            gcd_verdict_fault(&heap->facts.verdict, "copy the file again, or take another dump",
                              "the file was damaged after it was written, since its checksum does not match");
        heap->facts.has_unrooted &= check.matches;
    }
    free_loading(&loading);
    if (!loading.is_survey || (ok && heap->facts.has_unrooted))
        return ok;
    gcd_heap_free(heap);
    gcd_load_options whole = *options;
    whole.facts_only = false;
    return load(fd, &whole, heap, error);
}

static bool peek(int fd, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names, ep_error *error)
{
    (void)dump_number;
    gcd_loading loading = {0};
    bool ok = gcd_layout_read(&loading.layout, fd, error) && (!names || load_types(&loading, NULL, error));
    *facts = loading.layout.facts;
    if (ok && names && loading.layout.extension_fault.status == EP_OK) {
        *names = loading.names;
        loading.names = (gcd_type_names){0};
    }
    free_loading(&loading);
    return ok;
}

const gcd_source gcd_file_source = {.load = load, .peek = peek};
