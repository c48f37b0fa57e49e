/* What the process did over a series of dumps. */
#ifndef GCD_PROCESS_ROWS_H
#define GCD_PROCESS_ROWS_H

#include "gcdump/analysis/compare/process_trend.h"
#include "gcdump/report/table/emit.h"

/* Emits the keys `process` and `where`, or for people a line for each known figure and then the sentence. It
 * starts no table, so CSV is left as it is. */
bool gcd_emit_process_trend(gcd_emitter *emitter, const gcd_process_trend *trend, ep_error *error);

#endif
