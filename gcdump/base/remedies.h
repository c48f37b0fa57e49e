/* What a library's message tells the user to do, where an option of the caller's does it. The words suit
 * any caller; the command replaces them with its own flags (tools/gcdump/hints.c). */
#ifndef GCD_REMEDIES_H
#define GCD_REMEDIES_H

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
