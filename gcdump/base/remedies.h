/* The ways out of a failure that take an option of the caller's. A library names one by its code and words it
 * so that it suits any caller. The command puts its own flags in that place (tools/gcdump/console.c). */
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
    GCD_TRY_STREAM,
    GCD_TRY_ALLOCATIONS,
    GCD_REMEDY_COUNT
} gcd_remedy;

/* As ep_error_advise, with the remedy where the format has "{}". Advice that starts with a comma goes on with
 * the last clause. Always false.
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

#endif
