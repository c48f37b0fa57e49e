/* A dump's type paths; their profile; and for a full summary who else refers to each one's objects, their
 * state, and a few of their values. */
#include "gcdump/analysis/compare/summary.h"

#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/analysis/paths/shortest.h"
#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/heap/bits.h"
#include "gcdump/heap/code.h"
#include "gcdump/heap/parts.h"

#define SLIGHT_BYTES 512
#define SLIGHT_BYTES_BELOW 4096
#define MOST_PATHS_OF_A_SMALL_HEAP 2048
#define MAX_LINKS 500000
#define LEAST_LINKED_BYTES 4096 /* Of a single object: a link to a smaller one ties no two structures. */
#define LOOK_AHEAD 48

typedef struct summariser {
    gcd_heap *heap;
    const gcd_graph *graph;
    gcd_summary *summary;
    bool is_full;

    /* Made meanwhile by a second thread, which alone touches the heap's indexes and the census. */
    const gcd_dominators *dominators;
    gcd_sketch *sketches; /* By type. They come last, so NULL means that it failed. */

    uint32_t *type_numbers; /* 1 more than a type's place in the profile; the types for no node come last. */
    uint32_t *path_numbers; /* The same for a path, less 1. At first, whether it is more than slight. */
    ep_id_map named;        /* By parent and type: the largest path that has a field. */
} summariser;

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

uint64_t gcd_name_key(const char *name)
{
    uint64_t hash = 0xCBF29CE484222325U;
    for (; *name; name++)
        hash = (hash ^ (uint8_t)gcd_common_bracket(*name)) * 0x100000001B3U;
    return hash;
}

static bool copy_names(const gcd_graph *graph, gcd_summary *summary)
{
    summary->type_paths.types = summary->types = gcd_large_array(graph->type_count, sizeof *summary->types);
    summary->type_paths.field_names = summary->field_names =
        gcd_large_array(graph->field_count, sizeof(char *));
    bool ok = summary->types && summary->field_names;
    while (ok && summary->type_count < graph->type_count) {
        ok = gcd_type_copy(&summary->types[summary->type_count], &graph->types[summary->type_count]);
        summary->type_count += ok;
    }
    while (ok && summary->field_count < graph->field_count) {
        const char *name = graph->field_names[summary->field_count];
        ok = (summary->field_names[summary->field_count++] = strdup(name ? name : "")) != NULL;
    }
    return ok;
}

/* They borrow the graph's names. */
static bool find_type_paths(const gcd_graph *graph, gcd_summary *summary)
{
    gcd_shortest shortest = {0};
    gcd_type_path_builder *builder =
        gcd_type_path_builder_new(graph, summary->meanings, graph->node_types[graph->root]);
    bool ok = builder && gcd_shortest_find(graph, summary->meanings, NULL, 0, &shortest);
    if (ok) {
        gcd_shortest_to_type_paths(graph, &shortest, NULL, builder);
        for (uint32_t rank = 0; summary->node_type_paths && rank < shortest.count; rank++)
            summary->node_type_paths[shortest.nodes[rank]] = shortest.holders[rank];
        for (gcd_node node = 0; (node = gcd_bits_next_absent(shortest.reached, node)) < graph->node_count;
             node++) {
            uint32_t type_path = gcd_type_path_unreached(graph, node, builder);
            if (summary->node_type_paths)
                summary->node_type_paths[node] = type_path;
        }
        summary->type_paths = gcd_finish_type_paths(graph, builder);
        builder->items = NULL;
        ok = !builder->failed;
    }
    gcd_shortest_free(&shortest);
    gcd_type_path_builder_free(builder);
    return ok;
}

