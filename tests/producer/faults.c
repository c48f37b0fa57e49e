#include "tests/producer/faults.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

/* Everything here is relaxed, so that it orders no two threads and hides no race from ThreadSanitizer. */
#define LOAD(variable) atomic_load_explicit(variable, memory_order_relaxed)
#define STORE(variable, value) atomic_store_explicit(variable, value, memory_order_relaxed)
#define ADD(variable, value) atomic_fetch_add_explicit(variable, value, memory_order_relaxed)
#define MAX_BLOCKS 2048

static _Thread_local bool exempt;
static _Thread_local size_t calls[FAULT_KIND_COUNT];
static atomic_long countdown[FAULT_KIND_COUNT];
static atomic_bool struck, mangling;
static atomic_uint send_delay_ms;
static _Atomic(void *) blocks[MAX_BLOCKS];
static atomic_long block_count;

__attribute__((constructor)) static void exempt_main_thread(void)
{
    exempt = true;
}

void faults_exempt_this_thread(bool is_exempt)
{
    exempt = is_exempt;
}

void faults_fail_nth(fault_kind kind, size_t nth)
{
    STORE(&countdown[kind], (long)nth);
}

void faults_mangle_transfers(void)
{
    STORE(&mangling, true);
}

void faults_delay_sends(unsigned milliseconds)
{
    STORE(&send_delay_ms, milliseconds);
}

bool faults_clear(void)
{
    for (size_t kind = 0; kind < FAULT_KIND_COUNT; kind++)
        STORE(&countdown[kind], 0);
    STORE(&mangling, false);
    STORE(&send_delay_ms, 0);
    return atomic_exchange_explicit(&struck, false, memory_order_relaxed);
}

size_t faults_calls_on_this_thread(fault_kind kind)
{
    return calls[kind];
}

size_t faults_live_blocks(void)
{
    return (size_t)LOAD(&block_count);
}

static bool fails(fault_kind kind, int cause)
{
    calls[kind]++;
    if (exempt || ADD(&countdown[kind], -1) != 1)
        return false;
    STORE(&struck, true);
    errno = cause;
    return true;
}

static bool is_interrupted(size_t *size)
{
    static _Thread_local unsigned turn;
    if (exempt || !LOAD(&mangling))
        return false;
    turn++;
    *size = *size > 1 ? 1 + (size_t)turn * 7919 % (*size - 1) : *size;
    errno = EINTR;
    return turn % 2 == 1;
}

static bool replace_block(void *old, void *new)
{
    for (size_t i = 0; i < MAX_BLOCKS; i++) {
        void *expected = old;
        if (LOAD(&blocks[i]) == old &&
            atomic_compare_exchange_strong_explicit(&blocks[i], &expected, new, memory_order_relaxed,
                                                    memory_order_relaxed))
            return true;
    }
    return false;
}

/* Addresses are kept inverted, or LeakSanitizer would take them for references. */
static void *hidden(const void *block)
{
    return (void *)~(size_t)block;
}

static void *acquired(void *block)
{
    if (block && block != MAP_FAILED && !exempt && replace_block(NULL, hidden(block)))
        ADD(&block_count, 1);
    return block;
}

static void released(void *block)
{
    if (block && LOAD(&block_count) > 0 && replace_block(hidden(block), NULL))
        ADD(&block_count, -1);
}

#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : acquired(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : acquired(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
    if (fails(FAULT_MEMORY, ENOMEM))
        return NULL;
    released(block);
    return acquired(__real_realloc(block, size));
}

WRAP(char *, strdup, const char *text)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : acquired(__real_strdup(text));
}

__attribute__((weak)) void *__wrap_reallocarray(void *block, size_t count, size_t size);
WRAP(void *, reallocarray, void *block, size_t count, size_t size)
{
    if (fails(FAULT_MEMORY, ENOMEM))
        return NULL;
    released(block);
    return acquired(__real_reallocarray(block, count, size));
}

WRAP(char *, strndup, const char *text, size_t size)
{
    return fails(FAULT_MEMORY, ENOMEM) ? NULL : acquired(__real_strndup(text, size));
}

WRAP(int, vasprintf, char **text, const char *format, va_list arguments)
{
    int length = fails(FAULT_MEMORY, ENOMEM) ? -1 : __real_vasprintf(text, format, arguments);
    if (length >= 0)
        acquired(*text);
    return length;
}

WRAP(int, asprintf, char **text, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int length = __wrap_vasprintf(text, format, arguments);
    va_end(arguments);
    return length;
}

WRAP(void, free, void *block)
{
    released(block);
    __real_free(block);
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fails(FAULT_MEMORY, ENOMEM)
               ? MAP_FAILED
               : acquired(__real_mmap64(address, size, protection, flags, fd, offset));
}

WRAP(int, munmap, void *address, size_t size)
{
    released(address);
    return __real_munmap(address, size);
}

WRAP(int, open64, const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(arguments, mode_t) : 0;
    va_end(arguments);
    return fails(FAULT_RESOURCE, EMFILE) ? -1 : __real_open64(path, flags, mode);
}

WRAP(int, accept4, int socket, struct sockaddr *address, socklen_t *size, int flags)
{
    return fails(FAULT_RESOURCE, EMFILE) ? -1 : __real_accept4(socket, address, size, flags);
}

WRAP(int, eventfd, unsigned count, int flags)
{
    return fails(FAULT_RESOURCE, EMFILE) ? -1 : __real_eventfd(count, flags);
}

WRAP(int, pthread_create, pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
     void *argument)
{
    return fails(FAULT_RESOURCE, EAGAIN) ? EAGAIN : __real_pthread_create(thread, attributes, run, argument);
}

WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t size, off_t offset)
{
    return fails(FAULT_SPOOL_WRITE, ENOSPC) || is_interrupted(&size)
               ? -1
               : __real_pwrite64(fd, bytes, size, offset);
}

WRAP(ssize_t, pread64, int fd, void *bytes, size_t size, off_t offset)
{
    return fails(FAULT_SPOOL_READ, EIO) || is_interrupted(&size) ? -1
                                                                 : __real_pread64(fd, bytes, size, offset);
}

WRAP(ssize_t, send, int socket, const void *bytes, size_t size, int flags)
{
    if (!exempt && LOAD(&send_delay_ms))
        usleep(LOAD(&send_delay_ms) * 1000);
    return fails(FAULT_SEND, ENOBUFS) || is_interrupted(&size) ? -1 : __real_send(socket, bytes, size, flags);
}

WRAP(ssize_t, recv, int socket, void *bytes, size_t size, int flags)
{
    return is_interrupted(&size) ? -1 : __real_recv(socket, bytes, size, flags);
}
