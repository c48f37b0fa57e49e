/* Strings that are equal, and who holds them. */
#include "gcdump/analysis/values/duplicates.h"

#include <stdlib.h>
#include <sys/param.h>
#include <xxhash.h>

#include "eventpipe/base/text.h"
#include "gcdump/analysis/paths/path.h"
#include "gcdump/heap/contents.h"
#include "gcdump/heap/large_array.h"

/* The field that a programmer would say holds an object. */

enum {
    LONGEST_CLIMB = 12,
    REFERRERS_TRIED = 8,
};

/* An edge to the node; from another type if there is one, since that leads out of a chain. */
static bool edge_above(const gcd_graph *graph, const gcd_multimap *referrers, gcd_node node, uint32_t *edge)
{
    uint32_t first = referrers->first[node], count = referrers->first[node + 1] - first;
    for (uint32_t i = 0; i < count && i < REFERRERS_TRIED; i++) {
        *edge = referrers->items[first + i];
        if (graph->node_types[gcd_edge_source(graph, *edge)] != graph->node_types[node])
            break;
    }
    return count > 0;
}

typedef struct gcd_holding_field {
    uint32_t type, field; /* Of an object, or of a root's node. */
    uint32_t inner_field; /* If that field has a collection: the part of an entry, such as its key. */
} gcd_holding_field;

/* Looks past the insides of collections to their owner, as far as there is one nearby. */
static gcd_holding_field holding_field_of(const gcd_graph *graph, const gcd_multimap *referrers,
                                          const gcd_meaning *meanings, uint32_t edge)
{
    gcd_node source = gcd_edge_source(graph, edge);
    const gcd_holding_field direct = {graph->node_types[source], gcd_edge_field(graph, edge), GCD_FIELD_NONE};
    for (int step = 0; step < LONGEST_CLIMB; step++) {
        uint32_t type = graph->node_types[source];
        if (!gcd_only_holds(meanings[type]))
            return step == 0 ? direct : (gcd_holding_field){type, gcd_edge_field(graph, edge), direct.field};
        if (!edge_above(graph, referrers, source, &edge))
            break;
        source = gcd_edge_source(graph, edge);
    }
    return direct;
}

/* Appends "Shop.Customer.Country" or "static Shop.Cache.Entries (key)". */
static void put_holding_field(ep_buffer *out, const gcd_graph *graph, gcd_holding_field holder)
{
    const gcd_type *type = &graph->types[holder.type];
    if (type->kind == GCD_TYPE_MADE_UP)
        gcd_root_label(out, type, 0);
    else
        ep_buffer_string(out, type->name);
    if (holder.field >= GCD_FIRST_NAMED_FIELD)
        ep_buffer_printf(out, ".%s", graph->field_names[holder.field]);
    if (holder.inner_field >= GCD_FIRST_NAMED_FIELD)
        ep_buffer_printf(out, " (%s)", graph->field_names[holder.inner_field]);
}

/* Strings are equal here if their whole contents have the same 128-bit hash, so none is held in memory. */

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
    const gcd_heap *heap;
    const gcd_contents *contents; /* If NULL, the samples are all there is. */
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
    if (!finder->contents)
        return hash_sample(finder, node, hash);
    /* Each chunk is hashed together with the hash of those before it. */
    struct {
        XXH128_hash_t before;
        uint8_t bytes[CHUNK_SIZE];
    } chunk;
    *hash = (XXH128_hash_t){0};
    uint64_t offset = 0, size = 0;
    do {
        if (!finder->contents->read_string(finder->heap, node, offset, chunk.bytes, CHUNK_SIZE, &size) ||
            size < offset)
            return false;
        chunk.before = *hash;
        *hash = XXH3_128bits(&chunk, sizeof chunk.before + MIN(size - offset, CHUNK_SIZE));
    } while ((offset += CHUNK_SIZE) < size);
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
        holders[*count] = holding_field_of(finder->graph, referrers, finder->meanings, referrers->items[at]);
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
        put_holding_field(&name, finder->graph, finder->holders[best]);
    row->held = scaled(finder->found, most);
    row->holder = ep_buffer_take_string(&name);
    return row->holder != NULL;
}

