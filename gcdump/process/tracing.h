/* Who may trace a process, and what stands in the way of its own createdump. Nothing here touches it. */
#ifndef GCD_TRACING_H
#define GCD_TRACING_H

#include "gcdump/process/process.h"

/* What would give the caller the right to trace a process. */
typedef enum gcd_way_to_trace {
    GCD_TRACE_NO_WAY,
    GCD_TRACE_BY_CONSENT,      /* Only Yama denies it, which the process can waive. */
    GCD_TRACE_BY_DETACHING,    /* Another has it. */
    GCD_TRACE_BY_CAPABILITIES, /* The caller is root without them. */
    GCD_TRACE_AS_ROOT,
} gcd_way_to_trace;

gcd_way_to_trace gcd_find_way_to_trace(const gcd_process *process);

/* Lets any process of the same user trace the caller, and the programs that it becomes, but not its
 * children. False, with the reason, where Yama cannot be waived. */
bool gcd_consent_to_tracing(ep_error *error);
/* Whether its own user may trace the process only because of that. createdump would take it away. */
bool gcd_has_consented(const gcd_process *process);

/* False, with the reason, if a child of the process could not trace it. */
bool gcd_child_may_trace(const gcd_process *process, ep_error *error);
/* Whether a child of the process could open the caller's descriptors, by the caller's pid in /proc. */
bool gcd_child_may_reach_us(const gcd_process *process);

/* Whether a process beside this one may be reading its standard output, as an editor does a language
 * server's. A terminal, a file, the journal and a container's log do not count. */
bool gcd_output_feeds_another(const gcd_process *process);

#endif
