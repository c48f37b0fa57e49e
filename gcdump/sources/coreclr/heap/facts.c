/* The GC's figures. */
#include "gcdump/sources/coreclr/heap/naming.h"
#include "gcdump/sources/coreclr/internal.h"

/* Sizes are as the runtime reports them, so the padding after strings and arrays is in no figure. */
static void add_generations(const gcd_objects *objects, const uint64_t live_bytes[GCD_CLR_GENERATIONS],
                            gcd_gc_facts *facts)
{
    static const char *const names[GCD_CLR_GENERATIONS] = {"gen0",  "gen1",   "gen2",
                                                           "large", "pinned", "frozen"};
    const gcd_clr_gc *gc = &objects->snapshot->gc;
    uint64_t object_bytes[GCD_CLR_GENERATIONS] = {0};
    for (size_t i = 0; i < gc->region_count; i++) {
        gcd_generation *generation = &facts->generations[gc->regions[i].generation];
        generation->free_bytes += objects->census[i].free_bytes;
        generation->committed_bytes += gc->regions[i].committed_bytes;
        object_bytes[gc->regions[i].generation] += objects->census[i].object_bytes;
    }
    for (size_t i = 0; i < GCD_CLR_GENERATIONS; i++) {
        gcd_generation *generation = &facts->generations[i];
        GCD_SET_TEXT(generation->name, ep_text_of(names[i]));
        generation->live_bytes = live_bytes[i];
        generation->dead_bytes = object_bytes[i] > live_bytes[i] ? object_bytes[i] - live_bytes[i] : 0;
        generation->bytes = generation->live_bytes + generation->dead_bytes + generation->free_bytes;
        facts->heap_bytes += generation->bytes;
        facts->free_bytes += generation->free_bytes;
        facts->committed_bytes += generation->committed_bytes;
    }
    facts->committed_bytes += gc->idle_committed_bytes;
    GCD_SET_TEXT(facts->out_of_memory, ep_text_of(gc->out_of_memory));
}

static bool count_module(void *count, uint64_t module)
{
    (void)module;
    ++*(uint64_t *)count;
    return true;
}

void gcd_objects_facts(const gcd_objects *objects, const uint64_t live_bytes[GCD_CLR_GENERATIONS],
                       gcd_facts *facts)
{
    add_generations(objects, live_bytes, &facts->gc);
    gcd_objects_verdict(objects, &facts->verdict);
    facts->totals = (gcd_totals){.objects = objects->live_count, .references = objects->edge_count};
    for (size_t i = 0; i < GCD_CLR_GENERATIONS; i++)
        facts->totals.bytes += live_bytes[i];
    facts->has_qualified_names = true;
    facts->process.family = GCD_FAMILY_CORECLR;
    facts->process.gc_handles = objects->snapshot->handle_count;
    gcd_clr_visit_modules(objects->clr, count_module, &facts->process.assemblies);
}
