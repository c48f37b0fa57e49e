/* Methods, and the code that the runtime has made or loaded for them. See runtime.h for ownership and
 * threads. The process need not be stopped: what is half made gives NULL. */
#ifndef GCD_CORECLR_METHODS_H
#define GCD_CORECLR_METHODS_H

#include "gcdump/sources/coreclr/types.h"

#define GCD_NO_IL_OFFSET UINT32_MAX

typedef struct gcd_clr_method {
    uint64_t address;          /* Of its MethodDesc. */
    const char *name;          /* "Shop.Cart.OnPriceChanged"; NULL if it cannot be read. */
    const gcd_clr_type *owner; /* Its module is the method's. */
    uint32_t row;    /* In the MethodDef table; 0 for a dynamic method or a stub of the runtime's. */
    bool is_generic; /* It has type arguments of its own. */
} gcd_clr_method;

/* NULL unless a valid MethodDesc is there. */
const gcd_clr_method *gcd_clr_method_at(gcd_clr *clr, uint64_t method_desc);
const char *gcd_clr_method_name(gcd_clr *clr, uint64_t method_desc);
/* NULL past the last and for a pointer. */
const gcd_clr_type *gcd_clr_method_argument(gcd_clr *clr, const gcd_clr_method *method, uint32_t index);

/* Where the statement at that address starts in its method's IL, or GCD_NO_IL_OFFSET. In optimized code it is
 * as near as the JIT noted, and inlined code counts as its call. */
uint32_t gcd_clr_il_offset(gcd_clr *clr, uint64_t address);

/* The first bytes of an object that will call a method: a delegate, or the saved state of a method that is
 * suspended by the runtime's own async. They hold the fields that are read. */
#define GCD_CLR_DELEGATE_SIZE 40

/* The method's name. NULL for a list of delegates, and where it cannot be told. */
const char *gcd_clr_delegate_method(gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE]);
/* The same in two steps. The first is safe from any thread, and gives a key for the second. */
uint64_t gcd_clr_callee_key(const gcd_clr *clr, const gcd_clr_type *type,
                            const uint8_t object[GCD_CLR_DELEGATE_SIZE]);
const gcd_clr_method *gcd_clr_callee(gcd_clr *clr, uint64_t key);
/* The address at which a suspended method goes on; 0 for a delegate's key. */
uint64_t gcd_clr_resume_address(gcd_clr *clr, uint64_t key);

/* The runtime's map of compiled code. See runtime.h for ownership and threads. */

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

#endif
