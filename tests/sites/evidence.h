/* Asks a dump for its sites. What these return lasts until the test ends. */
#ifndef TESTS_SITES_EVIDENCE_H
#define TESTS_SITES_EVIDENCE_H

#include "gcdump/analysis/sites/sites.h"
#include "tests/support/support.h"

ep_buffer *test_buffer(void);
gcd_site_evidence *evidence_of(const gcd_graph *graph, const uint32_t *node_groups);
gcd_site_evidence *evidence_in(const char *dump);
const gcd_sites *sites_for(gcd_site_evidence *evidence, const gcd_site_request *request);

#endif
