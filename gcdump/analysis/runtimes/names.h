/* The parts of a type's name. */
#ifndef GCD_NAMES_H
#define GCD_NAMES_H

#include <string.h>

#include "gcdump/heap/graph.h"

bool gcd_is_array(const char *name);

/* dotnet-gcdump confuses square and angle brackets. Names that are equal after this are of one type. */
static inline char gcd_common_bracket(char character)
{
    return (char)(character == '[' ? '<' : character == ']' ? '>' : character);
}

typedef struct gcd_span {
    const char *start;
    size_t size;
} gcd_span;

/* The name without its namespace, outer types and type arguments. */
gcd_span gcd_simple_name(const char *name);
/* "<Name>k__BackingField" is the property Name, and "<name>P" a primary constructor's parameter. */
gcd_span gcd_field_as_written(const char *field);

/* Takes the next word from a list parted by spaces, which may be NULL. False at its end. */
bool gcd_next_word(const char **list, gcd_span *word);
/* A '*' in the pattern matches any text; it has one, or one at each end. */
bool gcd_span_matches(gcd_span name, gcd_span pattern);
/* Whether the name matches an item of such a list. */
bool gcd_span_in(gcd_span name, const char *list);

#endif
