/* The names that compilers give to the fields behind properties and variables. */
#ifndef GCD_WRITTEN_NAME_H
#define GCD_WRITTEN_NAME_H

#include "eventpipe/base/text.h"

/* The part of a field's name that the programmer wrote: "Total" of "<Total>k__BackingField". All of it for an
 * ordinary field, and for one that stands for nothing in the source. */
ep_text gcd_written_name(const char *raw_name);

#endif
