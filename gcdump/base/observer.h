/* How a library call tells its caller things that are neither results nor failures. */
#ifndef GCD_OBSERVER_H
#define GCD_OBSERVER_H

#include "eventpipe/base/error.h"

typedef enum gcd_notice_level {
    GCD_DETAIL,   /* For those who asked for more. */
    GCD_PROGRESS, /* Replaces the last one; may come many times a second. */
    GCD_NOTICE,
    GCD_WARNING,
} gcd_notice_level;

typedef struct gcd_observer {
    /* The text is borrowed for the call, and may quote untrusted text. */
    void (*notice)(void *context, gcd_notice_level level, const char *text);
    void *context;
    const char *const *remedies; /* The caller's own words for each gcd_remedy; or NULL. */
} gcd_observer;

/* Accepts a NULL observer. */
void gcd_notify(const gcd_observer *observer, gcd_notice_level level, const char *format, ...)
    EP_PRINTF(3, 4);

#endif