static bool add_type_paths(const gcd_graph *graph, bool needs_nodes, gcd_summary *summary)
{
    gcd_native native;
    ep_error error = {0};
    /* A damaged attachment is no reason to withhold the rest. */
    bool ok = gcd_native_read(graph, &native, &error) || error.status != EP_E_MEMORY;
    summary->has_native_owners = native.detail >= GCD_NATIVE_OWNERS;
    if (ok && (needs_nodes || native.owner_count > 0 || gcd_has_states(graph)))
        ok = (summary->node_type_paths = gcd_large_array(graph->node_count, sizeof(uint32_t))) != NULL;
    ok = ok && (graph->node_count == 0 || find_type_paths(graph, summary));
    for (size_t i = 0; ok && i < native.owner_count; i++)
        summary->type_paths.items[summary->node_type_paths[native.owners[i].node]].figures.native +=
            native.owners[i].bytes;
    gcd_native_free(&native);
    return ok;
}

static void sketch_node(gcd_sketch *sketch, uint64_t address)
{
    uint32_t hash = (uint32_t)(gcd_join_keys(address, 0) >> 32);
    if (sketch->count == GCD_SKETCH_SIZE && hash >= sketch->hashes[GCD_SKETCH_SIZE - 1])
        return;
    uint32_t at = sketch->count < GCD_SKETCH_SIZE ? sketch->count++ : GCD_SKETCH_SIZE - 1;
    for (; at > 0 && sketch->hashes[at - 1] > hash; at--)
        sketch->hashes[at] = sketch->hashes[at - 1];
    sketch->hashes[at] = hash;
}

static void take_census(void *context)
{
    summariser *s = context;
    const gcd_graph *graph = s->graph;
    if ((!s->is_full || (s->dominators = gcd_heap_dominators(s->heap, NULL))) &&
        gcd_census_build(graph, s->dominators, &s->summary->census, NULL))
        s->sketches = gcd_large_array(graph->type_count, sizeof *s->sketches);
    for (gcd_node node = 0; s->sketches && graph->addresses && node < graph->node_count; node++)
        sketch_node(&s->sketches[graph->node_types[node]], graph->addresses[node]);
}

static bool add_retained(const gcd_dominators *dominators, gcd_summary *summary)
{
    uint64_t *retained =
        gcd_retained_by_group(dominators, summary->node_type_paths, summary->type_paths.count);
    for (uint32_t path = 0; retained && path < summary->type_paths.count; path++)
        summary->type_paths.items[path].figures.retained = retained[path];
    free(retained);
    return retained != NULL;
}

/* The profile. */

static bool survey_paths(summariser *s, uint32_t *substantial_count)
{
    const gcd_type_path *items = s->summary->type_paths.items;
    uint64_t *below = gcd_large_array(s->summary->type_paths.count, sizeof *below);
    bool ok = below != NULL;
    for (uint32_t path = s->summary->type_paths.count; ok && path-- > 1;) {
        const gcd_type_path *item = &items[path];
        uint64_t bytes = item->figures.bytes + item->figures.native;
        below[item->parent] += below[path] += bytes;
        s->path_numbers[path] |=
            item->figures.count > 1 || bytes >= SLIGHT_BYTES || below[path] >= SLIGHT_BYTES_BELOW;
        s->path_numbers[item->parent] |= s->path_numbers[path];
        *substantial_count += s->path_numbers[path];
        if (item->field < GCD_FIRST_NAMED_FIELD)
            continue;
        uint64_t *largest = ep_id_map_add(&s->named, pair(item->parent, item->type), path);
        if ((ok = largest != NULL) && item->figures.count > items[*largest].figures.count)
            *largest = path;
    }
    free(below);
    return ok;
}

