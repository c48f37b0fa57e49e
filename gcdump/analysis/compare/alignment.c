/* The route from a root changes from dump to dump, so it counts for as little as it can. Dumps are taken from
 * the last to the first, and each type path is matched in one of three ways:
 *   - by its type alone, if it is an anchor: the one object of its class, or one of a fixed few that
 *     callbacks lead to, or that the runtime keeps its timers in;
 *   - as the same step below its parent's match;
 *   - with a path of its type that the next dump has and this one seems to lack, if it is no larger.
 * Names are compared only as finely as every dump allows: stock names unless all have qualified ones, and
 * fields only if all have them. */
#include "gcdump/analysis/compare/alignment.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/heap/large_array.h"

#define UNMATCHED UINT32_MAX
#define MOST_ANCHORS_OF_A_TYPE 64
#define LEAST_COMPARED 3 /* Hashes that two sketches have in range. */
#define CANDIDATES_TRIED 32
#define JITTER 1.25                     /* Of a structure's size, between two dumps. */
#define LEAST_VANISHED_BYTES (64 << 10) /* To follow a path that the last dump lacks, for growth. */

typedef struct path_state {
    uint64_t size, next_size; /* With the paths below it: in the dump in hand, and in the one after. */
    uint32_t next_missing;
} path_state;

typedef struct aligner {
    const gcd_summary *summaries;
    bool use_names, use_fields, use_siblings, is_exact, skips_slight;
    ep_id_map type_numbers, path_numbers;
    uint32_t *numbers; /* Of each profile's types in turn. */
    path_state *paths;
    size_t capacities[4];
    gcd_alignment *result;

    /* The dump in hand. The arrays are by its paths. */
    size_t dump;
    const gcd_profile *profile;
    const uint32_t *own_numbers; /* By its types. */
    uint32_t *matches;
    uint64_t *sizes;
} aligner;

/* Modules are left out: their paths differ between machines, and dotnet-gcdump mixes them up. The types that
 * are skipped share one number. */
static bool number_types(aligner *a)
{
    gcd_alignment *result = a->result;
    uint32_t *next = a->numbers;
    for (size_t dump = 0; dump < result->dump_count; dump++) {
        const gcd_profile *profile = &a->summaries[dump].profile;
        for (const gcd_profile_type *type = profile->types; type < profile->types + profile->type_count;
             type++) {
            uint64_t key = a->skips_slight && type->is_slight ? UINT64_MAX
                           : a->use_names                     ? type->key
                                                              : type->stock_key;
            const uint64_t *number = ep_id_map_add(&a->type_numbers, key, a->type_numbers.count);
            if (!number)
                return false;
            *next++ = (uint32_t)*number;
        }
    }
    result->type_count = (uint32_t)a->type_numbers.count;
    result->types = gcd_large_array(result->type_count, sizeof *result->types);
    result->type_figures = gcd_large_array(result->type_count, result->dump_count * sizeof(gcd_figures));
    return result->types && result->type_figures;
}

static uint32_t type_of(const aligner *a, uint32_t path)
{
    return a->own_numbers[a->profile->paths[path].type];
}

static bool is_skipped(const aligner *a, const gcd_profile_path *path)
{
    return a->skips_slight && path->is_slight;
}

/* The share of the earlier objects that are at the same address later; negative if too few tell. A full
 * sketch knows nothing of hashes above its last, so only those below both limits are compared. */
static double overlap_of(const gcd_sketch *earlier, const gcd_sketch *later)
{
    uint32_t limit = later->count == GCD_SKETCH_SIZE ? later->hashes[GCD_SKETCH_SIZE - 1] : UINT32_MAX;
    uint32_t compared = 0, shared = 0;
    for (; earlier && later->count > 0 && compared < earlier->count && earlier->hashes[compared] <= limit;
         compared++)
        for (uint32_t i = 0; i < later->count; i++)
            shared += later->hashes[i] == earlier->hashes[compared];
    return compared < LEAST_COMPARED ? -1 : (double)shared / compared;
}

