/* Leak suspects as the commands print them. */
#ifndef CLI_LEAKS_OUTPUT_H
#define CLI_LEAKS_OUTPUT_H

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/base/units.h"
#include "gcdump/report/table/emit.h"

/* Appends "1 -> 2 -> 3", without the middle of a long series. */
void put_series(ep_buffer *out, const uint64_t *values, size_t count,
                gcd_short_text (*spell)(uint64_t value));

/* For people, a paragraph for each suspect, or a line saying that there is none; otherwise the table
 * "suspects". `heap_bytes` is the last dump's. False when out of memory. */
bool emit_suspects(gcd_emitter *emitter, const gcd_leaks *leaks, uint64_t heap_bytes, ep_error *error);

#endif
