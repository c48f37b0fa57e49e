/* Tells whether a dump is whole, where the process's memory is, and where it grew. */
#ifndef GCD_OVERVIEW_H
#define GCD_OVERVIEW_H

#include "gcdump/analysis/memory/process_trend.h"
#include "gcdump/heap/heap.h"
#include "gcdump/report/table/emit.h"

/* Where a process's memory is and where it grew, for people and for programs. */

/* For people, the causes and then the parts that are large or growing. For programs, "cause", "causes",
 * "large", "unmeasured", "process" and "where". CSV gets nothing. */
bool gcd_emit_process_trend(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error);
/* The causes alone, for people, each line after the indent. */
void gcd_emit_causes(gcd_emitter *emitter, const gcd_process_trend *trend, const char *indent);

/* Tells people whether a dump is whole, and how much of the process's memory it explains. */

/* True, false or null: the value of the key "complete". */
gcd_value gcd_completeness_value(gcd_completeness completeness);

static inline gcd_value gcd_complete_value(const gcd_verdict *verdict)
{
    return gcd_completeness_value(verdict->completeness);
}

/* The objects and bytes that no root reaches. */
bool gcd_count_unrooted(const gcd_graph *graph, gcd_totals *unrooted, ep_error *error);

/* Emits the facts that `info` and `report` share: objects, bytes, references, complete, sampled,
 * unrooted_objects, unrooted_bytes, unrooted_share, rss_bytes, memory_limit_bytes,
 * live_share_of_rss, outside_gc_bytes and gc; then, for people, what they mean if something stands out. */
bool gcd_emit_summary(gcd_emitter *emitter, const gcd_heap *dump, const gcd_totals *unrooted,
                      ep_error *error);

#endif
