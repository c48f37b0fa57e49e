/* The bounded sample of contents that a dump holds at the user's request, and never otherwise. */
#ifndef GCD_VALUE_SAMPLE_H
#define GCD_VALUE_SAMPLE_H

#include "gcdump/heap/heap.h"

#define GCD_MOST_SAMPLES 20000

/* Fills the column GCD_COLUMN_VALUE, and stores the duplicated strings. The heap must have its fields, and it
 * fails without its contents. After a failure the heap holds no values. */
bool gcd_sample_values(gcd_heap *heap, ep_error *error);

#endif
