/* Strings are equal here if their whole contents have the same 128-bit hash, so none is held in memory. */
#include "gcdump/analysis/values/duplicates.h"

#include <stdlib.h>
#include <xxhash.h>

#include "eventpipe/base/text.h"
#include "gcdump/analysis/values/holders.h"
#include "gcdump/heap/large_array.h"
#include "gcdump/sources/coreclr/values/contents.h"
#include "gcdump/sources/coreclr/values/text.h"

enum {
    CHUNK_SIZE = 1 << 14,
    /* Two in a sample happen by chance too often to be scaled up. */
    FEWEST_SAMPLED_COPIES = 4,
};

typedef struct hashed_string {
    XXH128_hash_t hash;
    gcd_node node;
} hashed_string;

typedef struct group {
    uint32_t first, count; /* Among the hashed strings. */
    uint64_t copies, wasted;
} group;

typedef struct finder {
    const gcd_graph *graph;
    gcd_clr *clr; /* If NULL, the samples are all there is. */
    const gcd_text_column *samples;
    gcd_meaning *meanings;
    const gcd_multimap *referrers;
    hashed_string *strings;
    group *groups;
    gcd_holding_field *holders; /* Of one group. */
    size_t string_capacity, group_capacity, holder_capacity;
    gcd_duplicates *found;
} finder;

static bool is_string(const finder *finder, gcd_node node)
{
    return finder->meanings[finder->graph->node_types[node]].flags & GCD_MEANS_STRING;
}

/* A text that was cut says nothing of the rest. */
static bool hash_sample(const finder *finder, gcd_node node, XXH128_hash_t *hash)
{
    const char *text = gcd_text_at(finder->samples, node);
    if (!text || strstr(text, GCD_CUT_MARK))
        return false;
    *hash = XXH3_128bits_withSeed(text, strlen(text), gcd_node_size(finder->graph, node));
    return true;
}

static bool hash_string(const finder *finder, gcd_node node, XXH128_hash_t *hash)
{
    if (!finder->clr)
        return hash_sample(finder, node, hash);
    gcd_clr_value string = gcd_clr_node(finder->clr, finder->graph, node);
    if (!string.type || !string.type->is_string)
        return false;
    uint64_t address = string.address + GCD_CLR_STRING_DATA;
    uint64_t left = 2 * (uint64_t)gcd_clr_length(finder->clr, string);
    /* Each chunk is hashed together with the hash of those before it. */
    struct {
        XXH128_hash_t before;
        uint8_t bytes[CHUNK_SIZE];
    } chunk;
    *hash = (XXH128_hash_t){0};
    for (size_t size; (size = left < CHUNK_SIZE ? left : CHUNK_SIZE) > 0; address += size, left -= size) {
        if (!gcd_space_read(gcd_clr_space(finder->clr), address, chunk.bytes, size))
            return false;
        chunk.before = *hash;
        *hash = XXH3_128bits(&chunk, sizeof chunk.before + size);
    }
    return true;
}

/* Chosen by a hash, since a fixed stride could fall in step with the order of allocation. */
static bool hash_strings(finder *finder, uint64_t limit)
{
    const gcd_graph *graph = finder->graph;
    gcd_duplicates *found = finder->found;
    for (gcd_node node = 0; node < graph->node_count; node++)
        found->strings += is_string(finder, node);
    bool is_sampled = limit > 0 && found->strings > limit;
    for (gcd_node node = 0; node < graph->node_count; node++) {
        if (!is_string(finder, node) ||
            (is_sampled && XXH3_64bits(&node, sizeof node) % found->strings >= limit))
            continue;
        if (!ep_array_reserve(&finder->strings, &finder->string_capacity, found->compared + 1,
                              sizeof(hashed_string)))
            return false;
        finder->strings[found->compared].node = node;
        found->compared += hash_string(finder, node, &finder->strings[found->compared].hash);
    }
    return true;
}

static int compare_hashes(const void *left, const void *right)
{
    return XXH128_cmp(&((const hashed_string *)left)->hash, &((const hashed_string *)right)->hash);
}

static int compare_groups(const void *left, const void *right)
{
    const group *a = left, *b = right;
    if (a->wasted != b->wasted)
        return a->wasted > b->wasted ? -1 : 1;
    return (a->first > b->first) - (a->first < b->first);
}

static uint64_t scaled(const gcd_duplicates *found, uint64_t count)
{
    return found->is_lower_bound ? count : (count * found->strings + found->compared / 2) / found->compared;
}

