/* What a process and its container take, as /proc and the cgroup show it. It needs no right to trace the
 * process, and neither stops it nor raises its RSS. */
#ifndef GCD_PROCESS_PARTS_H
#define GCD_PROCESS_PARTS_H

#include <sys/types.h>

#include "eventpipe/base/id_map.h"
#include "gcdump/heap/parts.h"

/* The most anonymous memory in use in any one range of writable addresses that has no gap. No object's
 * contents can be larger. It takes only the right to see the process's mappings; 0 without that. */
uint64_t gcd_process_largest_range(pid_t pid);

/* `proc` is where procfs is mounted. What cannot be read is left out. Returns the largest range, since the
 * kernel walks all of a process's pages for either. */
uint64_t gcd_measure_parts(const char *proc, pid_t pid, gcd_parts *parts);
/* Measures, and puts the result in GCD_PARTS_ATTACHMENT. Pid 0, a process that /proc does not show, has no
 * parts. False when out of memory. */
bool gcd_attach_parts(pid_t pid, gcd_columns *attachments, uint64_t *largest_range);

#endif
