/* Descriptors that the child of a fork must not keep. Close-on-exec is not enough: a child that never
 * execs would withhold a stream's end from its client, and pin a spool's disk space. */
#ifndef EP_DESCRIPTORS_H
#define EP_DESCRIPTORS_H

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

#endif
