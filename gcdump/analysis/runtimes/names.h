/* The parts of a type's name. */
#ifndef GCD_NAMES_H
#define GCD_NAMES_H

#include <string.h>

#include "gcdump/heap/graph.h"

static inline bool gcd_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* How much it tells that objects of a type accumulate, from least to most. */
typedef enum gcd_role {
    GCD_ROLE_NONE,      /* Not objects. */
    GCD_ROLE_CONTAINER, /* Collections, their parts, and delegates. */
    GCD_ROLE_DATA,
    GCD_ROLE_FOREIGN_CLOSURE,
    GCD_ROLE_FOREIGN, /* The runtime's or a library's. */
    GCD_ROLE_CLOSURE,
    GCD_ROLE_LINK, /* The application's objects that link to one another, as a list's nodes do. */
    GCD_ROLE_UNKNOWN,
    GCD_ROLE_APPLICATION,
    GCD_ROLE_WAITING, /* An async method of the application's, unless an object that accumulates owns it. */
} gcd_role;

/* Until the report has moved to gcd_owner_of_type. */
gcd_role gcd_role_of(const gcd_type *type);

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
/* Whether the name is in such a list. A '*' in an item matches any text; an item has one, or one at each end.
 */
bool gcd_span_in(gcd_span name, const char *list);

#endif
