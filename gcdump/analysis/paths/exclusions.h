/* The references that a search for paths is told to ignore. */
#ifndef GCD_EXCLUSIONS_H
#define GCD_EXCLUSIONS_H

#include "gcdump/heap/graph.h"

typedef struct gcd_exclusions {
    const gcd_graph *graph;
    const char *const *texts;
    size_t text_count;
    ep_id_map verdicts;      /* By type and field. */
    ep_id_map static_values; /* The nodes that excluded statics hold. */
    bool matched;
    bool failed; /* Out of memory. */
} gcd_exclusions;

/* Whether to ignore this edge of this node. Ask about statics before handles: CoreCLR keeps statics
 * in arrays that handles hold (`may_hold_statics`), and those references go with the static's own. */
bool gcd_excludes(gcd_exclusions *exclusions, gcd_node node, uint32_t edge, bool may_hold_statics);
void gcd_exclusions_free(gcd_exclusions *exclusions);

#endif
