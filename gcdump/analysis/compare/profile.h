/* What matching needs of a dump's type paths. Names are kept as hashes, so that a profile can outlive the
 * rest of its summary and a long series costs little. */
#ifndef GCD_PROFILE_H
#define GCD_PROFILE_H

#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/analysis/runtimes/meaning.h"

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

#define GCD_KEY_OF_LOCALS 0 /* That of every root on a stack. */

typedef struct gcd_profile_type {
    uint64_t key, stock_key;
    uint32_t index; /* Among the summary's types, or one of the values that stand for no node. */
    gcd_meaning meaning;
    bool is_slight; /* All its paths are. */
    gcd_sketch sketch;
} gcd_profile_type;

typedef struct gcd_profile_path {
    uint32_t parent, type;
    uint32_t field; /* A hash of its name, or one of the fixed fields. */
    uint8_t sibling;
    bool is_slight; /* A small single object, with only a few such below it. */
    uint64_t count, bytes, native;
} gcd_profile_path;

typedef struct gcd_profile {
    gcd_profile_type *types;
    gcd_profile_path *paths; /* Indexed as the type paths, unless the slight ones were left out. */
    uint32_t type_count, path_count;
    bool is_large; /* Enough for its slight paths to be worth leaving out. */
} gcd_profile;

/* A large profile that is `brief` has no slight paths. False when out of memory; free it either way. */
bool gcd_profile_build(const gcd_type_paths *type_paths, uint32_t type_count, const gcd_meaning *meanings,
                       const gcd_sketch *sketches, bool brief, gcd_profile *profile);
void gcd_profile_free(gcd_profile *profile);

/* Equal for names that differ only as dotnet-gcdump's brackets do. */
uint64_t gcd_name_key(const char *name);

static inline uint64_t gcd_join_keys(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ first >> 29) * 0xBF58476D1CE4E5B9U + second;
    return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15U;
}

#endif
