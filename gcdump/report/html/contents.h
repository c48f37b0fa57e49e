/* For each type that a report lists: what the last dump's optional columns say of its objects. */
#ifndef GCD_HTML_CONTENTS_H
#define GCD_HTML_CONTENTS_H

#include "gcdump/heap/facts.h"
#include "gcdump/report/html/listing.h"

#define GCD_TYPE_SAMPLES 3

typedef struct gcd_type_contents {
    uint64_t generation_bytes[GCD_MAX_GENERATIONS];
    const char *samples[GCD_TYPE_SAMPLES]; /* Different values, borrowed from the graph. */
    size_t sample_count;
} gcd_type_contents;

/* An array by the listing's rows, for the caller to free. NULL when out of memory. */
gcd_type_contents *gcd_type_contents_find(const gcd_graph *graph, const gcd_listing *listing);

#endif
