/* Leak suspects as the commands print them. */
#ifndef CLI_LEAKS_OUTPUT_H
#define CLI_LEAKS_OUTPUT_H

#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/report/table/emit.h"

/* For people, the verdict, a paragraph for each suspect and a few lines for each other finding; otherwise the
 * tables "suspects", "bounded", "minor", "dropped" and "largest". False when out of
 * memory. */
bool emit_leaks(gcd_emitter *emitter, const gcd_leaks *leaks, ep_error *error);

/* What `leaks` prints of several processes, beside their suspects. */

/* The tables "differences", "versions" and "by_process". People get none of them for one process. False when
 * out of memory. */
bool emit_fleet(gcd_emitter *emitter, const gcd_fleet *fleet);

/* "limit_bytes", "charged_bytes" and "seconds_to_limit"; for people a sentence, if the limit is in sight. */
void emit_outlook(gcd_emitter *emitter, const gcd_outlook *outlook, const char *indent);

#endif
