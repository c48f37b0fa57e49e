/* The static and thread-static fields that hold objects. See runtime.h for ownership and threads. */
#ifndef GCD_CORECLR_STATICS_H
#define GCD_CORECLR_STATICS_H

#include "gcdump/sources/coreclr/types.h"

typedef struct gcd_clr_static {
    const gcd_clr_type *owner; /* If it is collectible, the static is no root. */
    const char *name;          /* As the programmer wrote it. */
    const char *raw_name;      /* As compiled, and as the runtime's events give it. */
    uint64_t slot;             /* Where the reference is. */
    uint64_t object;           /* Not 0. A struct's is its box. */
    gcd_clr_thread thread;     /* All zero unless it is a thread static. */
} gcd_clr_static;

/* Those of every loaded type, generic ones too, as they are in the address space now. The caller frees the
 * array. Types are read from the runtime's own tables, so only the slots need a stopped process. */
bool gcd_clr_statics(gcd_clr *clr, gcd_clr_static **statics, size_t *count, ep_error *error);

/* From .NET 9 on, the object array that keeps a thread's statics alive. No handle holds it, so it is a root
 * of its own. 0 if there is none. */
uint64_t gcd_clr_thread_statics_root(gcd_clr *clr, const gcd_clr_thread *thread);

#endif
