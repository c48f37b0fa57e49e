/* Stops every thread of another process for a moment, in a way that cannot leave it stopped. */
#ifndef GCD_STOP_H
#define GCD_STOP_H

#include <stddef.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"
#include "gcdump/sources/core/registers.h"

/* The process runs on by itself once this long has passed without a renewal. */
#define GCD_STOP_LEASE_MS 1000
#define GCD_MAX_STOPPED_THREADS 65536U

typedef struct gcd_stop {
    const gcd_registers *threads; /* Valid until the end of the stop. */
    size_t thread_count;
    uint64_t pause_ns; /* Set by the end, and by a failure to begin. */

    pid_t tracer;
    int channel;
    struct gcd_stop_record *record;
} gcd_stop;

/* Whether the process may be traced. It stops no thread. */
bool gcd_stop_is_allowed(pid_t pid, ep_error *error);

/* Forks, so keep large memory out of the child with MADV_DONTFORK. The process runs on after `most_ns`,
 * however often the stop is renewed; 0 is no limit. EP_E_TIMEOUT says that a thread did not stop in time, and
 * another try may succeed. After a failure the process runs, and there is nothing to end. */
bool gcd_stop_begin(gcd_stop *stop, pid_t pid, uint64_t most_ns, ep_error *error);
/* Any thread may call it. False if the process is running again. */
bool gcd_stop_renew(const gcd_stop *stop);
/* Lets the process run. False if it did so earlier, in which case nothing that was read is consistent. */
bool gcd_stop_end(gcd_stop *stop);

#endif
