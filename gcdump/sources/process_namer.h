/* The names that a live .NET process can add to its dump. */
#ifndef GCD_PROCESS_NAMER_H
#define GCD_PROCESS_NAMER_H

#include <sys/types.h>

#include "gcdump/base/observer.h"
#include "gcdump/heap/namer.h"
#include "gcdump/sources/coreclr/heap/early_copy.h"

/* Call it once the pause has ended, and for each dump anew. It does not stop the process. Where there are no
 * names to be had it gives no namer, and one notice that says why. The copy is optional,
 * and borrowed. */
gcd_open_namer gcd_open_process_namer(pid_t pid, const gcd_early_copy *copy, const gcd_observer *observer);

#endif
