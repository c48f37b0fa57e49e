/* Tells the dumps of a trace apart. */
#ifndef GCD_CHOOSE_H
#define GCD_CHOOSE_H

#include "gcdump/sources/trace/catalog.h"

/* Sets the catalog's chosen entries, and the facts that follow from where they lie in the trace. */
bool gcd_choose_dump(gcd_catalog *catalog, const ep_trace_reader *reader, uint32_t dump_number,
                     gcd_facts *facts, ep_error *error);

#endif
