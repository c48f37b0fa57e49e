/* Finds the types or the object that a person means. */
#ifndef GCD_LOOKUP_H
#define GCD_LOOKUP_H

#include "gcdump/base/observer.h"
#include "gcdump/heap/graph.h"

/* Marks the types, among those with objects, that the text names most closely: in full; else without a
 * namespace or outer classes; else without type arguments too; else in part, in any case. Returns an array by
 * type, which the caller frees. If none matches it returns NULL with EP_E_NOT_FOUND, and suggests similar
 * names. */
bool *gcd_find_types(const gcd_graph *graph, const char *text, ep_error *error);
/* Tells the observer if more than one type was chosen, or if the text is also the short name of others. */
bool gcd_warn_if_ambiguous(const gcd_graph *graph, const char *text, const bool *chosen,
                           const gcd_observer *observer, ep_error *error);

/* The object that starts at the address, or else holds it. The graph needs its addresses. */
bool gcd_find_object(const gcd_graph *graph, uint64_t address, gcd_node *node, ep_error *error);

#endif
