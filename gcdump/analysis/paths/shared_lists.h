/* The framework keeps timers and cancellation callbacks in doubly linked lists. Whoever holds one entry
 * can reach all the rest, so the shortest path would blame a bystander for the whole list. */
#ifndef GCD_SHARED_LISTS_H
#define GCD_SHARED_LISTS_H

#include "gcdump/analysis/paths/shortest.h"

typedef struct gcd_shared_lists {
    uint64_t *nodes; /* A set: the entries and the owners of such lists. NULL if there are none. */
    uint8_t *parts;  /* By type. */
    ep_id_map owner_ranks;
    bool failed; /* Out of memory. */
} gcd_shared_lists;

void gcd_shared_lists_find(const gcd_graph *graph, gcd_shared_lists *lists);
void gcd_shared_lists_free(gcd_shared_lists *lists);

/* Call it for each of `nodes` once its edges have been followed, which reached the ranks from `first_new`
 * on. Where the search came into a list from the side, it hands the neighbours to the list's owner. */
void gcd_credit_list_owner(gcd_shared_lists *lists, const gcd_graph *graph, gcd_shortest *shortest,
                           uint32_t rank, uint32_t first_new);

#endif
