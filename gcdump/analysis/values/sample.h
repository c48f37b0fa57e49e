/* The bounded sample of contents that a dump holds at the user's request, and never otherwise. */
#ifndef GCD_VALUE_SAMPLE_H
#define GCD_VALUE_SAMPLE_H

#include <sys/types.h>

#include "gcdump/heap/heap.h"

#define GCD_MOST_SAMPLES 20000

/* Fills the column GCD_COLUMN_VALUE, and stores the duplicated strings. The heap must have its contents and
 * fields. After a failure the heap holds no values. */
bool gcd_sample_values(gcd_heap *heap, pid_t process, ep_error *error);

#endif
