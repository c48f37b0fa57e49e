/* The types that a report lists, with their figures in every dump. */
#ifndef GCD_HTML_LISTING_H
#define GCD_HTML_LISTING_H

#include "gcdump/analysis/compare/series.h"
#include "gcdump/heap/types.h"

#define GCD_NO_ROW UINT32_MAX
#define GCD_LISTING_TYPE_PATHS 3

typedef struct gcd_listing_row {
    const gcd_type *key;  /* What the row's types match by. Its module is a file's name. */
    const gcd_type *type; /* One of them, from the latest dump that has any. */
    gcd_meaning meaning;
    const char *name;
    gcd_figures *history; /* By dump. Only the last has a retained size. */
    /* The last dump's type paths that end in most bytes of the type, largest first; then GCD_NO_TYPE_PATH. */
    uint32_t type_paths[GCD_LISTING_TYPE_PATHS];
} gcd_listing_row;

typedef struct gcd_type_match {
    bool stock_names, tokens;
} gcd_type_match;

typedef struct gcd_listing {
    gcd_type_match match;
    gcd_listing_row *rows; /* The weightiest first: by what a type retains now, or took in any dump. */
    uint32_t row_count;
    uint32_t *row_of_type; /* By the last dump's types; GCD_NO_ROW if not listed. */
    gcd_type_table types;  /* All that had objects in any dump, listed or not. */
    gcd_figures *figures;
} gcd_listing;

/* It borrows from the series. Free the listing whatever the result. */
bool gcd_listing_build(const gcd_series *series, uint32_t max_rows, gcd_listing *listing, ep_error *error);
void gcd_listing_free(gcd_listing *listing);

#endif
