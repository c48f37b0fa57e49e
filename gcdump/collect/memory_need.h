/* What a dump by events takes from the target's memory. */
#ifndef GCD_MEMORY_NEED_H
#define GCD_MEMORY_NEED_H

#include "gcdump/collect/plan.h"

#define GCD_LEAST_BUFFER (4 * GCD_MB)
/* With less memory free than this, no dump by events is safe. */
#define GCD_LEAST_ROOM (20 * GCD_MB)
/* The part of the free memory that a buffer or a spool may take. The process goes on allocating. */
#define GCD_USABLE_SHARE 0.8

/* The most that the target's buffer can take without harm. */
uint64_t gcd_room_for_buffer(const gcd_situation *situation);
uint64_t gcd_growth_with_buffer(const gcd_situation *situation, uint64_t buffer);
/* Objects, with the figures and what to do, unless there is room with this much in the buffer. */
void gcd_check_memory_need(const gcd_situation *situation, uint64_t buffer, gcd_plan *plan);

#endif
