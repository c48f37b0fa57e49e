/* The shape of a managed function's frame, from the unwind information that the runtime keeps for it. */
#ifndef GCD_CORECLR_UNWIND_H
#define GCD_CORECLR_UNWIND_H

#include "gcdump/sources/coreclr/methods.h"

/* Registers go by their numbers in instructions. On x64 the return address counts as one more. */
#define GCD_FRAME_REGISTERS 31U
#define GCD_RETURN_ADDRESS 30U

/* As it is between the prologue and the epilogue. The frame ends where its caller's stack pointer is. */
typedef struct gcd_frame_layout {
    bool is_from_frame_pointer; /* Otherwise `size` counts from the stack pointer. */
    uint32_t size;
    uint32_t saved[GCD_FRAME_REGISTERS]; /* How far below the end its caller's value is; 0 if not saved. */
} gcd_frame_layout;

/* False if the information cannot be read, or has a code that the runtime's compilers do not write. */
bool gcd_clr_frame_layout(gcd_clr *clr, const gcd_clr_function *function, gcd_frame_layout *layout);
/* The registers that a native function of x64 pushes first, if it starts as clang's do with a frame pointer.
 */
bool gcd_native_frame_layout(gcd_address_space *space, uint64_t start, gcd_frame_layout *layout);

#endif
