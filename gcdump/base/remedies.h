/* The ways out of a failure that take an option of the caller's. A library names one by its code and words it
 * so that it suits any caller. The command puts its own flags in that place (tools/gcdump/hints.c). */
#ifndef GCD_REMEDIES_H
#define GCD_REMEDIES_H

#include "gcdump/base/observer.h"

typedef enum gcd_remedy {
    GCD_TRY_FORCE = 1,
    GCD_TRY_SPOOL,
    GCD_TRY_TWO_SESSIONS,
    GCD_TRY_BUFFER,
    GCD_TRY_NO_BLOCKING,
    GCD_TRY_MEMORY_METHOD,
    GCD_TRY_CORE_METHOD,
    GCD_TRY_EVENTS_METHOD,
    GCD_TRY_TRACE_ONLY,
    GCD_TRY_TIMEOUT,
    GCD_TRY_IDLE_TIMEOUT,
    GCD_TRY_PORT,
    GCD_TRY_PID,
    GCD_TRY_SUDO,
    GCD_TRY_CHOOSE_PID,
    GCD_TRY_INTERVAL,
    GCD_TRY_OTHER_DUMP,
    GCD_TRY_EARLIER_NAMES,
    GCD_TRY_SYMBOLS,
    GCD_TRY_SYSROOT,
    GCD_TRY_OUTPUT,
    GCD_TRY_OTHER_PLACE,
    GCD_TRY_MAX_PAUSE,
    GCD_TRY_RUN,
    GCD_TRY_VALUES,
    GCD_REMEDY_COUNT
} gcd_remedy;

/* As ep_error_advise, with the remedy where the format has "{}". Always false.
 *
 *     gcd_advise(error, GCD_TRY_SPOOL, "take a folder with %s free and {}", size);
 */
bool gcd_advise(ep_error *error, gcd_remedy remedy, const char *format, ...) EP_PRINTF(3, 4);
bool gcd_offers(const ep_error *error, gcd_remedy remedy);
/* For scripts: "force", "spool". */
const char *gcd_remedy_key(gcd_remedy remedy);

typedef struct gcd_message {
    char text[2048];
} gcd_message;

/* These two use the observer's words, and accept a NULL one. */
gcd_message gcd_message_for(const gcd_observer *observer, const ep_error *error);
/* For a "%s" of a notice. */
const char *gcd_remedy_for(const gcd_observer *observer, gcd_remedy remedy);

/* Being replaced by the above. */
#define GCD_REMEDY_FORCE "force the dump"
#define GCD_REMEDY_SPOOL "choose it as the spool's folder"
#define GCD_REMEDY_TWO_SESSIONS "a dump through two sessions"
#define GCD_REMEDY_BUFFER "ask for a larger buffer"
#define GCD_REMEDY_NO_BLOCKING "leave the buffering as it is by default"
#define GCD_REMEDY_MEMORY_METHOD "take the dump by the memory method"
#define GCD_REMEDY_CORE_METHOD "take the dump through a core"
#define GCD_REMEDY_EVENTS_METHOD "take the dump by the events method"
#define GCD_REMEDY_TRACE_ONLY "ask for the trace alone"
#define GCD_REMEDY_TIMEOUT "raise the limit on the total time"
#define GCD_REMEDY_IDLE_TIMEOUT "raise the limit on silence"
#define GCD_REMEDY_PORT "name the process by its socket"
#define GCD_REMEDY_PID "choose the pid"
#define GCD_REMEDY_SUDO "use sudo for the pid"
#define GCD_REMEDY_CHOOSE_PID "choose one by its pid"
#define GCD_REMEDY_INTERVAL "watch by the clock"
#define GCD_REMEDY_OTHER_DUMP "choose another by its number"
#define GCD_REMEDY_EARLIER_NAMES "take the names from an earlier dump of the same process"
#define GCD_REMEDY_SYMBOLS "name its symbol file"
#define GCD_REMEDY_SYSROOT "name the folder that holds its files"
#define GCD_REMEDY_OUTPUT "choose another name for the output"
#define GCD_REMEDY_OTHER_PLACE "choose another place for the output"

#endif