static bool group_strings(finder *finder)
{
    gcd_duplicates *found = finder->found;
    const hashed_string *strings = finder->strings;
    uint32_t fewest =
        !found->is_lower_bound && 2 * found->compared < found->strings ? FEWEST_SAMPLED_COPIES : 2;
    if (!strings)
        return true;
    qsort(finder->strings, found->compared, sizeof *strings, compare_hashes);
    for (uint32_t first = 0, end = 0; first < found->compared; first = end) {
        while (end < found->compared && XXH128_isEqual(strings[end].hash, strings[first].hash))
            end++;
        if (end - first < fewest)
            continue;
        if (!ep_array_reserve(&finder->groups, &finder->group_capacity, found->duplicated + 1, sizeof(group)))
            return false;
        uint64_t copies = scaled(found, end - first);
        uint64_t wasted = (copies - 1) * gcd_node_size(finder->graph, strings[first].node);
        finder->groups[found->duplicated++] = (group){first, end - first, copies, wasted};
        found->wasted += wasted;
    }
    if (finder->groups)
        qsort(finder->groups, found->duplicated, sizeof(group), compare_groups);
    return true;
}

static int compare_holders(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(gcd_holding_field));
}

/* Adds each field that refers to the string, once. One that is widely shared needs no more than a few. */
static bool add_holders(finder *finder, gcd_node string, size_t *count)
{
    enum {
        MOST_REFERRERS = 16
    };
    const gcd_multimap *referrers = finder->referrers;
    const size_t start = *count;
    uint32_t first = referrers->first[string];
    for (uint32_t at = first; at < referrers->first[string + 1] && at - first < MOST_REFERRERS; at++) {
        if (!ep_array_reserve(&finder->holders, &finder->holder_capacity, *count + 1,
                              sizeof(gcd_holding_field)))
            return false;
        gcd_holding_field *holders = finder->holders;
        holders[*count] =
            gcd_holding_field_of(finder->graph, referrers, finder->meanings, referrers->items[at]);
        size_t same = start;
        while (compare_holders(&holders[same], &holders[*count]) != 0)
            same++;
        *count += same == *count;
    }
    return true;
}

static bool find_holder(finder *finder, const group *equal, gcd_duplicate *row)
{
    size_t count = 0, best = 0, most = 0;
    for (uint32_t i = 0; i < equal->count; i++)
        if (!add_holders(finder, finder->strings[equal->first + i].node, &count))
            return false;
    if (count > 0)
        qsort(finder->holders, count, sizeof(gcd_holding_field), compare_holders);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_holders(&finder->holders[end], &finder->holders[first]) == 0)
            end++;
        if (end - first > most) {
            most = end - first;
            best = first;
        }
    }
    ep_buffer name = {0};
    if (count > 0)
        gcd_put_holding_field(&name, finder->graph, finder->holders[best]);
    row->held = scaled(finder->found, most);
    row->holder = ep_buffer_take_string(&name);
    return row->holder != NULL;
}

static bool read_text(const finder *finder, gcd_node node, gcd_duplicate *row)
{
    static const gcd_value_style style = {.characters = GCD_SAMPLE_CHARACTERS, .bare = true};
    ep_buffer text = {0};
    if (finder->clr) {
        gcd_clr_value string = gcd_clr_node(finder->clr, finder->graph, node);
        gcd_clr_put_value(finder->clr, string, &style, &text);
        row->length = gcd_clr_length(finder->clr, string);
    } else {
        ep_text sample = ep_text_of(gcd_text_at(finder->samples, node));
        ep_buffer_put(&text, sample.bytes, sample.size);
        row->length = ep_text_utf16_units(sample);
    }
    row->text = ep_buffer_take_string(&text);
    return row->text != NULL;
}

static bool make_rows(finder *finder, size_t limit)
{
    gcd_duplicates *found = finder->found;
    size_t count = limit > 0 && limit < found->duplicated ? limit : found->duplicated;
    found->rows = gcd_large_array(count, sizeof *found->rows);
    for (size_t i = 0; found->rows && finder->groups && i < count; i++) {
        const group *equal = &finder->groups[i];
        gcd_duplicate *row = &found->rows[found->row_count++];
        *row = (gcd_duplicate){.copies = equal->copies, .wasted = equal->wasted};
        if (!read_text(finder, finder->strings[equal->first].node, row) || !find_holder(finder, equal, row))
            return false;
    }
    return found->rows != NULL;
}

bool gcd_duplicates_find(gcd_heap *heap, const gcd_duplicates_limits *limits, gcd_duplicates *found,
                         ep_error *error)
{
    *found = (gcd_duplicates){.is_lower_bound = !gcd_heap_runtime(heap)};
    finder finder = {.graph = &heap->graph,
                     .clr = gcd_heap_runtime(heap),
                     .samples = gcd_find_text_column(&heap->graph.columns, GCD_COLUMN_VALUE),
                     .meanings = gcd_meanings_of(&heap->graph, gcd_runtime_of(&heap->graph)),
                     .referrers = gcd_heap_referrers(heap, NULL),
                     .found = found};
    bool ok = finder.meanings && finder.referrers && hash_strings(&finder, limits->strings) &&
              group_strings(&finder) && make_rows(&finder, limits->rows);
    free(finder.meanings);
    free(finder.strings);
    free(finder.groups);
    free(finder.holders);
    if ((ok || ep_fail_memory(error, "the duplicated strings")) &&
        (!finder.clr || gcd_clr_check(finder.clr, error)))
        return true;
    gcd_duplicates_free(found);
    return false;
}