static void add_types(aligner *a, size_t dump)
{
    const gcd_summary *summary = &a->summaries[dump];
    const gcd_profile *profile = &summary->profile;
    for (const gcd_profile_type *type = profile->types; type < profile->types + profile->type_count; type++) {
        uint32_t number = a->own_numbers[type - profile->types];
        gcd_aligned_type *aligned = &a->result->types[number];
        aligned->meaning = type->meaning;
        aligned->kept_share = fmax(aligned->kept_share, overlap_of(aligned->sketch, &type->sketch));
        aligned->sketch = &type->sketch;
        if (type->index >= summary->type_count)
            continue;
        aligned->type = &summary->types[type->index];
        if (a->is_exact)
            gcd_figures_add(&gcd_type_series(a->result, number)[dump], &summary->census.types[type->index]);
    }
    for (uint32_t index = 0; !a->is_exact && index < profile->path_count; index++) {
        const gcd_profile_path *path = &profile->paths[index];
        if (!is_skipped(a, path))
            gcd_figures_add(&gcd_type_series(a->result, a->own_numbers[path->type])[dump], &path->figures);
    }
    a->own_numbers += profile->type_count;
}

static void choose_anchors(aligner *a)
{
    for (uint32_t type = 0; type < a->result->type_count; type++) {
        const gcd_figures *series = gcd_type_series(a->result, type);
        gcd_meaning meaning = a->result->types[type].meaning;
        bool is_anchor =
            gcd_is_distinctive(meaning) && series->count <= MOST_ANCHORS_OF_A_TYPE &&
            (series->count == 1 || !meaning.construct || meaning.construct == GCD_IS_TIMER_QUEUE);
        for (size_t dump = 1; is_anchor && dump < a->result->dump_count; dump++)
            is_anchor = series[dump].count == series->count;
        a->result->types[type].is_anchor = is_anchor;
    }
}

static bool is_anchor(const aligner *a, uint32_t path)
{
    const gcd_profile_path *parent = &a->profile->paths[a->profile->paths[path].parent];
    uint32_t type = type_of(a, path);
    return a->result->types[type].is_anchor &&
           (gcd_type_series(a->result, type)->count == 1 || a->result->types[type].meaning.construct ||
            a->profile->types[parent->type].meaning.flags & GCD_MEANS_CALLBACK);
}

static uint64_t step_key(const aligner *a, uint32_t index)
{
    const gcd_profile_path *path = &a->profile->paths[index];
    if (is_anchor(a, index) || a->profile->types[path->type].key == GCD_KEY_OF_LOCALS)
        return gcd_join_keys(UINT64_MAX, type_of(a, index));
    uint64_t field = a->use_fields || path->field == GCD_FIELD_WEAK_TABLE ? path->field : GCD_FIELD_NONE;
    return gcd_join_keys((uint64_t)a->matches[path->parent] << 32 | type_of(a, index),
                         field << 8 | (a->use_siblings ? path->sibling : 0));
}

static void match(aligner *a, uint32_t index, uint32_t aligned)
{
    const gcd_type_paths *type_paths = &a->summaries[a->dump].type_paths;
    const gcd_profile_path *path = &a->profile->paths[index];
    gcd_figures_add(&gcd_type_path_series(a->result, aligned)[a->dump], &path->figures);
    a->matches[index] = aligned;
    a->paths[aligned].size += a->sizes[index] + 1;
    gcd_origin *origin = &a->result->origins[aligned];
    if (origin->type_paths == type_paths &&
        path->figures.bytes > a->profile->paths[origin->type_path].figures.bytes)
        origin->type_path = index;
    a->result->type_paths[aligned].joins_routes |=
        a->dump == a->result->dump_count - 1 &&
        a->matches[path->parent] != a->result->type_paths[aligned].parent;
}

static bool match_by_step(aligner *a, uint32_t index)
{
    const uint64_t *aligned = ep_id_map_find(&a->path_numbers, step_key(a, index));
    if (aligned)
        match(a, index, (uint32_t)*aligned);
    return aligned != NULL;
}

/* What was larger before is another structure, which has emptied since. Strings and arrays occur everywhere,
 * so they must also have a holder of the same type. */
static bool match_by_type(aligner *a, uint32_t index)
{
    const gcd_aligned_path *paths = a->result->type_paths;
    uint32_t type = type_of(a, index), holder = type_of(a, a->profile->paths[index].parent), best = 0;
    bool is_distinctive = gcd_is_distinctive(a->result->types[type].meaning);
    uint32_t *first = &a->result->types[type].missing;
    while (*first && a->paths[*first].size > 0)
        *first = a->paths[*first].next_missing;
    for (uint32_t at = *first, tried = 0; at && tried < CANDIDATES_TRIED; tried++) {
        const path_state *state = &a->paths[at];
        if (state->size == 0 && (double)a->sizes[index] <= JITTER * (double)state->next_size &&
            (is_distinctive || paths[paths[at].parent].type == holder) &&
            (!best || state->next_size < a->paths[best].next_size))
            best = at;
        at = state->next_missing;
    }
    if (best)
        match(a, index, best);
    return best != 0;
}

