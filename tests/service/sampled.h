/* Looks into an attachment of allocation samples. */
#ifndef TESTS_SERVICE_SAMPLED_H
#define TESTS_SERVICE_SAMPLED_H

#include "gcdump/analysis/allocations/sites.h"
#include "tests/support/support.h"

/* Both last until the test ends. */
ep_buffer *test_buffer(void);
const gcd_allocations *unpacked(const ep_buffer *attachment);

typedef struct found_sites {
    gcd_site sites[8];
    size_t count;
} found_sites;

/* The application is the modules whose paths hold `application`. */
found_sites sites_of(const gcd_allocations *allocations, const char *application, const char *const *types);

#endif
