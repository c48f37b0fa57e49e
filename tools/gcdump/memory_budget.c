/* The invariant: all the memory that we have been promised, touched or not, fits in the room, with a reserve
 * for the cgroup's other processes. So no page fault of ours can reach the limit, however late we next run.
 *
 * The linker sends our allocations and writes through the wrappers below (tools/make/command.mk). They spend
 * a credit, and whoever finds it spent reviews the room before going on. A thread reviews it too, since the
 * service may grow, and since a shared library's calls pass no wrapper.
 *
 * A failed review ends the process. A failed allocation might instead be taken for a part that can be left
 * out. Our files have no names until they are whole, so none is left behind. */
#include "tools/gcdump/memory_budget.h"

#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/procfs.h"
#include "tools/gcdump/console.h"

#define MB (UINT64_C(1) << 20)
#define STEP MB /* The least credit, and the most that is written at once. */
#define LEAST_RESERVE (4 * MB)
#define USUAL_RESERVE (16 * MB)
#define SIZE_OF_A_SHELL (8 * MB)
#define THREAD_STACK MB /* A stack counts as promised, and the usual 8 MB are never used. */

enum {
    CREDIT_PART = 16, /* Of what is left. */
    ATTEMPTS = 3,
    /* The watcher sleeps for as long as it would take to fill what is left at this speed. */
    BYTES_PER_MICROSECOND = 4000,
    SHORTEST_SLEEP_MICROSECONDS = 10000,
    LONGEST_SLEEP_MICROSECONDS = 250000,
};

