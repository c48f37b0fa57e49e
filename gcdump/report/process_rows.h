/* Where a process's memory is and where it grew, for people and for programs. */
#ifndef GCD_PROCESS_ROWS_H
#define GCD_PROCESS_ROWS_H

#include "gcdump/analysis/memory/process_trend.h"
#include "gcdump/report/table/emit.h"

/* For people, the causes and then the parts that are large or growing. For programs, "cause", "causes",
 * "large", "unmeasured", "process" and "where". CSV gets nothing. */
bool gcd_emit_process_trend(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error);
/* The causes alone, for people, each line after the indent. */
void gcd_emit_causes(gcd_emitter *emitter, const gcd_process_trend *trend, const char *indent);

/* The same for one dump, with "memory" in place of the trend. */
bool gcd_emit_memory(gcd_emitter *emitter, const gcd_heap *heap, ep_error *error);

#endif
