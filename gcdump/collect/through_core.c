#include "gcdump/collect/through_core.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "gcdump/collect/dump_command.h"
#include "gcdump/process/memory_room.h"
#include "gcdump/process/socket_search.h"

#define CORE_NAME "core"
#define MOST_CORES 8U /* The runtime does not wait for a GC to end before it writes one. */
/* Beside the process's private memory, a core holds its assemblies' metadata and its code. */
#define CORE_OVERHEAD ((uint64_t)256 << 20)

/* One folder by two names. */
typedef struct shared_folder {
    gcd_path_text inner, ours;
} shared_folder;

typedef struct request {
    gcd_path_text folder; /* As we see it. */
    int folder_fd, core_fd;
    atomic_bool is_answered;
} request;

static shared_folder folder_in(const char *root, const char *inner)
{
    shared_folder folder;
    (void)snprintf(folder.inner.text, sizeof folder.inner.text, "%s", inner);
    (void)snprintf(folder.ours.text, sizeof folder.ours.text, "%s%s", root, inner);
    return folder;
}

static shared_folder socket_folder(const ep_ipc_client *client, const gcd_process *process)
{
    gcd_socket_search search = {0};
    gcd_socket_place place;
    bool found = process->pid && gcd_socket_find(&search, process, &place) == GCD_SOCKET_FOUND;
    gcd_socket_search_free(&search);
    return (shared_folder){.inner = gcd_folder_of(found ? place.inner_path : client->path),
                           .ours = gcd_folder_of(found ? place.path : client->path)};
}

/* What is written to a folder in memory counts against the process's own limit. */
static bool has_room(const shared_folder *folder, const gcd_process *process, bool may_be_in_memory)
{
    bool usable = folder->inner.text[0] == '/' && !strchr(folder->inner.text, '%') &&
                  access(folder->ours.text, W_OK) == 0;
    int fd = usable ? open(folder->ours.text, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    gcd_file_system system = gcd_file_system_of(fd);
    close(fd);
    uint64_t size = process->private_bytes + CORE_OVERHEAD;
    if (!system.in_memory)
        return system.free_bytes >= size;
    gcd_memory_room room = gcd_measure_memory_room("/proc", process->pid);
    return may_be_in_memory && process->pid && system.free_bytes >= size && room.free_bytes / 2 >= size;
}

static bool choose_folder(const ep_ipc_client *client, pid_t pid, const char *root, const char *preferred,
                          shared_folder *folder, ep_error *error)
{
    gcd_process process;
    if (!pid || !gcd_process_read(pid, &process))
        process = (gcd_process){0};
    const char *const others[] = {preferred, "/var/tmp", "/tmp"};
    for (int may_be_in_memory = 0; may_be_in_memory <= 1; may_be_in_memory++) {
        *folder = socket_folder(client, &process);
        if (has_room(folder, &process, may_be_in_memory))
            return true;
        for (size_t i = 0; process.pid && i < EP_COUNT_OF(others); i++) {
            *folder = folder_in(root, others[i] ? others[i] : "");
            if (has_room(folder, &process, may_be_in_memory))
                return true;
        }
    }
    return ep_fail(error, EP_E_LIMIT,
                   "no folder that the process shares with us is on a disk with room for a core of about %s; "
                   "make room beside its socket, in %s",
                   gcd_bytes_text(process.private_bytes + CORE_OVERHEAD).text,
                   socket_folder(client, &process).inner.text);
}

static void take_file(request *asked)
{
    asked->core_fd = openat(asked->folder_fd, CORE_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (asked->core_fd >= 0) {
        unlinkat(asked->folder_fd, CORE_NAME, 0);
        rmdir(asked->folder.text);
    }
}

/* A core holds every secret of the process, so it must not outlive us by name. */
static void *await_file(void *argument)
{
    request *asked = argument;
    for (; asked->core_fd < 0 && !asked->is_answered; take_file(asked))
        ep_sleep_ns(2 * EP_MILLISECOND_NS);
    return NULL;
}

/* The folder is given to the socket's owner, who is the process's user. */
static bool make_folder(const ep_ipc_client *client, const shared_folder *parent, request *asked,
                        ep_error *error)
{
    struct stat socket;
    (void)snprintf(asked->folder.text, sizeof asked->folder.text, "%.*s/gcdump-XXXXXX", PATH_MAX,
                   parent->ours.text);
    if (!mkdtemp(asked->folder.text))
        return ep_fail_errno(error, "cannot make a folder for the core in %s", parent->ours.text);
    asked->folder_fd = open(asked->folder.text, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    char process[32];
    (void)snprintf(process, sizeof process, "/proc/%d", client->peer);
    bool ok = asked->folder_fd >= 0 && stat(client->listener >= 0 ? process : client->path, &socket) == 0 &&
              (socket.st_uid == geteuid() || fchown(asked->folder_fd, socket.st_uid, (gid_t)-1) == 0);
    return ok || ep_fail_errno(error, "cannot let the process write to %s", asked->folder.text);
}

/* Returns the core's descriptor, or -1. */
static int request_core(ep_ipc_client *client, const shared_folder *parent, ep_error *error)
{
    request asked = {.folder_fd = -1, .core_fd = -1};
    pthread_t watcher;
    bool ok = make_folder(client, parent, &asked, error) &&
              ep_thread_start(&watcher, "core-watcher", await_file, &asked, error);
    if (ok) {
        char path[2 * sizeof(gcd_path_text)];
        (void)snprintf(path, sizeof path, "%s%s/" CORE_NAME, parent->inner.text,
                       strrchr(asked.folder.text, '/'));
        ok = gcd_request_core(client, path, error);
        if (!ok && error->status != EP_E_CANCELLED)
            ep_error_prefix(error, "the process wrote no core");
        asked.is_answered = true;
        pthread_join(watcher, NULL);
    }
    if (asked.core_fd < 0 && asked.folder_fd >= 0)
        take_file(&asked);
    if (ok && asked.core_fd < 0)
        ok = ep_fail_errno(error, "the core that the process wrote is not in %s", asked.folder.text);
    rmdir(asked.folder.text);
    if (asked.folder_fd >= 0)
        close(asked.folder_fd);
    if (!ok && asked.core_fd >= 0)
        close(asked.core_fd);
    return ok ? asked.core_fd : -1;
}

bool gcd_collect_core(ep_ipc_client *client, pid_t pid, const gcd_memory_options *options, const char *output,
                      gcd_conversion *result, ep_error *error)
{
    char root[32];
    shared_folder folder;
    (void)snprintf(root, sizeof root, "/proc/%d/root", pid);
    if (!choose_folder(client, pid, root, options->overflow_folder, &folder, error))
        return false;
    gcd_process_facts process = options->process ? *options->process : (gcd_process_facts){0};
    gcd_memory_options reading = *options;
    reading.process = &process;
    reading.sysroot = options->sysroot || !pid ? options->sysroot : root;
    for (unsigned attempt = 1;; attempt++) {
        gcd_notify(options->observer, GCD_PROGRESS, "the process is writing a core to %s", folder.inner.text);
        uint64_t start = ep_now_ns();
        int core = request_core(client, &folder, error);
        if (core < 0)
            return false;
        process.pause_ns = ep_now_ns() - start;
        bool ok = gcd_core_dump(core, &reading, output, result, error);
        close(core);
        if (ok || error->system_error != EAGAIN || error->status != EP_E_UNSUPPORTED || attempt == MOST_CORES)
            return ok;
        gcd_notify(options->observer, GCD_NOTICE, "the core caught a GC under way; asking for another");
    }
}
