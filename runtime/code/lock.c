#include "runtime/code/lock.h"

#include <pthread.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_handlers_once = PTHREAD_ONCE_INIT;

static void lock_before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void add_fork_handlers(void)
{
    pthread_atfork(lock_before_fork, gcrt_code_unlock, gcrt_code_unlock);
}

void gcrt_code_lock(void)
{
    pthread_once(&fork_handlers_once, add_fork_handlers);
    pthread_mutex_lock(&lock);
}

void gcrt_code_unlock(void)
{
    pthread_mutex_unlock(&lock);
}