static uint32_t add_type(summariser *s, uint32_t index, bool is_slight)
{
    gcd_profile *profile = &s->summary->profile;
    uint32_t *number =
        &s->type_numbers[index < s->graph->type_count ? index : s->graph->type_count + index % 2];
    if (*number > 0) {
        profile->types[*number - 1].is_slight &= is_slight;
        return *number - 1;
    }
    gcd_profile_type *added = &profile->types[profile->type_count];
    *added = (gcd_profile_type){.key = index, .stock_key = index, .index = index, .is_slight = is_slight};
    if (index < s->graph->type_count) {
        const gcd_type *type = &s->graph->types[index];
        added->key = gcd_name_key(type->name) + type->kind;
        added->stock_key = type->stock_name ? gcd_name_key(type->stock_name) + type->kind : added->key;
        /* Which thread or method has a local is an accident of the moment. */
        if (type->kind == GCD_TYPE_MADE_UP && type->root == GCD_ROOT_LOCAL)
            added->key = added->stock_key = GCD_KEY_OF_LOCALS;
        added->meaning = s->summary->meanings[index];
        added->sketch = s->sketches[index];
    }
    return (*number = ++profile->type_count) - 1;
}

/* A collection's own fields are left out: its items pass from the tail to the head as it grows, and timers
 * between their queue's two lists. A busy process changes some objects before their fields can be named, so a
 * step with no field takes that of its largest twin. */
static uint32_t field_of(const summariser *s, const gcd_type_path *path)
{
    const gcd_type_path *items = s->summary->type_paths.items;
    const uint64_t *twin = ep_id_map_find(&s->named, pair(path->parent, path->type));
    uint32_t field = path->field == GCD_FIELD_NONE && twin ? items[*twin].field : path->field;
    if (field < GCD_FIRST_NAMED_FIELD)
        return field;
    uint32_t holder = items[path->parent].type;
    if (holder < s->graph->type_count && (s->summary->meanings[holder].shape == GCD_SHAPE_COLLECTION ||
                                          s->summary->meanings[holder].construct == GCD_IS_TIMER_QUEUE))
        return GCD_FIELD_NONE;
    return (uint32_t)(gcd_name_key(s->graph->field_names[field]) >> 16) | GCD_FIRST_NAMED_FIELD;
}

static gcd_figures figures_of(const gcd_summary *summary, const gcd_type_path *path)
{
    gcd_figures figures = path->figures;
    const gcd_state_counts *owner = summary->states && path->depth ? &summary->states[path->parent] : NULL;
    if (owner && owner->capacity > owner->items)
        figures.spare =
            (uint64_t)((double)figures.bytes * (1 - (double)owner->items / (double)owner->capacity));
    return figures;
}

/* A large profile that is `brief` has no slight paths. */
static bool add_profile(summariser *s, bool brief)
{
    gcd_profile *profile = &s->summary->profile;
    uint32_t all = s->summary->type_paths.count, count = 1, type_count = s->graph->type_count + 2;
    brief &= profile->is_large = all > MOST_PATHS_OF_A_SMALL_HEAP;
    if (!(s->type_numbers = gcd_large_array(type_count, sizeof(uint32_t))) ||
        !(s->path_numbers = gcd_large_array(all, sizeof(uint32_t))) || !survey_paths(s, &count) ||
        !(profile->paths = gcd_large_array(brief ? count : all, sizeof *profile->paths)) ||
        !(profile->types =
              gcd_large_array(brief && count < type_count ? count : type_count, sizeof *profile->types)))
        return false;
    for (uint32_t path = 0; path < all; path++) {
        const gcd_type_path *item = &s->summary->type_paths.items[path];
        bool is_slight = path > 0 && !s->path_numbers[path];
        if (brief && is_slight)
            continue;
        profile->paths[s->path_numbers[path] = profile->path_count++] =
            (gcd_profile_path){.parent = path ? s->path_numbers[item->parent] : 0,
                               .type = add_type(s, item->type, is_slight),
                               .field = field_of(s, item),
                               .sibling = item->sibling,
                               .is_slight = is_slight,
                               .figures = figures_of(s->summary, item)};
    }
    gcd_profile_type *fitted = reallocarray(profile->types, profile->type_count + 1, sizeof *fitted);
    profile->types = fitted ? fitted : profile->types;
    return fitted != NULL;
}

/* Links and notes. */

