#include "eventpipe/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static EP_PRINTF(2, 0) void append_formatted(ep_error *error, const char *format, va_list arguments)
{
    size_t used = strlen(error->message);
    (void)vsnprintf(error->message + used, sizeof error->message - used, format, arguments);
}

static void append(ep_error *error, const char *text)
{
    strncat(error->message, text, sizeof error->message - strlen(error->message) - 1);
}

/* glibc's strerror_r returns the text, and POSIX's a status. */
static const char *text_of_errno(int number, char *scratch, size_t size)
{
#ifdef __GLIBC__
    return strerror_r(number, scratch, size);
#else
    (void)strerror_r(number, scratch, size);
    return scratch;
#endif
}

void ep_error_set(ep_error *error, ep_status status, const char *format, ...)
{
    if (!error)
        return;
    /* Built aside, because an argument may be the old message. */
    ep_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    *error = fresh;
}

void ep_error_set_errno(ep_error *error, const char *format, ...)
{
    if (!error)
        return;
    ep_error fresh = {.status = errno == ENOMEM ? EP_E_MEMORY : EP_E_SYSTEM, .system_error = errno};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    char scratch[128] = "";
    append(&fresh, ": ");
    append(&fresh, text_of_errno(fresh.system_error, scratch, sizeof scratch));
    *error = fresh;
}

void ep_error_prefix(ep_error *error, const char *format, ...)
{
    if (!error)
        return;
    ep_error fresh = {.status = error->status, .system_error = error->system_error};
    va_list arguments;
    va_start(arguments, format);
    append_formatted(&fresh, format, arguments);
    va_end(arguments);
    append(&fresh, ": ");
    size_t shift = strlen(fresh.message);
    append(&fresh, error->message);
    for (size_t i = 0; i < EP_MOST_REMEDIES; i++) {
        ep_remedy remedy = error->remedies[i];
        remedy.start = (unsigned short)(remedy.start + shift);
        if (remedy.code != 0 && remedy.start + remedy.length < (int)sizeof fresh.message)
            fresh.remedies[i] = remedy;
    }
    *error = fresh;
}

void ep_error_advise(ep_error *error, const char *format, ...)
{
    if (!error)
        return;
    append(error, "; ");
    va_list arguments;
    va_start(arguments, format);
    append_formatted(error, format, arguments);
    va_end(arguments);
}
