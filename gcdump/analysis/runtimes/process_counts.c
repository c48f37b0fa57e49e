#include "gcdump/analysis/runtimes/process_counts.h"

#include <stdlib.h>

enum {
    OTHER,
    THREAD,
    ASSEMBLY,
    LISTED_CONTEXT,
    COLLECTIBLE_CONTEXT,
    DYNAMIC_METHOD,
    KIND_COUNT,
};

static const char *const names[KIND_COUNT] = {
    [THREAD] = "System.Threading.Thread",
    [ASSEMBLY] = "System.Reflection.RuntimeAssembly",
    [LISTED_CONTEXT] = "System.WeakReference<System.Runtime.Loader.AssemblyLoadContext>",
    [COLLECTIBLE_CONTEXT] = "System.Reflection.LoaderAllocator",
    [DYNAMIC_METHOD] = "System.Reflection.Emit.DynamicMethod",
};

bool gcd_count_process_objects(const gcd_graph *graph, gcd_process_counts *counts)
{
    uint8_t *kinds = calloc((size_t)graph->type_count + 1, 1);
    if (!kinds)
        return false;
    for (uint32_t type = 0; type < graph->type_count; type++)
        for (unsigned kind = THREAD; kind < KIND_COUNT; kind++)
            if (strcmp(graph->types[type].name, names[kind]) == 0)
                kinds[type] = (uint8_t)kind;
    uint64_t found[KIND_COUNT] = {0};
    for (gcd_node node = 0; node < graph->node_count; node++)
        if (kinds[graph->node_types[node]] != OTHER)
            found[kinds[graph->node_types[node]]]++;
    free(kinds);
    /* The runtime lists a context until it is told to unload, and keeps its allocator until it has. The
     * default context has no such allocator, and is listed only once the program asks for it. */
    uint64_t with_default = found[ASSEMBLY] ? found[COLLECTIBLE_CONTEXT] + 1 : 0;
    *counts = (gcd_process_counts){
        found[THREAD], found[ASSEMBLY],
        found[LISTED_CONTEXT] > with_default ? found[LISTED_CONTEXT] : with_default, found[DYNAMIC_METHOD]};
    return true;
}