static struct {
    bool is_on;
    _Atomic int64_t credit;
    _Atomic uint64_t in_memory_files, unsynced; /* Bytes written to tmpfs, and lately to disks. */
    _Atomic uint64_t left, most_unsynced;       /* At the last review. */
    pthread_mutex_t lock;                       /* For a review, and for the rest. */
    uint64_t promised_at_start;                 /* Libraries' data, of which little is ever touched. */
    uint64_t reserve, reserve_bound;
    uint64_t tried;        /* How much we may hold in all before hidden limits must be tried again. */
    gcd_memory_room trial; /* The last of those trials. */
} budget = {.lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool is_reviewing;

/* Reviews. */

typedef struct standing {
    uint64_t held;   /* What we have touched, and our files in memory. */
    uint64_t wanted; /* That, and what we have been or are about to be promised. */
    gcd_memory_room room;
} standing;

static uint64_t room_for_us(const standing *now)
{
    return now->room.free_bytes + now->held;
}

/* What we touch between the two readings counts twice, which errs on the safe side. */
static standing measure(uint64_t upcoming)
{
    char *status = gcd_read_text(NULL, "/proc/self/status");
    uint64_t touched = gcd_keyed_number(status, "RssAnon") * 1024, files = budget.in_memory_files;
    uint64_t promised = ep_minus(gcd_keyed_number(status, "VmData") * 1024, budget.promised_at_start);
    free(status);
    return (standing){.held = touched + files,
                      .wanted = MAX(touched, promised) + files + upcoming,
                      .room = gcd_measure_memory_room("/proc", 0)};
}

/* The others' known peaks are allowed for already. This is for their growth, which goes with their size. */
static uint64_t reserve_in(const standing *now)
{
    const gcd_memory_room *room = &now->room;
    if (room->bound_bytes != budget.reserve_bound && !budget.trial.found_by_trial) {
        uint64_t part = room->kills_group ? 2 : 4, others = ep_minus(room->bound_bytes, room_for_us(now));
        budget.reserve = MAX(LEAST_RESERVE, MIN(room_for_us(now) / part, USUAL_RESERVE + others / part));
        budget.reserve_bound = room->bound_bytes;
    }
    return budget.reserve;
}

static void try_hidden_limits(standing *now)
{
    if (!now->room.top_hidden || now->wanted <= budget.tried)
        return;
    /* Trying a part more keeps the trials few. */
    uint64_t more = now->wanted - now->held + now->wanted / 4;
    gcd_try_room(&now->room, more + reserve_in(now));
    budget.tried = MIN(now->held + more, ep_minus(room_for_us(now), reserve_in(now)));
    if (now->room.found_by_trial)
        budget.trial = now->room;
}

static uint64_t allowance(const standing *now)
{
    const gcd_memory_room *room = &now->room;
    /* With no limit, the machine may have swap, and if it runs out the kernel picks us. */
    if (room->limit_bytes == 0 && !room->found_by_trial && !room->limit_hidden)
        return UINT64_MAX;
    /* A service that has once come close to its limit leaves no room at all, yet a shell fits beside it. */
    uint64_t free_now = room->found_by_trial ? 0 : ep_minus(room->limit_bytes, room->held_bytes);
    return MAX(ep_minus(room_for_us(now), reserve_in(now)),
               MIN(SIZE_OF_A_SHELL, ep_minus(free_now, USUAL_RESERVE)));
}

static bool fits(standing *now)
{
    if (budget.trial.found_by_trial && gcd_room_is_short(&budget.trial, budget.reserve / 2))
        budget.tried = 0;
    try_hidden_limits(now);
    uint64_t allowed = allowance(now);
    budget.left = ep_minus(now->room.top_hidden ? MIN(allowed, budget.tried) : allowed, now->wanted);
    budget.most_unsynced = ep_minus(allowed, now->wanted) / 2 + budget.reserve / 2;
    return now->wanted <= allowed;
}

static _Noreturn void refuse(const standing *now)
{
    const gcd_memory_room *room = &now->room;
    char where[160] = "on the machine";
    if (room->bound_bytes != 0)
        (void)snprintf(where, sizeof where, "under %s %s",
                       room->found_by_trial ? "a hidden limit of about" : "the cgroup's limit of",
                       gcd_bytes_text(room->bound_bytes).text);
    else if (room->found_by_trial || room->limit_hidden)
        strcpy(where, "under limits that are out of sight");
    if (room->burst_bytes >= MB)
        (void)snprintf(where + strlen(where), sizeof where - strlen(where),
                       " at the service's peak, %s above now", gcd_bytes_text(room->burst_bytes).text);
    ep_error error;
    ep_error_set(
        &error, EP_E_MEMORY,
        "this needs at least %s of memory, but only %s is free %s, and %s of that is kept for the other "
        "processes",
        gcd_bytes_text(now->wanted).text, gcd_bytes_text(room_for_us(now)).text, where,
        gcd_bytes_text(MIN(budget.reserve, room_for_us(now))).text);
    if (budget.in_memory_files > now->wanted / 8)
        ep_error_advise(&error,
                        "our files in a tmpfs take %s, so it helps to put the output and TMPDIR on a disk",
                        gcd_bytes_text(budget.in_memory_files).text);
    ep_error_advise(&error,
                    "copy the input to a machine or container with more memory, and run gcdump there");
    console_clear_progress();
    _exit(fail_with(&error));
}

/* The caller holds the lock until it has been promised the `upcoming` bytes, so that no review misses them.
 */
static void begin_review(uint64_t upcoming)
{
    int cause = errno;
    pthread_mutex_lock(&budget.lock);
    is_reviewing = true;
    standing now = measure(upcoming);
    for (int attempt = 1; !fits(&now); attempt++) {
        if (attempt == ATTEMPTS)
            refuse(&now);
        now = measure(upcoming);
    }
    budget.credit = (int64_t)MAX(STEP, budget.left / CREDIT_PART);
    errno = cause;
}

static void end_review(void)
{
    is_reviewing = false;
    pthread_mutex_unlock(&budget.lock);
}

static void *watch(void *unused)
{
    for (;;) {
        uint64_t time = budget.left / BYTES_PER_MICROSECOND;
        usleep((useconds_t)MIN(MAX(time, SHORTEST_SLEEP_MICROSECONDS), LONGEST_SLEEP_MICROSECONDS));
        begin_review(0);
        end_review();
    }
    return unused;
}

/* In a child, the lock may be held by a thread that is not there. */
static void forget_budget(void)
{
    budget.is_on = false;
}

void volunteer_for_oom_kill(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    (void)ep_write_whole(fd, "1000", 4);
    close(fd);
}

void memory_budget_start(void)
{
    volunteer_for_oom_kill();
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    return; /* A sanitizer is promised terabytes. */
#endif
    standing now = measure(0);
    if (budget.is_on || (now.room.limit_bytes == 0 && !now.room.top_hidden))
        return;
    budget.promised_at_start = now.wanted - now.held;
    budget.reserve = USUAL_RESERVE;
    budget.tried = LEAST_RESERVE;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, THREAD_STACK);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
    pthread_atfork(NULL, NULL, forget_budget);
    budget.credit = STEP;
    budget.most_unsynced = LEAST_RESERVE;
    budget.is_on = true;
    /* Where no thread can be started, the wrappers still hold us. */
    pthread_t watcher;
    (void)ep_thread_start(&watcher, "gcdump-budget", watch, NULL, NULL);
}

