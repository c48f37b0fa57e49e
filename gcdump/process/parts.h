/* What a process and its container take, as /proc and the cgroup show it. */
#ifndef GCD_PROCESS_PARTS_H
#define GCD_PROCESS_PARTS_H

#include <sys/types.h>

#include "eventpipe/base/id_map.h"
#include "gcdump/heap/parts.h"

/* What a process and its container take, as /proc and the cgroup show it. It needs no right to trace the
 * process, and neither stops it nor raises its RSS. */

/* `proc` is where procfs is mounted. What cannot be read is left out. */
void gcd_measure_parts(const char *proc, pid_t pid, gcd_parts *parts);
/* Measures, and puts the result in GCD_PARTS_ATTACHMENT. Pid 0, a process that /proc does not show, has no
 * parts. False when out of memory. */
bool gcd_attach_parts(pid_t pid, gcd_columns *attachments);

#endif