static bool add_path(aligner *a, uint32_t index)
{
    gcd_alignment *r = a->result;
    uint32_t added = r->type_path_count;
    size_t series_size = r->dump_count * sizeof(gcd_figures);
    if (!ep_array_reserve(&r->type_paths, &a->capacities[0], added + 1, sizeof *r->type_paths) ||
        !ep_array_reserve(&r->origins, &a->capacities[1], added + 1, sizeof *r->origins) ||
        !ep_array_reserve(&r->type_path_figures, &a->capacities[2], added + 1, series_size) ||
        !ep_array_reserve(&a->paths, &a->capacities[3], added + 1, sizeof *a->paths) ||
        (index > 0 && !ep_id_map_add(&a->path_numbers, step_key(a, index), added)))
        return false;
    const gcd_type_paths *type_paths = &a->summaries[a->dump].type_paths;
    r->type_paths[added] = (gcd_aligned_path){
        .parent = index ? a->matches[a->profile->paths[index].parent] : 0, .type = type_of(a, index)};
    r->origins[added] = (gcd_origin){type_paths->items ? type_paths : NULL, index};
    memset(gcd_type_path_series(r, added), 0, series_size);
    a->paths[added] = (path_state){0};
    r->type_path_count++;
    match(a, index, added);
    return true;
}

/* What hangs from an anchor does not count for the route that happens to reach it. */
static void measure_paths(aligner *a)
{
    memset(a->sizes, 0, a->profile->path_count * sizeof *a->sizes);
    for (uint32_t index = a->profile->path_count; index-- > 0;) {
        const gcd_profile_path *path = &a->profile->paths[index];
        a->matches[index] = UNMATCHED;
        if (index == 0 || is_skipped(a, path))
            continue;
        a->sizes[index] += path->figures.bytes + path->figures.native;
        a->sizes[path->parent] += is_anchor(a, index) ? 0 : a->sizes[index];
    }
}

static void list_missing_paths(aligner *a)
{
    for (uint32_t type = 0; type < a->result->type_count; type++)
        a->result->types[type].missing = 0;
    for (uint32_t path = a->result->type_path_count; path-- > 1;) {
        gcd_aligned_type *type = &a->result->types[a->result->type_paths[path].type];
        if (a->paths[path].size == 0 && a->paths[path].next_size > 0 && type->meaning.shape) {
            a->paths[path].next_missing = type->missing;
            type->missing = path;
        }
    }
}

static bool match_paths(aligner *a, size_t dump)
{
    a->dump = dump;
    a->profile = &a->summaries[dump].profile;
    a->own_numbers -= a->profile->type_count;
    if (a->profile->path_count == 0)
        return true;
    const gcd_profile_path *paths = a->profile->paths;
    bool is_last = a->dump == a->result->dump_count - 1;
    measure_paths(a);
    if (a->result->type_path_count == 0 && !add_path(a, 0))
        return false;
    a->matches[0] = 0;
    for (uint32_t index = 1; !is_last && index < a->profile->path_count; index++)
        if (!is_skipped(a, &paths[index]))
            (void)match_by_step(a, index);
    list_missing_paths(a);
    for (uint32_t index = 1; index < a->profile->path_count; index++) {
        if (is_skipped(a, &paths[index]) || a->matches[index] != UNMATCHED || match_by_step(a, index) ||
            match_by_type(a, index))
            continue;
        bool is_wanted = is_last || a->is_exact || a->sizes[index] >= LEAST_VANISHED_BYTES;
        if (is_wanted && a->matches[paths[index].parent] != UNMATCHED && !add_path(a, index))
            return false;
    }
    for (uint32_t path = 0; path < a->result->type_path_count; path++)
        a->paths[path] = (path_state){.next_size = a->paths[path].size};
    for (uint32_t index = 0; is_last && index < a->profile->path_count; index++)
        a->result->last_paths[index] = a->matches[index] == UNMATCHED ? 0 : a->matches[index];
    return true;
}

