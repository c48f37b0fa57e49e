/* A pipe for createdump to write to, in a way that cannot leave its process stopped. */
#ifndef GCD_CORE_PIPE_H
#define GCD_CORE_PIPE_H

#include "gcdump/collect/target.h"

typedef struct gcd_core_pipe {
    gcd_path_text path; /* As the process sees it. */
    int fd;             /* Gives the bytes, and does not block. The caller closes it. */
    pid_t relay;
} gcd_core_pipe;

/* Without `by_name` the process must be able to reach us: see gcd_child_may_reach_us. With it, the pipe lies
 * in a folder that we share with the process. At the deadline it is closed, whatever we do. */
bool gcd_core_pipe_open(gcd_core_pipe *pipe, const gcd_target *target, bool by_name, uint64_t deadline_ns,
                        ep_error *error);
/* Call it once the descriptor is closed. Nothing of the pipe is left then. */
void gcd_core_pipe_await_end(const gcd_core_pipe *pipe);

/* Whether there is a folder for a pipe by name. */
bool gcd_check_shared_folder(const gcd_target *target, ep_error *error);

#endif
