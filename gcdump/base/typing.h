/* For suggesting what a person meant to type. */
#ifndef GCD_TYPING_H
#define GCD_TYPING_H

#include <stddef.h>

/* How many letters were added, dropped, changed or swapped, in any case. Only the first 64 bytes of each text
 * count. */
size_t gcd_edit_distance(const char *one, size_t one_size, const char *other, size_t other_size);

#endif
