/* Inspected objects in each format. */
#ifndef CLI_INSPECTION_OUTPUT_H
#define CLI_INSPECTION_OUTPUT_H

#include "gcdump/analysis/values/inspection.h"
#include "gcdump/report/table/emit.h"

/* Comes before the first object. */
void begin_inspections(gcd_emitter *emitter);
/* False when out of memory. */
bool emit_inspection(gcd_emitter *emitter, gcd_heap *heap, gcd_node node, const gcd_inspection *inspection);

#endif
