/* The handle of an object that was handed to native code through ComWrappers is a root only while native code
 * counts a reference to the wrapper. */
#ifndef GCD_CORECLR_COM_WRAPPERS_H
#define GCD_CORECLR_COM_WRAPPERS_H

#include "gcdump/sources/coreclr/runtime.h"

/* What has been found out so far. Set `clr`, and zero the rest. */
typedef struct gcd_com_wrappers {
    gcd_clr *clr;
    uint64_t sync_table;
    uint32_t map_offset;
    unsigned searches;
} gcd_com_wrappers;

/* False if the handle's wrapper cannot be found. */
bool gcd_com_wrapper_count(gcd_com_wrappers *wrappers, uint64_t handle, uint64_t object, uint64_t *count);

#endif
