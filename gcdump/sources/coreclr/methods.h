/* The names of methods, such as "Shop.Cart.OnPriceChanged". See runtime.h for ownership and threads. */
#ifndef GCD_CORECLR_METHODS_H
#define GCD_CORECLR_METHODS_H

#include "gcdump/sources/coreclr/types.h"

/* NULL unless a valid MethodDesc is there. */
const char *gcd_clr_method_name(gcd_clr *clr, uint64_t method_desc);

/* A delegate object's first bytes, which hold the fields that are read. */
#define GCD_CLR_DELEGATE_SIZE 40

/* The method that a delegate calls. NULL for a list of delegates, and where it cannot be told. */
const char *gcd_clr_delegate_method(gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE]);
/* The same in two steps. The first is safe from any thread. */
uint64_t gcd_clr_delegate_code(const gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE]);
const char *gcd_clr_code_name(gcd_clr *clr, uint64_t code);

#endif
