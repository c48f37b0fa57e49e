/* What a library needs in someone else's process: descriptors that survive no fork, and settings. */
#include "eventpipe/base/guest.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Descriptors that the child of a fork must not keep. */

/* Above what the limits on sessions, connections and waiting dumps add up to. */
#define MAX_DESCRIPTORS 2048

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int descriptors[MAX_DESCRIPTORS];
static size_t count;

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void in_parent(void)
{
    pthread_mutex_unlock(&lock);
}

static void in_child(void)
{
    while (count > 0)
        close(descriptors[--count]);
    pthread_mutex_unlock(&lock);
}

static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

void ep_descriptors_lock(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    pthread_mutex_lock(&lock);
}

int ep_move_above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

int ep_descriptors_add_and_unlock(int fd)
{
    fd = ep_move_above_standard_streams(fd);
    if (fd >= 0 && count == MAX_DESCRIPTORS) {
        close(fd);
        fd = -1;
        errno = EMFILE;
    }
    if (fd >= 0)
        descriptors[count++] = fd;
    pthread_mutex_unlock(&lock);
    return fd;
}

void ep_descriptor_close(int *fd)
{
    if (*fd < 0)
        return;
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < count; i++) {
        if (descriptors[i] == *fd) {
            descriptors[i] = descriptors[--count];
            break;
        }
    }
    close(*fd);
    pthread_mutex_unlock(&lock);
    *fd = -1;
}

int ep_wakeup_open(void)
{
    return ep_descriptor_open(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
}

void ep_wakeup_send(int wakeup)
{
    int saved = errno;
    eventfd_write(wakeup, 1);
    errno = saved;
}

void ep_wakeup_clear(int wakeup)
{
    eventfd_t sent;
    eventfd_read(wakeup, &sent);
}

/* Settings in the environment. */

static const char *prefixed_setting(const char *prefix, const char *name)
{
    char variable[64];
    (void)snprintf(variable, sizeof variable, "%s%s", prefix, name);
    const char *value = secure_getenv(variable);
    return value && *value ? value : NULL;
}

const char *ep_setting(const char *name)
{
    const char *value = prefixed_setting("DOTNET_", name);
    return value ? value : prefixed_setting("COMPlus_", name);
}

const char *ep_trimmed(char *text)
{
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    while (isspace((unsigned char)*text))
        text++;
    return text;
}
