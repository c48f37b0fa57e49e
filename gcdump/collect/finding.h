/* From a pid, a name or a port in the options to a target's process and socket. It sends no command. */
#ifndef GCD_FINDING_H
#define GCD_FINDING_H

#include "gcdump/collect/target.h"

/* Readies target->client, and sets target->process where the options name one that is no router. */
bool gcd_find_server(gcd_target *target, const gcd_collect_options *options, ep_error *error);
/* Sets target->process alone. */
bool gcd_find_process(gcd_target *target, const gcd_collect_options *options, ep_error *error);
/* Makes this the target's process and watches for its end, if /proc shows it. */
void gcd_adopt_process(gcd_target *target, pid_t pid);

#endif
