#include "gcdump/analysis/compare/notes.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"

#define AWAIT_SLOT (GCD_METHOD_SLOT + 1)
#define MAX_LINKS 500000
#define LEAST_LINKED_BYTES 4096 /* Of a single object: a link to a smaller one ties no two structures. */
#define LOOK_AHEAD 48

static bool is_at_or_above(const gcd_type_path *type_paths, uint32_t upper, uint32_t lower)
{
    while (type_paths[lower].depth > type_paths[upper].depth)
        lower = type_paths[lower].parent;
    return lower == upper;
}

/* References back up a path keep nothing alive. Further ones to an object from the type path that referred
 * to it last are not counted, so the counts are near those of distinct objects. Each count's high half is a
 * field. */
static bool count_links(const gcd_graph *graph, const gcd_type_path *type_paths,
                        const uint32_t *node_type_paths, ep_id_map *counts)
{
    uint32_t *last_referrers = gcd_large_array(graph->node_count, sizeof *last_referrers);
    bool ok = last_referrers != NULL;
    for (gcd_node node = 0; ok && node < graph->node_count && counts->count < MAX_LINKS; node++) {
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
            uint64_t *count = ep_id_map_add(counts, (uint64_t)from << 32 | to, 0);
            if ((ok = count != NULL))
                *count += *count ? 1 : (uint64_t)gcd_edge_field(graph, edge) << 32 | 1;
        }
    }
    free(last_referrers);
    return ok;
}

static int compare_links(const void *left, const void *right)
{
    const gcd_link *a = left, *b = right;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (a->from != b->from)
        return a->from < b->from ? -1 : 1;
    return a->to < b->to ? -1 : 1;
}

static bool take_links(const gcd_graph *graph, const gcd_type_path *type_paths,
                       const uint32_t *node_type_paths, gcd_path_notes *notes)
{
    ep_id_map counts = {0};
    if (count_links(graph, type_paths, node_type_paths, &counts))
        notes->links = calloc(counts.count + 1, sizeof *notes->links);
    for (size_t i = 0; notes->links && i < counts.capacity; i++) {
        const ep_id_slot *slot = &counts.slots[i];
        if (!slot->used)
            continue;
        const gcd_type_path *to = &type_paths[(uint32_t)slot->key];
        uint64_t count = gcd_objects_of(graph, to->type, (uint32_t)slot->value);
        notes->links[notes->link_count++] =
            (gcd_link){(uint32_t)(slot->key >> 32), (uint32_t)slot->key, (uint32_t)(slot->value >> 32),
                       (uint32_t)(count < to->figures.count ? count : to->figures.count)};
    }
    ep_id_map_free(&counts);
    if (notes->links)
        qsort(notes->links, notes->link_count, sizeof *notes->links, compare_links);
    return notes->links != NULL;
}

static uint64_t key_of(uint32_t type_path, uint32_t slot)
{
    return (uint64_t)type_path << 32 | slot;
}

static bool vote(ep_id_map *votes, uint32_t type_path, uint32_t choice)
{
    uint64_t *count = ep_id_map_add(votes, key_of(type_path, choice), 0);
    return count && ++*count;
}

/* Puts each type path's commonest choice in the slot, or of equals the lowest. In the runtime's own async the
 * methods of a call chain are equally common, so with a `runtime` the choices are methods, and those of no
 * known library count double. */
static bool elect(const ep_id_map *votes, uint32_t slot, const gcd_runtime *runtime, gcd_path_notes *notes)
{
    for (const ep_id_slot *one = votes->slots; one < votes->slots + votes->capacity; one++) {
        if (!one->used)
            continue;
        uint32_t choice = (uint32_t)one->key;
        bool is_own =
            runtime && gcd_owner_of_member(&(gcd_application){.runtime = runtime},
                                           (const char *)notes->texts.bytes + choice) > GCD_BY_LIBRARY;
        uint64_t entry = one->value << (32 + is_own) | choice;
        uint64_t *best = ep_id_map_add(&notes->slots, key_of((uint32_t)(one->key >> 32), slot), entry);
        if (!best)
            return false;
        *best = (entry ^ UINT32_MAX) > (*best ^ UINT32_MAX) ? entry : *best;
    }
    return true;
}

