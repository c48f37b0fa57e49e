/* The runtime's map of compiled code. See runtime.h for ownership and threads. */
#ifndef GCD_CORECLR_CODE_H
#define GCD_CORECLR_CODE_H

#include "gcdump/sources/coreclr/methods.h"

/* The main body of a method, or one of its exception handlers. */
typedef struct gcd_clr_function {
    const gcd_clr_method *method;
    uint64_t method_start; /* Of this compilation of the method. */
    uint64_t start;
    uint64_t unwind_info;
} gcd_clr_function;

/* False if the map cannot be read. */
bool gcd_clr_has_code_map(gcd_clr *clr);
/* False if the address is in no managed method. It reads nothing unless the address is near code. */
bool gcd_clr_function_at(gcd_clr *clr, uint64_t address, gcd_clr_function *function);
/* The MethodDesc of the precompiled method that starts at the address, or 0. */
uint64_t gcd_clr_precompiled_method(gcd_clr *clr, uint64_t address);

#endif
