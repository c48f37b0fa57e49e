/* What a library needs in someone else's process: descriptors that survive no fork, and settings. */
#ifndef EP_BASE_GUEST_H
#define EP_BASE_GUEST_H

/* Descriptors that the child of a fork must not keep. Close-on-exec is not enough: a child that never
 * execs would withhold a stream's end from its client, and pin a spool's disk space. */

/* Evaluates a call that opens a descriptor, with no fork in between, and gives the descriptor or -1 with
 * errno set. Release it with ep_descriptor_close. */
#define ep_descriptor_open(call) (ep_descriptors_lock(), ep_descriptors_add_and_unlock(call))

void ep_descriptors_lock(void);
int ep_descriptors_add_and_unlock(int fd);

/* Sets *fd to -1, and accepts that. */
void ep_descriptor_close(int *fd);

/* A host that has closed its standard streams may still print to them. Gives the descriptor to use instead of
 * `fd`, or -1 with errno set. ep_descriptor_open does this itself. */
int ep_move_above_standard_streams(int fd);

/* An eventfd that wakes a thread out of poll. Sending is safe in a signal handler. */
int ep_wakeup_open(void);
void ep_wakeup_send(int wakeup);
void ep_wakeup_clear(int wakeup);

/* Settings in the environment. */

/* DOTNET_<name>, or else COMPlus_<name>. NULL if both are unset or empty, and in a setuid program. */
const char *ep_setting(const char *name);

/* Cuts the spaces off the end of a value, and returns its start without them. */
const char *ep_trimmed(char *text);

#endif
