/* What `leaks` prints of several processes, beside their suspects. */
#ifndef CLI_FLEET_OUTPUT_H
#define CLI_FLEET_OUTPUT_H

#include "gcdump/analysis/fleet/fleet.h"
#include "gcdump/report/table/emit.h"

/* The tables "differences", "versions" and "by_process". People get none of them for one process. False when
 * out of memory. */
bool emit_fleet(gcd_emitter *emitter, const gcd_fleet *fleet);

/* "limit_bytes", "charged_bytes" and "seconds_to_limit"; for people a sentence, if the limit is in sight. */
void emit_outlook(gcd_emitter *emitter, const gcd_outlook *outlook, const char *indent);

#endif
