/* Whether a heap was read whole. A fault may be the reader's as well as the process's, so the process is
 * blamed only for bytes that no version of the runtime could have written. */
#include <inttypes.h>

#include "gcdump/base/units.h"
#include "gcdump/sources/coreclr/heap/naming.h"

#define ADVICE_UNKNOWN \
    "take another dump; if this repeats, gcdump may be misreading this build of the runtime"
#define ADVICE_OVERWRITTEN "the heap has been overwritten, as native or unsafe code can do"

/* An object starts with the address of its type, and memory that is being handed out is zero. A sweep that
 * goes on in the background leaves dead objects' types in place. */
static bool is_overwritten(const gcd_objects *objects, size_t region)
{
    const gcd_clr_span *span = &objects->spans[region];
    uint64_t first_word = gcd_word_at(span->bytes + (objects->census[region].broken_at - span->start));
    uint8_t byte;
    return first_word && !gcd_space_read(gcd_clr_space(objects->clr), first_word, &byte, 1);
}

void gcd_objects_verdict(const gcd_objects *objects, gcd_verdict *verdict)
{
    const gcd_clr_snapshot *snapshot = objects->snapshot;
    uint64_t broken_count = 0, broken_at = 0;
    bool has_evidence = snapshot->wild_references > 0;
    for (size_t i = snapshot->gc.region_count; i-- > 0;) {
        if (!objects->census[i].broken_at)
            continue;
        broken_count++;
        broken_at = objects->census[i].broken_at;
        has_evidence |= is_overwritten(objects, i);
    }
    /* Without all threads, a context that is being cleared can pass for damage. */
    const char *advice = has_evidence && !snapshot->unread_roots ? ADVICE_OVERWRITTEN : ADVICE_UNKNOWN;
    verdict->completeness = GCD_COMPLETE;
    verdict->edges_expected = objects->edge_count + objects->dangling_count;
    verdict->edges_received = objects->edge_count;
    verdict->dangling_references = objects->dangling_count;
    if (snapshot->unread_roots)
        gcd_verdict_fault(verdict, advice, "%s could not be read, so live objects may be missing",
                          snapshot->unread_roots);
    if (broken_count)
        gcd_verdict_fault(verdict, advice,
                          "%s of the GC's regions did not walk to the end, first at 0x%" PRIx64,
                          gcd_count_text(broken_count).text, broken_at);
    if (objects->dangling_count)
        gcd_verdict_fault(verdict, advice, "%s %s to no object", gcd_count_text(objects->dangling_count).text,
                          objects->dangling_count == 1 ? "reference leads" : "references lead");
}