/* The wrappers. */

/* True if it began a review, which the caller ends. */
static bool spend(uint64_t bytes)
{
    /* No more than this can be mapped, so the call will fail by itself. */
    const uint64_t address_space = UINT64_C(1) << 47;
    if (!budget.is_on || is_reviewing || bytes >= address_space ||
        atomic_fetch_sub(&budget.credit, (int64_t)bytes) >= (int64_t)bytes)
        return false;
    begin_review(bytes);
    return true;
}

static void *settle(bool has_reviewed, void *memory)
{
    if (has_reviewed)
        end_review();
    return memory;
}

static uint64_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? UINT64_MAX : bytes;
}

/* A large block grows in place or is moved by its page tables, so only the new part counts. */
static uint64_t growth(void *old, uint64_t size)
{
    return budget.is_on ? ep_minus(size, malloc_usable_size(old)) : 0;
}

/* Returns how many of the bytes to write now. A tmpfs keeps them in memory. A disk's cache does until they
 * have been written back, which the kernel does not always wait for before it kills. */
static size_t admit_write(int fd, size_t size)
{
    /* Asking where a file lies is slow on a network, so the write that completes a step stands for all of it.
     */
    static _Thread_local uint64_t unexamined;
    if (!budget.is_on || is_reviewing)
        return size;
    size = MIN(size, STEP);
    uint64_t bytes = unexamined + size;
    unexamined = bytes < STEP ? bytes : 0;
    struct stat status;
    if (bytes < STEP || fstat(fd, &status) != 0 || !S_ISREG(status.st_mode))
        return size;
    if (gcd_file_system_of(fd).in_memory) {
        bool has_reviewed = spend(bytes);
        budget.in_memory_files += bytes;
        settle(has_reviewed, NULL);
    } else if (atomic_fetch_add(&budget.unsynced, bytes) >= budget.most_unsynced) {
        budget.unsynced = 0;
        (void)fdatasync(fd);
    }
    return size;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the names are the linker's. */
#define WRAP(type, name, ...)        \
    type __real_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__); \
    type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
    bool has_reviewed = spend(size);
    return settle(has_reviewed, __real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
    bool has_reviewed = spend(product(count, size));
    return settle(has_reviewed, __real_calloc(count, size));
}

WRAP(void *, realloc, void *old, size_t size)
{
    bool has_reviewed = spend(growth(old, size));
    return settle(has_reviewed, __real_realloc(old, size));
}

WRAP(void *, reallocarray, void *old, size_t count, size_t size)
{
    bool has_reviewed = spend(growth(old, product(count, size)));
    return settle(has_reviewed, __real_reallocarray(old, count, size));
}

WRAP(void *, mmap64, void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    bool has_reviewed = (protection & PROT_WRITE) && (flags & MAP_PRIVATE) && spend(size);
    return settle(has_reviewed, __real_mmap64(address, size, protection, flags, fd, offset));
}

WRAP(ssize_t, write, int fd, const void *bytes, size_t size)
{
    return __real_write(fd, bytes, admit_write(fd, size));
}

WRAP(ssize_t, pwrite64, int fd, const void *bytes, size_t size, off_t offset)
{
    return __real_pwrite64(fd, bytes, admit_write(fd, size), offset);
}

WRAP(size_t, fwrite, const void *items, size_t item_size, size_t count, FILE *stream)
{
    size_t size = item_size * count, done = 0;
    for (size_t part = 1; done < size && part > 0; done += part)
        part = __real_fwrite((const char *)items + done, 1, admit_write(fileno(stream), size - done), stream);
    return item_size ? done / item_size : 0;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
