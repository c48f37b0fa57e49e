#include "gcdump/analysis/sites/sites.h"

#include <stdlib.h>

#include "gcdump/heap/code.h"

struct gcd_site_evidence {
    ep_buffer code;
};

gcd_site_evidence *gcd_site_evidence_take(const gcd_graph *graph, const uint32_t *node_groups)
{
    (void)node_groups;
    gcd_site_evidence *evidence = calloc(1, sizeof *evidence);
    const ep_buffer *code = gcd_find_attachment(&graph->columns, GCD_CODE_ATTACHMENT);
    if (evidence && code)
        ep_buffer_put(&evidence->code, code->bytes, code->size);
    return evidence;
}

void gcd_site_evidence_free(gcd_site_evidence *evidence)
{
    if (evidence)
        ep_buffer_free(&evidence->code);
    free(evidence);
}

const char *gcd_library_version(const gcd_site_evidence *evidence, const char *module)
{
    return evidence ? gcd_module_version(&evidence->code, module) : NULL;
}

bool gcd_sites_find(gcd_site_evidence *evidence, const gcd_site_request *request, gcd_sites *sites)
{
    (void)evidence;
    (void)request;
    *sites = (gcd_sites){0};
    return true;
}

void gcd_sites_free(gcd_sites *sites)
{
    *sites = (gcd_sites){0};
}

bool gcd_put_method_line(ep_buffer *out, gcd_site_evidence *evidence, const char *method, int await)
{
    (void)out;
    (void)evidence;
    (void)method;
    (void)await;
    return false;
}
