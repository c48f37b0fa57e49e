#include "tools/gcdump/hints.h"

#include <string.h>

#include "eventpipe/base/error.h"
#include "gcdump/base/remedies.h"

const char *const remedy_flags[GCD_REMEDY_COUNT] = {
    [GCD_TRY_FORCE] = "pass --force",
    [GCD_TRY_SPOOL] = "name it with --spool-dir",
    [GCD_TRY_TWO_SESSIONS] = "--sessions 2",
    [GCD_TRY_BUFFER] = "raise --buffer-size",
    [GCD_TRY_NO_BLOCKING] = "leave out --buffering",
    [GCD_TRY_MEMORY_METHOD] = "use --method memory",
    [GCD_TRY_CORE_METHOD] = "use --method core",
    [GCD_TRY_EVENTS_METHOD] = "use --method events",
    [GCD_TRY_TRACE_ONLY] = "pass --trace-only",
    [GCD_TRY_TIMEOUT] = "raise -t",
    [GCD_TRY_IDLE_TIMEOUT] = "raise --idle-timeout",
    [GCD_TRY_PORT] = "name the socket with --diagnostic-port",
    [GCD_TRY_PID] = "use -p",
    [GCD_TRY_SUDO] = "sudo gcdump collect -p",
    [GCD_TRY_CHOOSE_PID] = "choose one with -p",
    [GCD_TRY_INTERVAL] = "use --interval",
    [GCD_TRY_OTHER_DUMP] = "choose another with --dump N",
    [GCD_TRY_EARLIER_NAMES] = "pass an earlier dump of the same process with --names-from",
    [GCD_TRY_SYMBOLS] = "pass its .dbg file with --symbols",
    [GCD_TRY_SYSROOT] = "name the folder with its files in --sysroot",
    [GCD_TRY_OUTPUT] = "choose another name with -o",
    [GCD_TRY_OTHER_PLACE] = "choose another place with -o",
    [GCD_TRY_MAX_PAUSE] = "raise --max-pause",
    [GCD_TRY_RUN] = "start it as `gcdump run -- COMMAND`",
    [GCD_TRY_VALUES] = "pass --values",
};

static const struct {
    const char *remedy, *hint;
} HINTS[] = {
    {GCD_REMEDY_FORCE, "pass --force"},
    {GCD_REMEDY_SPOOL, "name it with --spool-dir"},
    {GCD_REMEDY_TWO_SESSIONS, "--sessions 2"},
    {GCD_REMEDY_BUFFER, "raise --buffer-size"},
    {GCD_REMEDY_NO_BLOCKING, "leave out --buffering"},
    {GCD_REMEDY_MEMORY_METHOD, "use --method memory"},
    {GCD_REMEDY_CORE_METHOD, "use --method core"},
    {GCD_REMEDY_EVENTS_METHOD, "use --method events"},
    {GCD_REMEDY_TRACE_ONLY, "pass --trace-only"},
    {GCD_REMEDY_TIMEOUT, "raise -t"},
    {GCD_REMEDY_IDLE_TIMEOUT, "raise --idle-timeout"},
    {GCD_REMEDY_PORT, "name the socket with --diagnostic-port"},
    {GCD_REMEDY_PID, "use -p"},
    {GCD_REMEDY_SUDO, "sudo gcdump collect -p"},
    {GCD_REMEDY_CHOOSE_PID, "choose one with -p"},
    {GCD_REMEDY_INTERVAL, "use --interval"},
    {GCD_REMEDY_OTHER_DUMP, "choose another with --dump N"},
    {GCD_REMEDY_EARLIER_NAMES, "pass an earlier dump of the same process with --names-from"},
    {GCD_REMEDY_SYMBOLS, "pass its .dbg file with --symbols"},
    {GCD_REMEDY_SYSROOT, "name the folder with its files in --sysroot"},
    {GCD_REMEDY_OUTPUT, "choose another name with -o"},
    {GCD_REMEDY_OTHER_PLACE, "choose another place with -o"},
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
