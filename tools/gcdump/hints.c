#include "tools/gcdump/hints.h"

#include <stdio.h>
#include <string.h>

#include "gcdump/base/remedies.h"
#include "tools/gcdump/console.h"

static const struct {
    const char *remedy, *hint;
} HINTS[] = {
    {GCD_REMEDY_FORCE, "pass --force"},
    {GCD_REMEDY_SPOOL, "name it with --spool-dir"},
    {GCD_REMEDY_TWO_SESSIONS, "--sessions 2"},
    {GCD_REMEDY_BUFFER, "raise --buffer-size"},
    {GCD_REMEDY_NO_BLOCKING, "leave out --buffering"},
    {GCD_REMEDY_MEMORY_METHOD, "use --method memory"},
    {GCD_REMEDY_EVENTS_METHOD, "use --method events"},
    {GCD_REMEDY_TRACE_ONLY, "pass --trace-only"},
    {GCD_REMEDY_TIMEOUT, "raise -t"},
    {GCD_REMEDY_IDLE_TIMEOUT, "raise --idle-timeout"},
    {GCD_REMEDY_PORT, "name the socket with --diagnostic-port"},
    {GCD_REMEDY_PID, "use -p"},
    {GCD_REMEDY_SUDO, "sudo gcdump collect -p"},
    {GCD_REMEDY_CHOOSE_PID, "choose one with -p"},
    {GCD_REMEDY_INTERVAL, "use --interval"},
};

void add_hints(char *text, size_t size)
{
    for (size_t i = 0; i < EP_COUNT_OF(HINTS); i++) {
        size_t old_length = strlen(HINTS[i].remedy);
        size_t new_length = strlen(HINTS[i].hint);
        char *place = text;
        while ((place = strstr(place, HINTS[i].remedy)) && strlen(text) - old_length + new_length < size) {
            memmove(place + new_length, place + old_length, strlen(place + old_length) + 1);
            place = mempcpy(place, HINTS[i].hint, new_length);
        }
    }
}

static void notice(void *context, gcd_notice_level level, const char *text)
{
    (void)context;
    char hinted[2048];
    (void)snprintf(hinted, sizeof hinted, "%s", text);
    add_hints(hinted, sizeof hinted);
    console.notice(console.context, level, hinted);
}

const gcd_observer hinting_console = {.notice = notice};

exit_status fail_with_hints(ep_error *error)
{
    add_hints(error->message, sizeof error->message);
    return fail_with(error);
}
