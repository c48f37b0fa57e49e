/* Strings that are on the heap more than once. */
#ifndef GCD_DUPLICATES_H
#define GCD_DUPLICATES_H

#include "gcdump/analysis/runtimes/meaning.h"
#include "gcdump/heap/heap.h"
#include "gcdump/heap/indexes.h"

/* How much of a string a sample, or a row here, keeps. */
#define GCD_SAMPLE_CHARACTERS 120

typedef struct gcd_duplicate {
    char *text;      /* Untrusted. */
    char *holder;    /* The field that holds most copies, "Shop.Customer.Country"; "" if nothing does. */
    uint64_t length; /* In characters, before the cut. */
    uint64_t copies, held;
    uint64_t wasted; /* The bytes of all copies but one. */
} gcd_duplicate;

/* All zero is empty. */
typedef struct gcd_duplicates {
    gcd_duplicate *rows; /* Most waste first. */
    size_t row_count;
    uint64_t strings, compared;  /* If fewer were compared, copies, held and wasted are estimates. */
    uint64_t duplicated, wasted; /* The distinct values and their waste, those past the last row too. */
    bool is_lower_bound;         /* The sample was not even, so they count the sample alone. */
} gcd_duplicates;

typedef struct gcd_duplicates_limits {
    uint64_t strings; /* To compare; more are sampled evenly. 0 is no limit, for both. */
    size_t rows;
} gcd_duplicates_limits;

/* Reads the runtime that the heap has kept, or else the texts that its producer sampled. On failure there is
 * nothing to free. */
bool gcd_duplicates_find(gcd_heap *heap, const gcd_duplicates_limits *limits, gcd_duplicates *found,
                         ep_error *error);
void gcd_duplicates_free(gcd_duplicates *duplicates);

/* A dump that has values keeps a result with them. Reading one that has none gives EP_E_NOT_FOUND. */
bool gcd_duplicates_store(const gcd_duplicates *duplicates, gcd_columns *columns, ep_error *error);
bool gcd_duplicates_stored(const gcd_columns *columns, gcd_duplicates *duplicates, ep_error *error);

#endif
