/* One dump does not show what grows, so every structure gets a few values, the largest first. A
 * structure is a type path, as in the leak finder, which will therefore find some under any suspect.
 *
 * An object that is one of a kind cannot be piling up, and is where passwords and connection strings are
 * kept. It is sampled only if it is a large collection, whose items tell what it is filled with. */
#include "gcdump/analysis/values/sample.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/summary.h"
#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/analysis/values/duplicates.h"
#include "gcdump/heap/contents.h"
#include "gcdump/heap/large_array.h"

enum {
    SAMPLES_PER_STRUCTURE = 5,
    /* An object that has moved or has nothing to show is passed over for the next. */
    TRIES_PER_STRUCTURE = 40,
    FEWEST_OBJECTS = 10,
    LONGEST_SAMPLE = 400, /* In characters, for an object with many fields. */
    STRINGS_COMPARED = 500000,
    DUPLICATES_KEPT = 100,
};

typedef struct structure {
    uint64_t bytes; /* With all that its objects lead to. */
    uint32_t objects, seen;
    uint8_t wanted, taken, tries;
} structure;

typedef struct sampler {
    const gcd_graph *graph;
    const gcd_heap *heap;
    const gcd_contents *contents;
    const gcd_summary *summary;
    structure *structures; /* By type path. */
    gcd_text_column *column;
} sampler;

static int compare_sizes(const void *left, const void *right, void *structures)
{
    const structure *all = structures;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return all[a].bytes != all[b].bytes ? (all[a].bytes > all[b].bytes ? -1 : 1) : (a > b) - (a < b);
}

static void measure(sampler *sampler)
{
    const gcd_type_paths *paths = &sampler->summary->type_paths;
    structure *structures = sampler->structures;
    for (gcd_node node = 0; node < sampler->graph->node_count; node++)
        if (gcd_node_is_object(sampler->graph, node))
            structures[sampler->summary->node_type_paths[node]].objects++;
    for (uint32_t path = paths->count; path-- > 0;) {
        structures[path].bytes += paths->items[path].figures.bytes;
        if (paths->items[path].parent != GCD_NO_TYPE_PATH)
            structures[paths->items[path].parent].bytes += structures[path].bytes;
    }
}

/* Gives each structure its share, until there is none left. */
static bool share_out(sampler *sampler)
{
    const gcd_summary *summary = sampler->summary;
    uint32_t count = summary->type_paths.count, left = GCD_MOST_SAMPLES;
    uint32_t *order = gcd_large_array(count, sizeof *order);
    if (!order)
        return false;
    measure(sampler);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_sizes, sampler->structures);
    for (uint32_t i = 0; i < count && left >= SAMPLES_PER_STRUCTURE; i++) {
        structure *next = &sampler->structures[order[i]];
        uint32_t type = summary->type_paths.items[order[i]].type;
        if (next->objects >= FEWEST_OBJECTS)
            next->wanted = SAMPLES_PER_STRUCTURE;
        else if (type < summary->type_count && summary->meanings[type].shape == GCD_SHAPE_COLLECTION)
            next->wanted = 1;
        left -= next->wanted;
    }
    free(order);
    return true;
}

/* The samples lie at the middles of equal parts of the structure. */
static bool is_due(structure *of)
{
    uint64_t position = of->seen++;
    if (of->taken == of->wanted || of->tries == TRIES_PER_STRUCTURE)
        return false;
    return position >= (uint64_t)of->objects * (UINT64_C(2) * of->taken + 1) / (UINT64_C(2) * of->wanted);
}

/* Arrays are left out: their bytes may be anything, and the owner of one shows its items. */
static bool is_worth_sampling(gcd_outline object, const structure *of)
{
    return !object.is_array && (of->objects >= FEWEST_OBJECTS || object.item_count >= FEWEST_OBJECTS);
}

static bool keep(gcd_text_column *column, gcd_node node, const ep_buffer *whole)
{
    ep_text kept = ep_text_limit((ep_text){.bytes = whole->bytes, .size = whole->size}, LONGEST_SAMPLE);
    ep_buffer cut = {0};
    ep_buffer_put(&cut, kept.bytes, kept.size);
    ep_buffer_string(&cut, kept.size < whole->size ? GCD_CUT_MARK : "");
    char *text = ep_buffer_take_string(&cut);
    bool ok = text && gcd_text_column_set(column, node, text);
    free(text);
    return ok;
}

static bool sample(sampler *sampler, gcd_node node, structure *of)
{
    static const gcd_value_style style = {
        .characters = GCD_SAMPLE_CHARACTERS, .bare = true, .is_sample = true};
    ep_buffer text = {0};
    gcd_outline object = sampler->contents->outline(sampler->heap, node);
    if (object.is_readable && is_worth_sampling(object, of))
        (void)sampler->contents->put_value(sampler->heap, node, &style, &text);
    of->tries++;
    if (text.size > 0)
        of->taken++;
    bool ok = !text.failed && (text.size == 0 || keep(sampler->column, node, &text));
    ep_buffer_free(&text);
    return ok;
}

static bool sample_structures(gcd_heap *heap, const gcd_contents *contents, const gcd_summary *summary)
{
    sampler sampler = {.graph = &heap->graph,
                       .heap = heap,
                       .contents = contents,
                       .summary = summary,
                       .structures = gcd_large_array(summary->type_paths.count, sizeof(structure)),
                       .column = gcd_add_text_column(&heap->graph.columns, GCD_COLUMN_VALUE)};
    bool ok = sampler.structures && sampler.column && share_out(&sampler);
    for (gcd_node node = 0; ok && node < heap->graph.node_count; node++) {
        if (!gcd_node_is_object(&heap->graph, node))
            continue;
        structure *of = &sampler.structures[summary->node_type_paths[node]];
        if (is_due(of))
            ok = sample(&sampler, node, of);
    }
    if (ok)
        gcd_text_column_sort(sampler.column);
    free(sampler.structures);
    return ok;
}

static bool store_duplicates(gcd_heap *heap, ep_error *error)
{
    static const gcd_duplicates_limits limits = {.strings = STRINGS_COMPARED, .rows = DUPLICATES_KEPT};
    gcd_duplicates duplicates;
    bool ok = gcd_duplicates_find(heap, &limits, &duplicates, error) &&
              gcd_duplicates_store(&duplicates, &heap->graph.columns, error);
    gcd_duplicates_free(&duplicates);
    return ok;
}

bool gcd_sample_values(gcd_heap *heap, ep_error *error)
{
    gcd_summary summary;
    const gcd_contents *contents = gcd_heap_contents(heap);
    if (!contents)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "values can be read only from a core, or from a process on this machine");
    if (!gcd_summarise(heap, GCD_SUMMARY_COUNTS_AND_NODES, &summary, error))
        return false;
    bool ok = sample_structures(heap, contents, &summary) || ep_fail_memory(error, "the values");
    gcd_summary_free(&summary);
    /* Reports tell by the column whether a dump holds values, so nothing is kept beside an empty one. */
    gcd_columns *columns = &heap->graph.columns;
    if (ok && (!gcd_find_text_column(columns, GCD_COLUMN_VALUE) || store_duplicates(heap, error)))
        return true;
    gcd_text_column *unfinished = gcd_add_text_column(columns, GCD_COLUMN_VALUE);
    if (unfinished)
        gcd_text_column_free(unfinished);
    return false;
}