static bool is_at_or_above(const gcd_type_path *type_paths, uint32_t upper, uint32_t lower)
{
    while (type_paths[lower].depth > type_paths[upper].depth)
        lower = type_paths[lower].parent;
    return lower == upper;
}

static int compare_links(const void *left, const void *right)
{
    const gcd_link *a = left, *b = right;
    bool is_first = a->count != b->count ? a->count > b->count : pair(a->from, a->to) < pair(b->from, b->to);
    return is_first ? -1 : 1;
}

/* References back up a path keep nothing alive. Further ones to an object from the type path that referred
 * to it last are not counted, so the counts are near those of distinct objects. */
static bool add_links(const gcd_graph *graph, gcd_summary *summary)
{
    const gcd_type_path *type_paths = summary->type_paths.items;
    const uint32_t *node_type_paths = summary->node_type_paths;
    uint32_t *last_referrers = gcd_large_array(graph->node_count, sizeof *last_referrers);
    ep_id_map numbers = {0};
    size_t capacity = 0;
    bool ok = last_referrers && ep_array_reserve(&summary->links, &capacity, 1, sizeof(gcd_link));
    for (gcd_node node = 0; ok && node < graph->node_count && numbers.count < MAX_LINKS; node++) {
        uint32_t from = node_type_paths[node];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++) {
            if (graph->edge_count - edge > LOOK_AHEAD) {
                __builtin_prefetch(&node_type_paths[graph->edge_targets[edge + LOOK_AHEAD]]);
                __builtin_prefetch(&last_referrers[graph->edge_targets[edge + LOOK_AHEAD]]);
            }
            gcd_node target = graph->edge_targets[edge];
            uint32_t to = node_type_paths[target];
            const gcd_figures *figures = &type_paths[to].figures;
            if (type_paths[to].parent == from ||
                (figures->count < 2 && figures->bytes < LEAST_LINKED_BYTES) ||
                last_referrers[target] == from || is_at_or_above(type_paths, to, from))
                continue;
            last_referrers[target] = from;
            const uint64_t *number = ep_id_map_add(&numbers, pair(from, to), numbers.count);
            ok = number && ep_array_reserve(&summary->links, &capacity, numbers.count, sizeof(gcd_link));
            if (ok && *number == summary->link_count)
                summary->links[summary->link_count++] = (gcd_link){from, to, gcd_edge_field(graph, edge), 1};
            else if (ok)
                summary->links[*number].count++;
        }
    }
    free(last_referrers);
    ep_id_map_free(&numbers);
    for (gcd_link *link = summary->links; ok && link < summary->links + summary->link_count; link++)
        link->count = (uint32_t)MIN(gcd_objects_of(graph, type_paths[link->to].type, link->count),
                                    type_paths[link->to].figures.count);
    if (ok)
        qsort(summary->links, summary->link_count, sizeof *summary->links, compare_links);
    return ok;
}

static bool vote(ep_id_map *votes, uint32_t type_path, uint32_t choice)
{
    uint64_t *count = ep_id_map_add(votes, pair(type_path, choice), 0);
    return count && ++*count;
}

/* Notes each type path's commonest choice, or of equals the lowest. In the runtime's own async all the
 * methods of a call chain are equally common, so those of no known library count double. */
static bool elect(const ep_id_map *votes, gcd_note note, gcd_summary *summary)
{
    for (size_t i = 0; i < votes->capacity; i++) {
        const ep_id_slot *slot = &votes->slots[i];
        if (!slot->used)
            continue;
        uint32_t choice = (uint32_t)slot->key;
        bool is_own = note == GCD_NOTE_METHOD &&
                      gcd_owner_of_member(&(gcd_application){.runtime = summary->runtime},
                                          (const char *)summary->texts.bytes + choice) > GCD_BY_LIBRARY;
        uint64_t entry = slot->value << (32 + is_own) | choice;
        uint64_t *best = ep_id_map_add(&summary->notes, pair((uint32_t)(slot->key >> 32), note), entry);
        if (!best)
            return false;
        *best = (entry ^ UINT32_MAX) > (*best ^ UINT32_MAX) ? entry : *best;
    }
    return true;
}

