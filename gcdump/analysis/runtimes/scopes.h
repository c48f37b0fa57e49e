/* Namespaces and modules, which are both names with dots in them. */
#ifndef GCD_SCOPES_H
#define GCD_SCOPES_H

#include "gcdump/analysis/runtimes/names.h"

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
