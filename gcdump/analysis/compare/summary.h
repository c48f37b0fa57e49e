/* All that comparing dumps needs from one of them. A summary is small and owns its text, so the graph can be
 * freed before the next is loaded. */
#ifndef GCD_SUMMARY_H
#define GCD_SUMMARY_H

#include <stdlib.h>

#include "gcdump/analysis/paths/type_paths.h"
#include "gcdump/analysis/sites/sites.h"
#include "gcdump/heap/heap.h"
#include "gcdump/heap/state.h"

#define GCD_SKETCH_SIZE 16
#define GCD_KEY_OF_LOCALS 0 /* That of every root on a stack. */

/* The lowest hashes of a type's addresses. Two dumps that share objects share the same part of these. */
typedef struct gcd_sketch {
    uint32_t count;
    uint32_t hashes[GCD_SKETCH_SIZE]; /* Ascending. */
} gcd_sketch;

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
    gcd_figures figures;
} gcd_profile_path;

/* What matching needs of the type paths. Names are kept as hashes, so that a profile can outlive the rest of
 * its summary and a long series costs little. */
typedef struct gcd_profile {
    gcd_profile_type *types;
    gcd_profile_path *paths; /* Indexed as the type paths, unless the slight ones were left out. */
    uint32_t type_count, path_count;
    bool is_large; /* Enough for its slight paths to be worth leaving out. */
} gcd_profile;

/* Objects of type path `from` also refer to about `count` objects of type path `to`. */
typedef struct gcd_link {
    uint32_t from, to;
    uint32_t field; /* Of one such reference. */
    uint32_t count;
} gcd_link;

typedef struct gcd_summary {
    gcd_census census;
    const gcd_runtime *runtime;
    gcd_type *types;
    gcd_meaning *meanings; /* By type. */
    char **field_names;
    uint32_t type_count, field_count;
    gcd_type_paths type_paths;
    gcd_profile profile;
    bool has_qualified_names;
    bool has_native_owners; /* The figures of its type paths include native memory. */
    bool is_uncollected;    /* No collection was made for the dump, which counts the dead objects too. */
    uint64_t time_unix_ms;

    /* Sure to be there only in a full summary. */
    gcd_link *links; /* Largest first. */
    size_t link_count;
    gcd_state_counts *states; /* By type path. */
    ep_id_map notes; /* By type path and gcd_note. The low half is an await, or an offset in `texts`. */
    ep_buffer texts;
    gcd_site_evidence *code;
    char product[64];          /* How the names of the application's modules start, or "". */
    char *own_modules;         /* As gcd_application has them. */
    uint32_t *node_type_paths; /* By node. Only if the detail asks for it. */
} gcd_summary;

typedef enum gcd_summary_detail {
    GCD_SUMMARY_FULL,
    /* Quicker, with no retained sizes and no links: enough for the older side of a diff. */
    GCD_SUMMARY_COUNTS,
    /* As quick, and small. Only gcd_leaks_find can use it, for any dump but the last; of the census it keeps
     * the totals. */
    GCD_SUMMARY_PROFILE,
    GCD_SUMMARY_NODES, /* Full, and with each node's type path. */
    GCD_SUMMARY_COUNTS_AND_NODES,
} gcd_summary_detail;

/* Load the heap with its field names, and for evidence of turnover with its addresses. It may gain
 * dominators. On failure there is nothing to free. A summary may be moved by assignment. */
bool gcd_summarise(gcd_heap *heap, gcd_summary_detail detail, gcd_summary *summary, ep_error *error);
void gcd_summary_free(gcd_summary *summary);

typedef enum gcd_note {
    GCD_NOTE_VALUE,      /* And the next two. */
    GCD_NOTE_METHOD = 3, /* That most of its delegates call, or most of its frames are of. */
    GCD_NOTE_AWAIT,
} gcd_note;

/* A value or a method; NULL if there is none. */
const char *gcd_path_note(const gcd_summary *summary, uint32_t type_path, gcd_note note);
/* The number of the await at which most of its async methods stand, or GCD_ANY_AWAIT. */
int gcd_path_await(const gcd_summary *summary, uint32_t type_path);

/* Equal for names that differ only as dotnet-gcdump's brackets do. */
uint64_t gcd_name_key(const char *name);

#define GCD_FREE_EACH(...) gcd_free_each((void *[]){__VA_ARGS__}, EP_COUNT_OF(((void *[]){__VA_ARGS__})))
static inline void gcd_free_each(void *const *blocks, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(blocks[i]);
}

static inline uint64_t gcd_join_keys(uint64_t first, uint64_t second)
{
    uint64_t mixed = (first ^ first >> 29) * 0xBF58476D1CE4E5B9U + second;
    return (mixed ^ mixed >> 32) * 0x9E3779B97F4A7C15U;
}

#endif
