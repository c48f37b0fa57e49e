/* Takes a dump by the runtime's events, into a spool, with as many attempts as that needs. */
#ifndef GCD_RECORDING_H
#define GCD_RECORDING_H

#include "gcdump/collect/capture.h"
#include "gcdump/collect/forecast.h"

typedef struct gcd_recording {
    gcd_forecast forecast;
    gcd_process_facts process;
    gcd_capture capture;
    unsigned attempts;
} gcd_recording;

/* Starts from recording->forecast and ->process, which have been accepted, and leaves the fullest attempt
 * there. On failure the spool has been closed. */
bool gcd_record_trace(gcd_target *target, const gcd_collect_options *options, gcd_recording *recording,
                      ep_error *error);

bool gcd_arrived_whole(const gcd_trace_progress *progress);

#endif
