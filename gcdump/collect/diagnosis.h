/* Says why a process cannot be reached, and what to do about it. Each call fills the error. */
#ifndef GCD_DIAGNOSIS_H
#define GCD_DIAGNOSIS_H

#include "gcdump/process/socket_search.h"

void gcd_explain_no_process(pid_t pid, ep_error *error);
/* Takes what gcd_socket_find gave. */
void gcd_explain_no_socket(const gcd_process *process, gcd_socket_state state, const gcd_socket_place *place,
                           ep_error *error);
void gcd_explain_no_access(const gcd_process *process, ep_error *error);

#endif
