/* A container keeps a singleton in a slot of its own, or in a map of its root scope. The scope's other
 * collections, such as that of what it must dispose of, hold transient objects too, and are not entered. */
#include "gcdump/analysis/paths/singletons.h"

#include <stdlib.h>

typedef struct walk {
    const gcd_graph *graph;
    const gcd_meaning *meanings;
    gcd_singletons *result;
    gcd_node *pending;
    size_t pending_count, capacity;
} walk;

static gcd_meaning meaning_at(const walk *w, gcd_node node)
{
    return w->meanings[w->graph->node_types[node]];
}

static bool enter(walk *w, gcd_node node, gcd_singleton kind)
{
    if (ep_id_map_find(&w->result->nodes, node))
        return true;
    if (!ep_id_map_add(&w->result->nodes, node, kind) ||
        !ep_array_reserve(&w->pending, &w->capacity, w->pending_count + 1, sizeof *w->pending))
        return false;
    if (kind != GCD_SINGLETON)
        w->pending[w->pending_count++] = node;
    return true;
}

static bool follow(walk *w, gcd_meaning from, gcd_node node)
{
    gcd_meaning to = meaning_at(w, node);
    if (from.construct == GCD_IS_DI_CONTAINER)
        return to.construct != GCD_IS_DI_SCOPE || enter(w, node, GCD_ROOT_SCOPE);
    if (from.construct == GCD_IS_DI_SCOPE)
        return to.construct != GCD_IS_MAP || enter(w, node, GCD_NO_SINGLETON);
    if (to.shape == GCD_SHAPE_PART)
        return from.construct == GCD_IS_DI_SINGLETON_SLOT || to.flags & GCD_MEANS_DELEGATE ||
               enter(w, node, GCD_NO_SINGLETON);
    bool is_service = (gcd_is_distinctive(to) || to.shape == GCD_SHAPE_COLLECTION) &&
                      !(to.flags & (GCD_MEANS_DI | GCD_MEANS_REFLECTION));
    return !is_service || enter(w, node, GCD_SINGLETON);
}

bool gcd_singletons_find(const gcd_graph *graph, const gcd_meaning *meanings, gcd_singletons *singletons)
{
    *singletons = (gcd_singletons){0};
    bool has_any = false, ok = true;
    for (uint32_t type = 0; type < graph->type_count; type++)
        has_any |= meanings[type].flags & GCD_MEANS_DI;
    walk w = {.graph = graph, .meanings = meanings, .result = singletons};
    uint32_t containers = 0;
    for (gcd_node node = 0; has_any && ok && node < graph->node_count; node++) {
        gcd_construct construct = meaning_at(&w, node).construct;
        if (construct == GCD_IS_DI_CONTAINER && containers++ < GCD_MAX_CONTAINERS)
            singletons->containers[containers - 1] = node;
        if (construct == GCD_IS_DI_CONTAINER || construct == GCD_IS_DI_SINGLETON_SLOT)
            ok = enter(&w, node, GCD_NO_SINGLETON);
    }
    singletons->container_count = containers <= GCD_MAX_CONTAINERS ? containers : 0;
    while (ok && w.pending_count > 0) {
        gcd_node node = w.pending[--w.pending_count];
        for (uint32_t edge = graph->first_edge[node]; ok && edge < graph->first_edge[node + 1]; edge++)
            ok = follow(&w, meaning_at(&w, node), graph->edge_targets[edge]);
    }
    free(w.pending);
    return ok;
}
