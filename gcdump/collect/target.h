/* A process that we have found and spoken to, ready to be dumped any number of times. */
#ifndef GCD_TARGET_H
#define GCD_TARGET_H

#include "gcdump/collect/estimate.h"
#include "gcdump/collect/poller.h"
#include "gcdump/heap/facts.h"
#include "gcdump/process/process.h"
#include "gcdump/process/socket_search.h"
#include "gcdump/sources/coreclr/heap/early_copy.h"

typedef struct gcd_target {
    gcd_process process; /* All zero if /proc does not show it. */
    uint64_t start_key;  /* Tells it from a later process with the same pid. */
    gcd_exit_watch exit_watch;
    gcd_process_runtime runtime;
    const gcd_behaviour *behaviour;
    gcd_earlier_dump earlier; /* The last whole one by events. */
    gcd_collect_method earlier_method;
    uint64_t largest_range; /* From when the parts have been measured until the first plan; otherwise 0. */
    ep_error no_socket;     /* Why it cannot be spoken to, if only its memory can be read. */
    bool has_made_collectible;
    bool behind_router;
    bool is_elsewhere; /* It says that it does not run on Linux, so no cgroup of this machine holds it. */
    bool is_gone; /* Of a process that /proc does not show: its socket is dead, or has another runtime. */
    uint8_t cookie[EP_IPC_COOKIE_SIZE];
    int turn; /* -1 unless it is ours. */
    struct gcd_sampler *sampler;
    bool tried_naming;
    gcd_early_copy *early_copy; /* From the end of a dump by events until it has been named; or NULL. */
    gcd_process_facts facts;    /* Its identity. The figures belong to each dump. */
    gcd_socket_place socket;
    bool had_other_clients; /* Or may have had: their sessions may still be ending. */
    ep_ipc_client client;
    gcd_poller poller;
} gcd_target;

/* Causes no collection. The options are borrowed until the close, and their timeout starts now. */
gcd_target *gcd_target_open(const gcd_collect_options *options, ep_error *error);
/* For a target that has never been sampled; otherwise see gcd_target_close. */
void gcd_target_free(gcd_target *target);

static inline void gcd_target_drop_copy(gcd_target *target)
{
    gcd_early_copy_free(target->early_copy);
    target->early_copy = NULL;
}

/* The server takes one command at a time, so an answer shows that it is done with the one before. */
bool gcd_target_await_server(gcd_target *target, ep_error *error);

/* Waits until no other gcdump, in any container, is dumping the process. A turn ends with its holder. */
bool gcd_target_await_turn(gcd_target *target, ep_error *error);
void gcd_target_end_turn(gcd_target *target);

/* Reads target->process anew. False if the process has ended. */
bool gcd_target_refresh(gcd_target *target);
/* The same, and it asks a process that /proc does not show. */
bool gcd_target_lives(gcd_target *target);
/* The same question after its connection broke, when its end may take another moment to show. */
bool gcd_target_has_ended(gcd_target *target);
/* Fills the error with the news of that end. `when` is "during the dump", or the like. */
void gcd_target_explain_ending(const gcd_target *target, const char *when, ep_error *error);

bool gcd_is_lost_contact(const ep_error *error);
/* Puts a failure to talk to the target into the user's terms. */
void gcd_target_explain(gcd_target *target, ep_error *error);

/* From a pid, a name or a port in the options to a target's process and socket. It sends no command. */

/* Readies target->client, and sets target->process where the options name one that is no router. */
bool gcd_find_server(gcd_target *target, const gcd_collect_options *options, ep_error *error);
/* Sets target->process alone. */
bool gcd_find_process(gcd_target *target, const gcd_collect_options *options, ep_error *error);
/* Makes this the target's process and watches for its end, if /proc shows it. */
void gcd_adopt_process(gcd_target *target, pid_t pid);

/* Says why a process cannot be reached, and what to do about it. Each call fills the error. */

void gcd_explain_no_process(pid_t pid, ep_error *error);
/* Takes what gcd_socket_find gave. */
void gcd_explain_no_socket(const gcd_process *process, gcd_socket_state state, const gcd_socket_place *place,
                           ep_error *error);
void gcd_explain_no_access(const gcd_process *process, ep_error *error);

#endif
