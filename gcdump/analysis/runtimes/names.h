/* The parts of a type's name, and scopes: namespaces and modules, which are both names with dots in them. */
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

/* "Shop.Core" for "/app/Shop.Core.dll". */
gcd_span gcd_module_name(const char *path);
/* Empty for a type in no namespace, and for a nested type as CoreCLR's events name it. */
gcd_span gcd_namespace_of(const char *type_name);
/* "Shop" for "Shop.Core", but two parts if the first is among `vendors`. */
gcd_span gcd_product_of(gcd_span scope, const char *vendors);
/* Whether `scope` is `outer` or lies inside it. */
bool gcd_scope_within(gcd_span scope, gcd_span outer);
/* The length of the longest scope that it is within, in a list parted by spaces; 0 if there is none. */
size_t gcd_scope_in(gcd_span scope, const char *list);

#endif
