/* Threads that live inside someone else's process. */
#ifndef EP_THREAD_H
#define EP_THREAD_H

#include <pthread.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

/* Starts a joinable thread with every asynchronous signal blocked, so that it never takes one meant for
 * the host. `name` has at most 15 characters. */
bool ep_thread_start(pthread_t *thread, const char *name, void *(*run)(void *), void *argument,
                     ep_error *error);

/* The kernel's id for the calling thread. Safe in a signal handler. */
uint64_t ep_thread_id(void);

/* A condition whose deadlines are on the clock of ep_now_ns. */
void ep_condition_init(pthread_cond_t *condition);
/* pthread_cond_wait on such a condition, up to a time. False when that time has come. */
bool ep_condition_wait_until(pthread_cond_t *condition, pthread_mutex_t *mutex, uint64_t deadline_ns);

/* A signal may cut it short. Safe in a signal handler. */
void ep_sleep_ns(uint64_t duration_ns);

/* A timeout for poll that ends no sooner than that time. UINT64_MAX gives no timeout. */
int ep_milliseconds_until(uint64_t deadline_ns);

#define EP_MILLISECOND_NS UINT64_C(1000000)
#define EP_SECOND_NS UINT64_C(1000000000)

#endif
