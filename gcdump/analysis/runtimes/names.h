/* The parts of a type's name. */
#ifndef GCD_NAMES_H
#define GCD_NAMES_H

#include <string.h>

#include "gcdump/base/spelling.h"
#include "gcdump/heap/graph.h"

bool gcd_is_array(const char *name);

/* The name without its namespace, outer types and type arguments. */
gcd_span gcd_simple_name(const char *name);

/* Takes the next word from a list parted by spaces, which may be NULL. False at its end. */
bool gcd_next_word(const char **list, gcd_span *word);
/* A '*' in the pattern matches any text; it has one, or one at each end. */
bool gcd_span_matches(gcd_span name, gcd_span pattern);
/* Whether the name matches an item of such a list. */
bool gcd_span_in(gcd_span name, const char *list);

#endif
