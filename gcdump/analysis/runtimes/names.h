/* What can be told from the name of a type or a root. */
#ifndef GCD_NAMES_H
#define GCD_NAMES_H

#include <string.h>

#include "gcdump/heap/graph.h"

#define GCD_STATIC_PREFIX "[static var "
#define GCD_UNREACHED_NAME "[unreachable]"

static inline bool gcd_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

/* How much it tells a programmer that objects of a type pile up, from least to most. */
typedef enum gcd_type_role {
    GCD_ROLE_NONE,      /* Not an object's type. */
    GCD_ROLE_PLUMBING,  /* Arrays of references, and the framework's collections and delegates. */
    GCD_ROLE_DATA,      /* Strings, boxes and arrays of numbers. */
    GCD_ROLE_GENERATED, /* Closures and the like. */
    GCD_ROLE_FRAMEWORK, /* Any other type of the framework. */
    GCD_ROLE_LINK,      /* A node of one of the application's own collections. Takes the graph to tell. */
    GCD_ROLE_APPLICATION,
} gcd_type_role;

gcd_type_role gcd_role_of(const gcd_type *type);
bool gcd_is_array(const char *name);
/* A collection as a program declares it, rather than one of its inner parts. */
bool gcd_is_whole_collection(const char *name);
/* Whether it is named as the nodes of home-made collections often are. */
bool gcd_is_named_as_link(const char *name);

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
/* The field in a root such as "[static var Clock.Tick]". All zero for any other name. */
gcd_span gcd_static_field(const char *name);

/* Whether the simple name is in a list parted by spaces. A '*' at the start or end of an item matches any
 * text. */
bool gcd_simple_name_in(const char *name, const char *list);

#endif
