/* Leak suspects as the commands print them. */
#ifndef CLI_LEAKS_OUTPUT_H
#define CLI_LEAKS_OUTPUT_H

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/report/table/emit.h"

/* For people, the verdict, a paragraph for each suspect and a few lines for each other finding; otherwise the
 * tables "suspects", "bounded", "minor", "dropped" and "largest". False when out of
 * memory. */
bool emit_leaks(gcd_emitter *emitter, const gcd_leaks *leaks, ep_error *error);

#endif
