/* The GC's figures, and whether the heap was read whole. */
#include <inttypes.h>

#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/heap/naming.h"
#include "gcdump/sources/coreclr/internal.h"

#define ADVICE "take another dump; if this repeats, native or unsafe code may be corrupting the heap"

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

static void add_verdict(const gcd_objects *objects, gcd_verdict *verdict)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    uint64_t broken_count = 0, broken_at = 0;
    for (size_t i = snapshot->gc.region_count; i-- > 0;) {
        broken_count += objects->census[i].broken_at != 0;
        broken_at = objects->census[i].broken_at ? objects->census[i].broken_at : broken_at;
    }
    verdict->completeness = GCD_COMPLETE;
    verdict->edges_expected = objects->edge_count + objects->dangling_count;
    verdict->edges_received = objects->edge_count;
    verdict->dangling_references = objects->dangling_count;
    if (snapshot->unread_roots)
        gcd_verdict_fault(verdict, ADVICE, "%s could not be read, so live objects may be missing",
                          snapshot->unread_roots);
    if (broken_count)
        gcd_verdict_fault(verdict, ADVICE,
                          "%s of the GC's regions did not walk to the end, first at 0x%" PRIx64,
                          gcd_count_text(broken_count).text, broken_at);
    if (objects->dangling_count)
        gcd_verdict_fault(verdict, ADVICE, "%s %s to no object", gcd_count_text(objects->dangling_count).text,
                          objects->dangling_count == 1 ? "reference leads" : "references lead");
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
    add_verdict(objects, &facts->verdict);
    facts->totals = (gcd_totals){.objects = objects->live_count, .references = objects->edge_count};
    for (size_t i = 0; i < GCD_CLR_GENERATIONS; i++)
        facts->totals.bytes += live_bytes[i];
    facts->has_qualified_names = true;
    facts->process.family = GCD_FAMILY_CORECLR;
    facts->process.gc_handles = objects->snapshot->handle_count;
    gcd_clr_visit_modules(objects->clr, count_module, &facts->process.assemblies);
}