/* Where a dump records no state, its references still show which tasks have completed. */
static bool take_states(const gcd_graph *graph, const uint32_t *node_type_paths, ep_id_map *awaits,
                        gcd_path_notes *notes)
{
    gcd_state state;
    for (gcd_state_reader reader = gcd_read_states(graph); gcd_next_state(&reader, &state);) {
        uint32_t type_path = node_type_paths[state.node];
        gcd_count_state(&notes->states[type_path], &state);
        if (state.flags & GCD_STATE_HAS_AWAIT && !vote(awaits, type_path, state.position))
            return false;
    }
    gcd_node sentinel = gcd_has_states(graph) ? GCD_NO_NODE : gcd_completion_sentinel(graph);
    for (gcd_node node = 0, edge = 0; sentinel != GCD_NO_NODE && edge < graph->edge_count; edge++) {
        if (graph->edge_targets[edge] != sentinel)
            continue;
        while (graph->first_edge[node + 1] <= edge)
            node++;
        gcd_count_state(&notes->states[node_type_paths[node]],
                        &(gcd_state){.flags = GCD_STATE_COMPLETABLE | GCD_STATE_COMPLETED});
    }
    return true;
}

const char *gcd_path_note(const gcd_path_notes *notes, uint32_t type_path, unsigned slot)
{
    const uint64_t *offset = ep_id_map_find(&notes->slots, key_of(type_path, slot));
    return offset ? (const char *)notes->texts.bytes + (uint32_t)*offset : NULL;
}

static bool add_value(gcd_path_notes *notes, uint32_t type_path, const char *value)
{
    for (unsigned slot = 0; slot < GCD_VALUES_PER_PATH; slot++) {
        const char *known = gcd_path_note(notes, type_path, slot);
        if (known && strcmp(known, value) == 0)
            break;
        if (known)
            continue;
        size_t offset = notes->texts.size;
        ep_buffer_put(&notes->texts, value, strlen(value) + 1);
        return !notes->texts.failed && ep_id_map_add(&notes->slots, key_of(type_path, slot), offset);
    }
    return true;
}

bool gcd_path_notes_take(const gcd_graph *graph, const gcd_runtime *runtime, const gcd_type_paths *type_paths,
                         const uint32_t *node_type_paths, gcd_path_notes *notes)
{
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    const gcd_text_column *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    ep_id_map calls = {0}, awaits = {0};
    if (methods) /* A column has each text once, and these keep their offsets. */
        ep_buffer_put(&notes->texts, methods->texts.bytes, methods->texts.size);
    bool ok =
        !notes->texts.failed && (notes->states = gcd_large_array(type_paths->count, sizeof *notes->states));
    for (size_t i = 0; ok && methods && i < methods->count; i++)
        ok = vote(&calls, node_type_paths[methods->entries[i].node], methods->entries[i].offset);
    for (size_t i = 0; ok && values && i < values->count; i++)
        ok = add_value(notes, node_type_paths[values->entries[i].node],
                       (const char *)values->texts.bytes + values->entries[i].offset);
    ok = ok && take_links(graph, type_paths->items, node_type_paths, notes) &&
         take_states(graph, node_type_paths, &awaits, notes) &&
         elect(&calls, GCD_METHOD_SLOT, runtime, notes) && elect(&awaits, AWAIT_SLOT, NULL, notes);
    ep_id_map_free(&calls);
    ep_id_map_free(&awaits);
    return ok;
}

void gcd_add_state_counts(gcd_state_counts *sum, const gcd_state_counts *more)
{
    uint64_t sums[sizeof *sum / sizeof(uint64_t)], counts[EP_COUNT_OF(sums)];
    memcpy(sums, sum, sizeof sums);
    memcpy(counts, more, sizeof counts);
    for (size_t i = 0; i < EP_COUNT_OF(sums); i++)
        sums[i] += counts[i];
    if (memcmp(sum, sums, sizeof sums) != 0) /* So that empty pages stay untouched. */
        memcpy(sum, sums, sizeof sums);
}

int gcd_path_await(const gcd_path_notes *notes, uint32_t type_path, int otherwise)
{
    const uint64_t *entry = ep_id_map_find(&notes->slots, key_of(type_path, AWAIT_SLOT));
    return entry ? (int)(*entry & INT32_MAX) : otherwise;
}

void gcd_path_notes_free(gcd_path_notes *notes)
{
    free(notes->links);
    free(notes->states);
    ep_id_map_free(&notes->slots);
    ep_buffer_free(&notes->texts);
}
