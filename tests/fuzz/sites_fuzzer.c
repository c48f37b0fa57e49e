/* The search for sites, in any bytes taken as three attachments: the code, the survivors and the totals. */
#include <stdlib.h>

#include "gcdump/analysis/sites/program.h"
#include "gcdump/heap/packing.h"
#include "tests/fuzz/fuzzer.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    gcd_type type = {
        .name = (char *)"Sited.Receipt", .module = (char *)"Sited.dll", .traits = GCD_TRAIT_DELEGATE};
    uint32_t zero = 0, object_size = 24;
    uint64_t address = 8;
    gcd_graph graph = {.node_count = 1,
                       .type_count = 1,
                       .types = &type,
                       .node_types = &zero,
                       .node_sizes = &object_size,
                       .addresses = &address};
    static const char *const names[] = {GCD_CODE_ATTACHMENT, GCD_SURVIVORS_ATTACHMENT,
                                        GCD_ALLOCATIONS_ATTACHMENT};
    ep_cursor in = ep_cursor_over(bytes, size, 0);
    for (size_t i = 0; i < EP_COUNT_OF(names); i++) {
        ep_cursor part = gcd_get_part(&in, names[i]);
        ep_buffer_put(gcd_add_attachment(&graph.columns, names[i]), part.bytes, part.size);
    }
    const gcd_type *types[] = {&type};
    const gcd_site_holder holders[] = {{"System.Collections.Generic.List<Sited.Receipt>", "", "_items"},
                                       {"Sited.Leaks", "", "Receipts"},
                                       {"Sited.Sessions", "", "items"}};
    const gcd_site_request request = {.groups = &zero,
                                      .group_count = 1,
                                      .types = types,
                                      .type_count = 1,
                                      .holders = holders,
                                      .holder_count = EP_COUNT_OF(holders),
                                      .method = size % 2 ? "Sited.Leaks.Deliver" : "Sited.Widget.Redraw"};
    gcd_site_evidence *evidence = gcd_site_evidence_take(&graph, &zero);
    gcd_sites sites;
    ep_buffer line = {0};
    if (!gcd_sites_find(evidence, &request, &sites) ||
        (sites.site_count > 0 && !(sites.sites[0].share <= 1.001)))
        abort();
    (void)gcd_put_method_line(&line, evidence, request.method, GCD_ANY_AWAIT);
    (void)gcd_library_version(evidence, "Sited.dll");
    ep_buffer_free(&line);
    gcd_sites_free(&sites);
    gcd_site_evidence_free(evidence);
    gcd_columns_free(&graph.columns);
    return 0;
}
