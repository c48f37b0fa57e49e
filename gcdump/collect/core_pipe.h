/* A pipe for createdump to write to, in a way that cannot leave its process stopped. */
#ifndef GCD_CORE_PIPE_H
#define GCD_CORE_PIPE_H

#include <pthread.h>

#include "gcdump/collect/target.h"

typedef struct gcd_core_pipe {
    gcd_path_text path; /* As the process sees it. */
    int fd;             /* Gives the bytes, and does not block. The caller closes it. */
    pid_t relay;
    pthread_t keeper;
    int parent;    /* Of the folder of a pipe by name; otherwise -1. */
    char name[32]; /* Of that folder. */
} gcd_core_pipe;

/* Without `by_name` the process must be able to reach us: see gcd_child_may_reach_us. With it, the pipe lies
 * in a folder that we share with the process. At the deadline it is closed, whatever we do. The struct must
 * stay where it is. */
bool gcd_core_pipe_open(gcd_core_pipe *pipe, const gcd_target *target, bool by_name, uint64_t deadline_ns,
                        ep_error *error);
/* Call it once the descriptor is closed. Nothing of the pipe is left then. */
void gcd_core_pipe_await_end(const gcd_core_pipe *pipe);

/* Lets the process go on if its createdump waits at a pipe that an earlier gcdump left behind. */
void gcd_release_abandoned_pipes(const gcd_target *target);

/* Whether there is a folder for a pipe by name. */
bool gcd_check_shared_folder(const gcd_target *target, ep_error *error);

#endif
