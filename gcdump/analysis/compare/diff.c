#include "gcdump/analysis/compare/diff.h"

#include <stdlib.h>

#include "gcdump/analysis/compare/alignment.h"
#include "gcdump/heap/large_array.h"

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

static bool list_changes(const gcd_alignment *aligned, const gcd_type_filter *filter, gcd_diff *diff)
{
    diff->types = gcd_large_array(aligned->type_count, sizeof *diff->types);
    diff->paths = gcd_large_array(aligned->type_path_count, sizeof *diff->paths);
    if (!diff->types || !diff->paths)
        return false;
    for (uint32_t type = 0; type < aligned->type_count; type++) {
        const gcd_figures *series = gcd_type_series(aligned, type);
        gcd_change change = {.type = aligned->types[type].type, .before = series[0], .after = series[1]};
        if (!is_listed(&change, filter))
            continue;
        diff->types[diff->type_count++] = change;
        diff->growth += gcd_difference(change.before.bytes, change.after.bytes);
    }
    for (uint32_t type_path = 0; type_path < aligned->type_path_count; type_path++) {
        const gcd_figures *series = gcd_type_path_series(aligned, type_path);
        gcd_origin origin = aligned->origins[type_path];
        gcd_change change = {aligned->types[aligned->type_paths[type_path].type].type, series[0], series[1],
                             origin.type_paths, origin.type_path};
        if (is_listed(&change, filter))
            diff->paths[diff->path_count++] = change;
    }
    return true;
}

bool gcd_diff_build(const gcd_summary *before, const gcd_summary *after, const gcd_type_filter *filter,
                    gcd_order order, gcd_diff *diff, ep_error *error)
{
    *diff = (gcd_diff){0};
    gcd_alignment aligned;
    bool ok = gcd_align((const gcd_summary *[]){before, after}, 2, GCD_MATCH_EXACTLY, &aligned) &&
              list_changes(&aligned, filter, diff);
    gcd_alignment_free(&aligned);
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
    free(diff->types);
    free(diff->paths);
    *diff = (gcd_diff){0};
}
