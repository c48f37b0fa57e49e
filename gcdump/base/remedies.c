/* What a library tells its caller: notices, and the ways out of a failure. */
#include "gcdump/base/remedies.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/base/observer.h"

/* How a library call tells its caller things that are neither results nor failures. */

void gcd_notify(const gcd_observer *observer, gcd_notice_level level, const char *format, ...)
{
    if (!observer || !observer->notice)
        return;
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    observer->notice(observer->context, level, text);
}

/* The ways out of a failure that take an option of the caller's. */

#define PLACE "{}"

static const struct {
    const char *key, *words;
} REMEDIES[GCD_REMEDY_COUNT] = {
    [GCD_TRY_FORCE] = {"force", "force the dump"},
    [GCD_TRY_SPOOL] = {"spool", "choose it as the spool's folder"},
    [GCD_TRY_TWO_SESSIONS] = {"two_sessions", "a dump through two sessions"},
    [GCD_TRY_BUFFER] = {"buffer", "ask for a larger buffer"},
    [GCD_TRY_NO_BLOCKING] = {"no_blocking", "leave the buffering as it is by default"},
    [GCD_TRY_MEMORY_METHOD] = {"memory_method", "take the dump by the memory method"},
    [GCD_TRY_CORE_METHOD] = {"core_method", "take the dump through a core"},
    [GCD_TRY_EVENTS_METHOD] = {"events_method", "take the dump by the events method"},
    [GCD_TRY_TRACE_ONLY] = {"trace_only", "ask for the trace alone"},
    [GCD_TRY_TIMEOUT] = {"timeout", "raise the limit on the total time"},
    [GCD_TRY_IDLE_TIMEOUT] = {"idle_timeout", "raise the limit on silence"},
    [GCD_TRY_PORT] = {"port", "name the process by its socket"},
    [GCD_TRY_PID] = {"pid", "choose the pid"},
    [GCD_TRY_SUDO] = {"sudo", "use sudo for the pid"},
    [GCD_TRY_CHOOSE_PID] = {"choose_pid", "choose one by its pid"},
    [GCD_TRY_INTERVAL] = {"interval", "watch by the clock"},
    [GCD_TRY_OTHER_DUMP] = {"other_dump", "choose another by its number"},
    [GCD_TRY_EARLIER_NAMES] = {"earlier_names", "take the names from an earlier dump of the same process"},
    [GCD_TRY_SYMBOLS] = {"symbols", "name its symbol file"},
    [GCD_TRY_SYSROOT] = {"sysroot", "name the folder that holds its files"},
    [GCD_TRY_OUTPUT] = {"output", "choose another name for the output"},
    [GCD_TRY_OTHER_PLACE] = {"other_place", "choose another place for the output"},
    [GCD_TRY_MAX_PAUSE] = {"max_pause", "raise the limit on the pause"},
    [GCD_TRY_STREAM] = {"stream", "stream the trace alone"},
    [GCD_TRY_RUN] = {"run", "restart it so that its own user may trace it"},
    [GCD_TRY_ALLOCATIONS] = {"allocations", "sample allocations while collecting"},
};

const char *gcd_remedy_key(gcd_remedy remedy)
{
    return REMEDIES[remedy].key;
}

const char *gcd_remedy_for(const gcd_observer *observer, gcd_remedy remedy)
{
    return observer && observer->remedies ? observer->remedies[remedy] : REMEDIES[remedy].words;
}

/* The place is looked for in the format, since the arguments may hold anything. */
static EP_PRINTF(1, 0) size_t offset_of_place(const char *format, va_list arguments)
{
    char start[sizeof(ep_error){0}.message];
    (void)snprintf(start, sizeof start, "%.*s", (int)(strstr(format, PLACE) - format), format);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    return (size_t)vsnprintf(NULL, 0, start, arguments);
#pragma GCC diagnostic pop
}

bool gcd_advise(ep_error *error, gcd_remedy remedy, const char *format, ...)
{
    if (!error)
        return false;
    char advice[sizeof error->message];
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    (void)vsnprintf(advice, sizeof advice, format, arguments);
    size_t place = offset_of_place(format, again);
    va_end(again);
    va_end(arguments);

    const char *words = REMEDIES[remedy].words;
    const char *separator = *advice == ',' ? "" : "; ";
    size_t used = strlen(error->message), start = used + strlen(separator) + place;
    if (start + strlen(words) >= sizeof error->message)
        return false;
    (void)snprintf(error->message + used, sizeof error->message - used, "%s%.*s%s%s", separator, (int)place,
                   advice, words, advice + place + strlen(PLACE));
    ep_remedy *slot = error->remedies;
    while (slot->code != 0 && slot < &error->remedies[EP_MOST_REMEDIES - 1])
        slot++;
    *slot = (ep_remedy){(unsigned short)remedy, (unsigned short)start, (unsigned short)strlen(words)};
    return false;
}

bool gcd_offers(const ep_error *error, gcd_remedy remedy)
{
    for (size_t i = 0; i < EP_MOST_REMEDIES; i++) {
        if (error->remedies[i].code == remedy)
            return true;
    }
    return false;
}

gcd_message gcd_message_for(const gcd_observer *observer, const ep_error *error)
{
    gcd_message message = {""};
    ep_buffer text = ep_buffer_over(message.text, sizeof message.text - 1);
    size_t done = 0;
    for (size_t i = 0; i < EP_MOST_REMEDIES && error->remedies[i].code != 0; i++) {
        ep_remedy remedy = error->remedies[i];
        ep_buffer_printf(&text, "%.*s%s", (int)(remedy.start - done), error->message + done,
                         gcd_remedy_for(observer, (gcd_remedy)remedy.code));
        done = (size_t)remedy.start + remedy.length;
    }
    ep_buffer_printf(&text, "%s", error->message + done);
    return message;
}