bool gcd_align(const gcd_summary *summaries, size_t count, bool is_exact, gcd_alignment *alignment)
{
    const gcd_summary *last = &summaries[count - 1];
    *alignment = (gcd_alignment){.dump_count = count,
                                 .last_paths = gcd_large_array(last->profile.path_count, sizeof(uint32_t))};
    aligner a = {.summaries = summaries,
                 .use_names = true,
                 .use_fields = true,
                 .use_siblings = true,
                 .is_exact = is_exact,
                 .result = alignment};
    size_t all_types = 0, most_paths = 0;
    for (size_t dump = 0; dump < count; dump++) {
        all_types += summaries[dump].profile.type_count;
        most_paths = MAX(most_paths, summaries[dump].profile.path_count);
        a.use_names &= summaries[dump].has_qualified_names;
        a.use_siblings &= summaries[dump].has_qualified_names == last->has_qualified_names;
        /* A dump without qualified names may still name a few fields. */
        a.use_fields &= summaries[dump].type_paths.has_fields && a.use_siblings;
        a.skips_slight |= !a.is_exact && count > 1 && summaries[dump].profile.is_large;
    }
    a.own_numbers = a.numbers = gcd_large_array(all_types, sizeof *a.numbers);
    a.matches = gcd_large_array(most_paths, sizeof *a.matches);
    a.sizes = gcd_large_array(most_paths, sizeof *a.sizes);
    bool ok = alignment->last_paths && a.numbers && a.matches && a.sizes && number_types(&a);
    for (size_t dump = 0; ok && dump < count; dump++)
        add_types(&a, dump);
    if (ok)
        choose_anchors(&a);
    for (size_t dump = count; ok && dump-- > 0;)
        ok = match_paths(&a, dump);
    ep_id_map_free(&a.type_numbers);
    ep_id_map_free(&a.path_numbers);
    GCD_FREE_EACH(a.numbers, a.matches, a.sizes, a.paths);
    return ok;
}

void gcd_alignment_free(gcd_alignment *alignment)
{
    GCD_FREE_EACH(alignment->types, alignment->type_paths, alignment->origins, alignment->type_figures,
                  alignment->type_path_figures, alignment->last_paths);
    *alignment = (gcd_alignment){0};
}

/* The difference of two. */

static uint64_t size_of_change(const gcd_change *change, gcd_order order)
{
    uint64_t before = gcd_figure_for(&change->before, order), after = gcd_figure_for(&change->after, order);
    return after > before ? after - before : before - after;
}

static int compare_changes(const void *left, const void *right, void *order)
{
    const gcd_change *a = left, *b = right;
    uint64_t size_a = size_of_change(a, *(gcd_order *)order), size_b = size_of_change(b, *(gcd_order *)order);
    if (size_a != size_b)
        return size_a > size_b ? -1 : 1;
    int names = strcmp(a->type->name, b->type->name);
    return names ? names : (a->type_path > b->type_path) - (a->type_path < b->type_path);
}

static bool is_listed(const gcd_change *change, const gcd_type_filter *filter)
{
    return change->type && change->type->kind == GCD_TYPE_OBJECT && gcd_type_passes(change->type, filter) &&
           (change->before.count != change->after.count || change->before.bytes != change->after.bytes ||
            change->before.retained != change->after.retained);
}

bool gcd_diff_build(const gcd_summary summaries[2], const gcd_type_filter *filter, gcd_order order,
                    gcd_diff *diff, ep_error *error)
{
    *diff = (gcd_diff){0};
    gcd_alignment all;
    bool ok = gcd_align(summaries, 2, true, &all) &&
              (diff->types = gcd_large_array(all.type_count, sizeof *diff->types)) &&
              (diff->paths = gcd_large_array(all.type_path_count, sizeof *diff->paths));
    for (uint32_t type = 0; ok && type < all.type_count; type++) {
        const gcd_figures *series = gcd_type_series(&all, type);
        gcd_change change = {.type = all.types[type].type, .before = series[0], .after = series[1]};
        if (!is_listed(&change, filter))
            continue;
        diff->types[diff->type_count++] = change;
        diff->growth += gcd_difference(change.before.bytes, change.after.bytes);
    }
    for (uint32_t path = 0; ok && path < all.type_path_count; path++) {
        const gcd_figures *series = gcd_type_path_series(&all, path);
        gcd_change change = {all.types[all.type_paths[path].type].type, series[0], series[1],
                             all.origins[path].type_paths, all.origins[path].type_path};
        if (is_listed(&change, filter))
            diff->paths[diff->path_count++] = change;
    }
    gcd_alignment_free(&all);
    if (!ok) {
        gcd_diff_free(diff);
        return ep_fail_memory(error, "the comparison");
    }
    qsort_r(diff->types, diff->type_count, sizeof *diff->types, compare_changes, &order);
    qsort_r(diff->paths, diff->path_count, sizeof *diff->paths, compare_changes, &order);
    return true;
}

void gcd_diff_free(gcd_diff *diff)
{
    GCD_FREE_EACH(diff->types, diff->paths);
    *diff = (gcd_diff){0};
}