static bool read_text(const finder *finder, gcd_node node, gcd_duplicate *row)
{
    static const gcd_value_style style = {.characters = GCD_SAMPLE_CHARACTERS, .bare = true};
    ep_buffer text = {0};
    if (finder->contents) {
        uint64_t size = 0;
        if (finder->contents->read_string(finder->heap, node, 0, NULL, 0, &size))
            (void)finder->contents->put_value(finder->heap, node, &style, &text);
        row->length = size / 2;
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
    *found = (gcd_duplicates){.is_lower_bound = !gcd_heap_contents(heap)};
    finder finder = {.graph = &heap->graph,
                     .heap = heap,
                     .contents = gcd_heap_contents(heap),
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
        (!finder.contents || finder.contents->check(heap, error)))
        return true;
    gcd_duplicates_free(found);
    return false;
}

/* The attachment is four varints (strings, compared, duplicated, wasted), then rows to its end. A row is four
 * varints (length, copies, held, wasted) and two texts (the string, its holder), each after its size. */

#define ATTACHMENT "duplicated_strings"

static void put_numbers(ep_buffer *out, const uint64_t numbers[4])
{
    for (size_t i = 0; i < 4; i++)
        ep_buffer_varint(out, numbers[i]);
}

static void put_text(ep_buffer *out, const char *text)
{
    ep_buffer_varint(out, strlen(text));
    ep_buffer_string(out, text);
}

bool gcd_duplicates_store(const gcd_duplicates *duplicates, gcd_columns *columns, ep_error *error)
{
    ep_buffer *out = gcd_add_attachment(columns, ATTACHMENT);
    if (!out)
        return ep_fail_memory(error, "the duplicated strings");
    out->size = 0;
    put_numbers(out, (uint64_t[]){duplicates->strings, duplicates->compared, duplicates->duplicated,
                                  duplicates->wasted});
    for (size_t i = 0; i < duplicates->row_count; i++) {
        const gcd_duplicate *row = &duplicates->rows[i];
        put_numbers(out, (uint64_t[]){row->length, row->copies, row->held, row->wasted});
        put_text(out, row->text);
        put_text(out, row->holder);
    }
    if (!out->failed)
        return true;
    ep_buffer_free(out);
    return ep_fail_memory(error, "the duplicated strings");
}

static void take_numbers(ep_cursor *cursor, uint64_t *const numbers[4])
{
    for (size_t i = 0; i < 4; i++)
        *numbers[i] = ep_cursor_varint(cursor, "a figure");
}

static char *take_text(ep_cursor *cursor)
{
    size_t size = ep_cursor_varint(cursor, "the size of a text");
    const uint8_t *bytes = ep_cursor_take(cursor, size, "a text");
    return ep_text_copy((ep_text){.bytes = bytes, .size = bytes ? size : 0});
}

bool gcd_duplicates_stored(const gcd_columns *columns, gcd_duplicates *duplicates, ep_error *error)
{
    *duplicates = (gcd_duplicates){0};
    const ep_buffer *bytes = gcd_find_attachment(columns, ATTACHMENT);
    if (!bytes || bytes->size == 0)
        return ep_fail(error, EP_E_NOT_FOUND, "the dump holds no values, so its strings cannot be compared");
    ep_cursor cursor = ep_cursor_over(bytes->bytes, bytes->size, 0);
    take_numbers(&cursor, (uint64_t *[]){&duplicates->strings, &duplicates->compared, &duplicates->duplicated,
                                         &duplicates->wasted});
    size_t capacity = 0;
    bool has_memory = true;
    while (has_memory && ep_cursor_ok(&cursor) && ep_cursor_left(&cursor) > 0) {
        has_memory =
            ep_array_reserve(&duplicates->rows, &capacity, duplicates->row_count + 1, sizeof(gcd_duplicate));
        if (!has_memory)
            break;
        gcd_duplicate *row = &duplicates->rows[duplicates->row_count++];
        take_numbers(&cursor, (uint64_t *[]){&row->length, &row->copies, &row->held, &row->wasted});
        row->text = take_text(&cursor);
        row->holder = take_text(&cursor);
        has_memory = row->text && row->holder;
    }
    if ((has_memory || ep_fail_memory(error, "the duplicated strings")) &&
        ep_cursor_check(&cursor, "the dump's list of duplicated strings", error))
        return true;
    gcd_duplicates_free(duplicates);
    return false;
}

void gcd_duplicates_free(gcd_duplicates *duplicates)
{
    for (size_t i = 0; i < duplicates->row_count; i++) {
        free(duplicates->rows[i].text);
        free(duplicates->rows[i].holder);
    }
    free(duplicates->rows);
    *duplicates = (gcd_duplicates){0};
}
