/* What a search for leaks needs of an earlier dump, packed into some tens of kilobytes so that a long series
 * costs little. Names are kept as hashes, and small structures of single objects are left out. */
#ifndef GCD_PROFILE_H
#define GCD_PROFILE_H

#include "gcdump/analysis/compare/summary.h"

/* The lowest hashes of a type's addresses. Two dumps that share objects share the same part of these. */
#define GCD_SKETCH_SIZE 16
typedef struct gcd_sketch {
    uint32_t count;
    uint32_t hashes[GCD_SKETCH_SIZE]; /* Ascending. */
} gcd_sketch;

/* One for each type, all empty if the graph has no addresses. For free(); NULL when out of memory. */
gcd_sketch *gcd_sketch_types(const gcd_graph *graph);
/* The share of the earlier objects that are at the same address later. Negative if too few tell. */
double gcd_sketch_overlap(const gcd_sketch *earlier, const gcd_sketch *later);

typedef struct gcd_profile_type {
    bool is_present;
    uint32_t key, stock_key;
    gcd_figures figures;
    gcd_sketch sketch;
} gcd_profile_type;

typedef struct gcd_profile {
    gcd_profile_type *types; /* Indexed as the summary's were, and so are the fields. */
    uint32_t *field_keys;
    gcd_type_path *paths;
    uint32_t type_count, field_count, path_count;
} gcd_profile;

/* Equal for names that differ only as dotnet-gcdump's brackets do. */
uint32_t gcd_name_key(const char *name);
/* Whether a type path is one that a profile may leave out. */
bool gcd_is_trivial(const gcd_figures *figures);

/* Sets summary->profile from the rest of the summary. These two fail only for want of memory. */
bool gcd_profile_pack(const gcd_sketch *sketches, gcd_summary *summary);
/* Free the profile either way. */
bool gcd_profile_unpack(const gcd_summary *summary, gcd_profile *profile);
void gcd_profile_free(gcd_profile *profile);

#endif