/* Where a dump records no state, its references still show which tasks have completed. */
static bool add_states(const gcd_graph *graph, gcd_summary *summary)
{
    ep_id_map votes = {0};
    bool ok = (summary->states = gcd_large_array(summary->type_paths.count, sizeof *summary->states)) != NULL;
    gcd_state state;
    for (gcd_state_reader reader = gcd_read_states(graph); ok && gcd_next_state(&reader, &state);) {
        uint32_t type_path = summary->node_type_paths[state.node];
        gcd_count_state(&summary->states[type_path], &state);
        ok = !(state.flags & GCD_STATE_HAS_AWAIT) || vote(&votes, type_path, state.position);
    }
    ok = ok && elect(&votes, GCD_NOTE_AWAIT, summary);
    ep_id_map_free(&votes);
    gcd_node sentinel = !ok || gcd_has_states(graph) ? GCD_NO_NODE : gcd_completion_sentinel(graph);
    for (gcd_node node = 0, edge = 0; sentinel != GCD_NO_NODE && edge < graph->edge_count; edge++) {
        if (graph->edge_targets[edge] != sentinel)
            continue;
        while (graph->first_edge[node + 1] <= edge)
            node++;
        gcd_count_state(&summary->states[summary->node_type_paths[node]],
                        &(gcd_state){.flags = GCD_STATE_COMPLETABLE | GCD_STATE_COMPLETED});
    }
    return ok;
}

static bool add_value(gcd_summary *summary, uint32_t type_path, const char *value)
{
    gcd_note note = GCD_NOTE_VALUE;
    for (const char *known; (known = gcd_path_note(summary, type_path, note));)
        if (strcmp(known, value) == 0 || ++note == GCD_NOTE_METHOD)
            return true;
    size_t offset = summary->texts.size;
    ep_buffer_put(&summary->texts, value, strlen(value) + 1);
    return !summary->texts.failed && ep_id_map_add(&summary->notes, pair(type_path, note), offset);
}

const char *gcd_path_note(const gcd_summary *summary, uint32_t type_path, gcd_note note)
{
    const uint64_t *offset = ep_id_map_find(&summary->notes, pair(type_path, note));
    return offset ? (const char *)summary->texts.bytes + (uint32_t)*offset : NULL;
}

int gcd_path_await(const gcd_summary *summary, uint32_t type_path)
{
    const uint64_t *entry = ep_id_map_find(&summary->notes, pair(type_path, GCD_NOTE_AWAIT));
    return entry ? (int)(*entry & INT32_MAX) : GCD_ANY_AWAIT;
}

static bool find_application(const gcd_heap *heap, gcd_summary *summary)
{
    const gcd_process_facts *process = &heap->facts.process;
    gcd_span product = gcd_find_product(summary->runtime, process->name, process->command_line,
                                        summary->types, summary->type_count);
    GCD_SET_TEXT(summary->product,
                 ((ep_text){.bytes = (const uint8_t *)product.start, .size = product.size}));
    ep_buffer names = {0};
    gcd_module module;
    for (ep_cursor modules = gcd_modules_of(gcd_find_attachment(&heap->graph.columns, GCD_CODE_ATTACHMENT));
         gcd_next_module(&modules, &module);)
        if (module.flags & GCD_MODULE_OWN)
            ep_buffer_printf(&names, "%s ", module.name);
    return (summary->own_modules = ep_buffer_take_string(&names)) != NULL;
}

