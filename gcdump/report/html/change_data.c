/* The paths whose size changed most, with their figures in every dump. They are ranked by the distance from
 * their least size to their greatest, which bounds the change between any two dumps. */
#include <stdlib.h>

#include "gcdump/report/html/data.h"

typedef struct ranked_path {
    uint32_t type_path;
    uint64_t range;
} ranked_path;

static uint64_t range_of(const gcd_figures *history, size_t count)
{
    uint64_t least = UINT64_MAX, most = 0;
    for (size_t dump = 0; dump < count; dump++) {
        least = history[dump].bytes < least ? history[dump].bytes : least;
        most = history[dump].bytes > most ? history[dump].bytes : most;
    }
    return most - least;
}

static int widest_first(const void *left, const void *right)
{
    const ranked_path *a = left, *b = right;
    if (a->range != b->range)
        return a->range > b->range ? -1 : 1;
    return a->type_path < b->type_path ? -1 : 1;
}

static size_t rank_paths(const gcd_alignment *aligned, ranked_path *ranked)
{
    size_t count = 0;
    for (uint32_t type_path = 0; type_path < aligned->type_path_count; type_path++) {
        uint64_t range = range_of(gcd_type_path_series(aligned, type_path), aligned->dump_count);
        gcd_origin origin = aligned->origins[type_path];
        if (range > 0 && gcd_type_path_is_object(origin.type_paths, origin.type_path))
            ranked[count++] = (ranked_path){type_path, range};
    }
    qsort(ranked, count, sizeof *ranked, widest_first);
    return count;
}

static json_t *change_json(gcd_encoder *encoder, uint32_t type_path)
{
    const gcd_alignment *aligned = &encoder->findings->aligned;
    const gcd_figures *history = gcd_type_path_series(aligned, type_path);
    gcd_origin origin = aligned->origins[type_path];
    return json_pack("{sI so so}", "path", gcd_encode_type_path(encoder, origin.type_paths, origin.type_path),
                     "counts", gcd_encode_counts(encoder, history), "sizes",
                     gcd_encode_sizes(encoder, history));
}

json_t *gcd_change_data(gcd_encoder *encoder)
{
    const gcd_alignment *aligned = &encoder->findings->aligned;
    ranked_path *ranked = calloc(aligned->type_path_count + (size_t)1, sizeof *ranked);
    if (!ranked)
        return NULL;
    size_t count = rank_paths(aligned, ranked), listed = gcd_at_most(count, encoder->limits->changes);
    json_t *changes = json_array();
    for (size_t i = 0; i < listed; i++)
        gcd_encode_append(&changes, change_json(encoder, ranked[i].type_path));
    uint64_t unlisted = ranked[listed].range;
    free(ranked);
    return json_pack("{so sI sI}", "pathChanges", changes, "pathChangeCount", gcd_encode_number(count),
                     "unlistedChange", gcd_encode_number(unlisted));
}
