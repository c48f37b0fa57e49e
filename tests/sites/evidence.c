#include "tests/sites/evidence.h"

#include "gcdump/sources/load.h"

static void free_buffer(void *buffer)
{
    ep_buffer_free(buffer);
}

static void free_evidence(void *evidence)
{
    gcd_site_evidence_free(evidence);
}

static void free_sites(void *sites)
{
    gcd_sites_free(sites);
}

ep_buffer *test_buffer(void)
{
    return at_test_end(free_buffer, test_memory(sizeof(ep_buffer)));
}

gcd_site_evidence *evidence_of(const gcd_graph *graph, const uint32_t *node_groups)
{
    gcd_site_evidence *evidence = gcd_site_evidence_take(graph, node_groups);
    require(evidence);
    return at_test_end(free_evidence, evidence);
}

gcd_site_evidence *evidence_in(const char *dump)
{
    gcd_heap heap;
    ep_error error;
    require_ok(gcd_heap_load(&heap, dump, &(gcd_load_options){.fields = true}, &error), error);
    gcd_site_evidence *evidence = evidence_of(&heap.graph, NULL);
    gcd_heap_free(&heap);
    return evidence;
}

const gcd_sites *sites_for(gcd_site_evidence *evidence, const gcd_site_request *request)
{
    gcd_sites *sites = at_test_end(free_sites, test_memory(sizeof *sites));
    require(gcd_sites_find(evidence, request, sites));
    return sites;
}
