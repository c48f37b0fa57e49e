#include "gcdump/analysis/compare/notes.h"

#include <stdlib.h>

#include "gcdump/analysis/runtimes/dotnet_tasks.h"
#include "gcdump/heap/large_array.h"

#define METHOD_SLOT GCD_VALUES_PER_PATH
#define MAX_LINKS 500000
#define LEAST_LINKED_BYTES 4096 /* Of a single object: a link to a smaller one ties no two structures. */
#define LOOK_AHEAD 48
#define ONE_VOTE (UINT64_C(1) << 32)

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

/* Boyer and Moore's vote, which finds a majority if there is one. A type path's entry has the lead, and in
 * its low half the leader. */
static bool vote(ep_id_map *votes, uint32_t type_path, uint32_t choice)
{
    uint64_t *entry = ep_id_map_add(votes, type_path, 0);
    if (entry)
        *entry = *entry < ONE_VOTE            ? ONE_VOTE | choice
                 : (uint32_t)*entry == choice ? *entry + ONE_VOTE
                                              : *entry - ONE_VOTE;
    return entry != NULL;
}

/* Where a dump records no state, its references still show which tasks have completed. */
static bool take_states(const gcd_graph *graph, uint32_t type_path_count, const uint32_t *node_type_paths,
                        gcd_path_notes *notes)
{
    if (!(notes->states = gcd_large_array(type_path_count, sizeof *notes->states)))
        return false;
    gcd_state state;
    for (gcd_state_reader reader = gcd_read_states(graph); gcd_next_state(&reader, &state);) {
        uint32_t type_path = node_type_paths[state.node];
        gcd_count_state(&notes->states[type_path], &state);
        if (state.flags & GCD_STATE_HAS_AWAIT && !vote(&notes->awaits, type_path, state.position))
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

static uint64_t key_of(uint32_t type_path, unsigned slot)
{
    return (uint64_t)type_path << 8 | slot;
}

static const char *text_at(const gcd_path_notes *notes, uint32_t type_path, unsigned slot)
{
    const uint64_t *offset = ep_id_map_find(&notes->offsets, key_of(type_path, slot));
    return offset ? (const char *)notes->texts.bytes + *offset : NULL;
}

static bool set_text(gcd_path_notes *notes, uint32_t type_path, unsigned slot, const char *text)
{
    size_t offset = notes->texts.size;
    ep_buffer_put(&notes->texts, text, strlen(text) + 1);
    return !notes->texts.failed && ep_id_map_add(&notes->offsets, key_of(type_path, slot), offset);
}

static bool add_value(gcd_path_notes *notes, uint32_t type_path, const char *value)
{
    for (unsigned slot = 0; slot < GCD_VALUES_PER_PATH; slot++) {
        const char *known = text_at(notes, type_path, slot);
        if (!known)
            return set_text(notes, type_path, slot, value);
        if (strcmp(known, value) == 0)
            break;
    }
    return true;
}

/* A column has each text at one offset. */
static bool take_methods(const gcd_text_column *column, const uint32_t *node_type_paths,
                         gcd_path_notes *notes)
{
    ep_id_map votes = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < column->count; i++)
        ok = vote(&votes, node_type_paths[column->entries[i].node], column->entries[i].offset);
    for (size_t i = 0; ok && i < votes.capacity; i++)
        if (votes.slots[i].used && votes.slots[i].value >= ONE_VOTE)
            ok = set_text(notes, (uint32_t)votes.slots[i].key, METHOD_SLOT,
                          (const char *)column->texts.bytes + (uint32_t)votes.slots[i].value);
    ep_id_map_free(&votes);
    return ok;
}

bool gcd_path_notes_take(const gcd_graph *graph, const gcd_type_paths *type_paths,
                         const uint32_t *node_type_paths, gcd_path_notes *notes)
{
    const gcd_text_column *values = gcd_find_text_column(&graph->columns, GCD_COLUMN_VALUE);
    const gcd_text_column *methods = gcd_find_text_column(&graph->columns, GCD_COLUMN_METHOD);
    for (size_t i = 0; values && i < values->count; i++)
        if (!add_value(notes, node_type_paths[values->entries[i].node],
                       (const char *)values->texts.bytes + values->entries[i].offset))
            return false;
    return (!methods || take_methods(methods, node_type_paths, notes)) &&
           take_links(graph, type_paths->items, node_type_paths, notes) &&
           take_states(graph, type_paths->count, node_type_paths, notes);
}

const char *gcd_path_value(const gcd_path_notes *notes, uint32_t type_path, unsigned index)
{
    return index < GCD_VALUES_PER_PATH ? text_at(notes, type_path, index) : NULL;
}

const char *gcd_path_method(const gcd_path_notes *notes, uint32_t type_path)
{
    return text_at(notes, type_path, METHOD_SLOT);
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
    const uint64_t *entry = ep_id_map_find(&notes->awaits, type_path);
    return entry && *entry >= ONE_VOTE ? (int)(*entry & INT32_MAX) : otherwise;
}

void gcd_path_notes_free(gcd_path_notes *notes)
{
    free(notes->links);
    free(notes->states);
    ep_id_map_free(&notes->awaits);
    ep_id_map_free(&notes->offsets);
    ep_buffer_free(&notes->texts);
}