/* What only a full summary has, short of retained sizes. */
static bool add_details(const gcd_graph *graph, gcd_summary *summary)
{
    const gcd_text_column *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    ep_id_map votes = {0};
    if (methods) /* A column has each text once, at an offset that it keeps here. */
        ep_buffer_put(&summary->texts, methods->texts.bytes, methods->texts.size);
    bool ok = !summary->texts.failed;
    for (size_t i = 0; ok && methods && i < methods->count; i++)
        ok = vote(&votes, summary->node_type_paths[methods->entries[i].node], methods->entries[i].offset);
    ok = ok && elect(&votes, GCD_NOTE_METHOD, summary);
    ep_id_map_free(&votes);
    for (size_t i = 0; ok && values && i < values->count; i++)
        ok = add_value(summary, summary->node_type_paths[values->entries[i].node],
                       (const char *)values->texts.bytes + values->entries[i].offset);
    return ok && add_links(graph, summary) &&
           (summary->code = gcd_site_evidence_take(graph, summary->node_type_paths));
}

/* What a mere profile does without. */
static void drop_paths(gcd_summary *summary)
{
    GCD_FREE_EACH(summary->meanings, summary->type_paths.items, summary->census.types, summary->states);
    summary->states = NULL;
    summary->meanings = NULL;
    summary->type_paths = (gcd_type_paths){.has_fields = summary->type_paths.has_fields};
    summary->census.types = NULL;
}

bool gcd_summarise(gcd_heap *heap, gcd_summary_detail detail, gcd_summary *summary, ep_error *error)
{
    const gcd_graph *graph = &heap->graph;
    *summary =
        (gcd_summary){.runtime = gcd_runtime_of(graph),
                      .has_qualified_names = heap->facts.has_qualified_names,
                      .is_uncollected = gcd_find_attachment(&graph->columns, GCD_DEAD_ATTACHMENT) != NULL,
                      .time_unix_ms = heap->facts.process.time_unix_ms};
    bool is_full = graph->node_count > 0 && (detail == GCD_SUMMARY_FULL || detail == GCD_SUMMARY_NODES);
    bool keeps_nodes = detail == GCD_SUMMARY_NODES || detail == GCD_SUMMARY_COUNTS_AND_NODES;
    summariser s = {heap, graph, summary, .is_full = is_full};
    gcd_side_task census = {0};
    gcd_side_task_start(&census, take_census, &s);
    bool ok = (summary->meanings = gcd_meanings_of(graph, summary->runtime)) &&
              add_type_paths(graph, is_full || keeps_nodes, summary) &&
              (!summary->node_type_paths || add_states(graph, summary)) &&
              (detail == GCD_SUMMARY_PROFILE || copy_names(graph, summary)) &&
              (!is_full || (find_application(heap, summary) && add_details(graph, summary)));
    gcd_side_task_finish(&census);
    ok = ok && s.sketches && (!is_full || add_retained(s.dominators, summary)) &&
         add_profile(&s, detail == GCD_SUMMARY_PROFILE);
    GCD_FREE_EACH(s.sketches, s.type_numbers, s.path_numbers);
    ep_id_map_free(&s.named);
    if (!keeps_nodes) {
        free(summary->node_type_paths);
        summary->node_type_paths = NULL;
    }
    if (!ok)
        gcd_summary_free(summary);
    else if (detail == GCD_SUMMARY_PROFILE)
        drop_paths(summary);
    return ok || ep_fail_memory(error, "the summary of a dump");
}

void gcd_summary_free(gcd_summary *summary)
{
    drop_paths(summary);
    for (uint32_t i = 0; i < summary->type_count; i++)
        gcd_type_free(&summary->types[i]);
    for (uint32_t i = 0; i < summary->field_count; i++)
        free(summary->field_names[i]);
    GCD_FREE_EACH(summary->types, summary->field_names, summary->profile.types, summary->profile.paths,
                  summary->links, summary->own_modules, summary->node_type_paths);
    ep_id_map_free(&summary->notes);
    ep_buffer_free(&summary->texts);
    gcd_site_evidence_free(summary->code);
    *summary = (gcd_summary){0};
}
