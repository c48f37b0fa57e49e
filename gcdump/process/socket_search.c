#include "gcdump/process/socket_search.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/ipc/socket.h"
#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"

#define LISTENING_FLAGS "00010000"

/* The columns of /proc/net/unix. */
enum {
    FLAGS = 3,
    INODE = 6,
    PATH = 7,
    FIELD_COUNT
};

static bool join_path(char path[PATH_MAX], const char *start, const char *separator, const char *end)
{
    return snprintf(path, PATH_MAX, "%s%s%s", start, separator, end) < PATH_MAX;
}

static bool is_socket(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISSOCK(status.st_mode);
}

/* Sets place->path from place->inner_path. True if a socket lies there. */
static bool locate(pid_t pid, gcd_socket_place *place)
{
    const char *inner = place->inner_path;
    gcd_path_text resolved;
    int fd = gcd_open_in_process(pid, inner, O_PATH, &resolved);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && join_path(place->path, gcd_root_of(pid).text, "", resolved.text) &&
        is_socket(place->path)) {
        if (*inner == '/' && gcd_same_file(place->path, inner))
            memcpy(place->path, inner, sizeof place->path);
        return true;
    }
    /* Its root may be closed to us, though we share the folder. */
    memcpy(place->path, inner, sizeof place->path);
    return is_socket(place->path);
}

/* The key in the name tells this process's socket from stale ones. A runtime with no /proc uses 0. */
static bool find_by_standard_name(const gcd_process *process, gcd_socket_place *place)
{
    char *tmpdir = gcd_process_variable(process->pid, "TMPDIR");
    const char *folders[] = {ep_ipc_socket_folder(tmpdir), ep_ipc_socket_folder(getenv("TMPDIR"))};
    const uint64_t keys[] = {ep_ipc_socket_key(process->pid), 0};
    bool found = false;
    for (size_t key = 0; !found && key < EP_COUNT_OF(keys); key++) {
        ep_ipc_socket_name name = ep_ipc_name_socket((uint64_t)process->inner_pid, keys[key]);
        /* With the key 0, our own folder could hold the socket of another container's process. */
        for (size_t i = 0; !found && i < (keys[key] ? EP_COUNT_OF(folders) : 1); i++) {
            const char *separator = folders[i][strlen(folders[i]) - 1] == '/' ? "" : "/";
            found =
                join_path(place->inner_path, folders[i], separator, name.text) && locate(process->pid, place);
        }
    }
    free(tmpdir);
    return found;
}

/* Lines of "inode path", for the listening sockets whose names are those of diagnostics sockets. */
static char *read_socket_table(pid_t pid)
{
    char *all = gcd_read_text(NULL, "/proc/%d/net/unix", pid);
    ep_buffer table = {0};
    for (char *rest = all, *line; (line = strsep(&rest, "\n"));) {
        char *fields[FIELD_COUNT];
        if (gcd_split_fields(line, fields, FIELD_COUNT) == FIELD_COUNT &&
            strcmp(fields[FLAGS], LISTENING_FLAGS) == 0 && strstr(fields[PATH], "dotnet-diagnostic-"))
            ep_buffer_printf(&table, "%s %s\n", fields[INODE], fields[PATH]);
    }
    free(all);
    return ep_buffer_take_string(&table);
}

static const char *socket_table(gcd_socket_search *search, pid_t pid)
{
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
    struct stat network;
    if (stat(path, &network) != 0)
        return NULL;
    if (!search->table || search->network != network.st_ino) {
        free(search->table);
        search->table = read_socket_table(pid);
        search->network = network.st_ino;
    }
    return search->table;
}

static bool holds_socket(pid_t pid, unsigned long long inode)
{
    char path[32];
    char wanted[40];
    (void)snprintf(path, sizeof path, "/proc/%d/fd", pid);
    size_t length = (size_t)snprintf(wanted, sizeof wanted, "socket:[%llu]", inode);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool held = false;
    for (const struct dirent *entry; !held && (entry = readdir(descriptors));) {
        char link[sizeof wanted];
        held = readlinkat(dirfd(descriptors), entry->d_name, link, sizeof link) == (ssize_t)length &&
               memcmp(link, wanted, length) == 0;
    }
    closedir(descriptors);
    return held;
}

/* The kernel knows the path that the process really bound, however it chose it, even if the name was
 * cut to fit sun_path. */
static gcd_socket_state find_in_table(const char *table, const gcd_process *process, bool router,
                                      gcd_socket_place *place)
{
    char name_start[48];
    (void)snprintf(name_start, sizeof name_start, "dotnet-diagnostic-%s%d-", router ? "dsrouter-" : "",
                   process->inner_pid);
    for (const char *line = table; line && *line; line = strchr(line, '\n') + 1) {
        char *path = NULL;
        unsigned long long inode = strtoull(line, &path, 10);
        (void)snprintf(place->inner_path, sizeof place->inner_path, "%.*s", (int)strcspn(path + 1, "\n"),
                       path + 1);
        const char *name = basename(place->inner_path);
        size_t compared = router ? strlen(name_start) : strnlen(name, strlen(name_start));
        bool named_for_it = strncmp(name, name_start, compared) == 0;
        if (named_for_it && holds_socket(process->pid, inode))
            return locate(process->pid, place) ? GCD_SOCKET_FOUND : GCD_SOCKET_DELETED;
    }
    return GCD_SOCKET_NONE;
}

gcd_socket_state gcd_socket_find(gcd_socket_search *search, const gcd_process *process,
                                 gcd_socket_place *place)
{
    if (find_by_standard_name(process, place))
        return GCD_SOCKET_FOUND;
    return find_in_table(socket_table(search, process->pid), process, false, place);
}

bool gcd_socket_find_router(gcd_socket_search *search, const gcd_process *process, gcd_socket_place *place)
{
    return find_in_table(socket_table(search, process->pid), process, true, place) == GCD_SOCKET_FOUND;
}

void gcd_socket_search_free(gcd_socket_search *search)
{
    free(search->table);
    *search = (gcd_socket_search){0};
}

bool gcd_socket_find_by_name(pid_t pid, gcd_socket_place *place)
{
    const char *path = ep_ipc_socket_folder(getenv("TMPDIR"));
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    bool found = false;
    uint64_t newest = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        uint64_t named_pid = 0;
        uint64_t key = 0;
        if (ep_ipc_parse_socket_name(entry->d_name, &named_pid, &key) && named_pid == (uint64_t)pid &&
            key >= newest) {
            newest = key;
            found = join_path(place->path, path, "/", entry->d_name);
        }
    }
    closedir(folder);
    if (found)
        memcpy(place->inner_path, place->path, sizeof place->path);
    return found;
}

/* The first socket of that file name that is listening, or else that is not: a connection that a server has
 * accepted is listed under the server's path. `bound` may be NULL. */
static bool find_namesake(pid_t pid, const char *path, bool listening, char bound[PATH_MAX])
{
    char *all = gcd_read_text(NULL, pid ? "/proc/%d/net/unix" : "/proc/self/net/unix", pid);
    bool found = false;
    for (char *rest = all, *line; !found && (line = strsep(&rest, "\n"));) {
        char *fields[FIELD_COUNT];
        found = gcd_split_fields(line, fields, FIELD_COUNT) == FIELD_COUNT &&
                (strcmp(fields[FLAGS], LISTENING_FLAGS) == 0) == listening &&
                strcmp(basename(fields[PATH]), basename(path)) == 0;
        if (found && bound)
            (void)snprintf(bound, PATH_MAX, "%s", fields[PATH]);
    }
    free(all);
    return found;
}

bool gcd_socket_has_clients(pid_t pid, const char *path)
{
    return find_namesake(pid, path, false, NULL);
}

void gcd_socket_find_inner_path(pid_t pid, gcd_socket_place *place)
{
    if (!find_namesake(pid, place->path, true, place->inner_path))
        memcpy(place->inner_path, place->path, sizeof place->path);
}

/* The processes that can be dumped. */

enum {
    NAMED_MATCHES = 6, /* As many as fit in a message. */
    SHOWN_COMMAND_LENGTH = 100,
};

/* A diagnostics server is a thread of its own, so most processes need no search. */
static bool is_dumpable(gcd_socket_search *search, const gcd_process *process, gcd_socket_place *place)
{
    return process->thread_count > 1 && gcd_socket_find(search, process, place) == GCD_SOCKET_FOUND;
}

bool gcd_list_dumpable(gcd_listed_process **listed, size_t *count, ep_error *error)
{
    gcd_process *processes = NULL;
    size_t process_count = 0;
    *listed = NULL;
    *count = 0;
    if (!gcd_process_list(&processes, &process_count, error))
        return false;

    gcd_socket_search search = {0};
    size_t capacity = 0;
    bool fits = true;
    for (size_t i = 0; i < process_count; i++) {
        fits = ep_array_reserve(listed, &capacity, *count + 1, sizeof **listed);
        if (!fits)
            break;
        gcd_listed_process *entry = &(*listed)[*count];
        if (!is_dumpable(&search, &processes[i], &entry->socket))
            continue;
        entry->process = processes[i];
        gcd_process_program(&entry->process, &entry->program);
        gcd_runtime_inspect(entry->process.pid, &entry->runtime);
        ++*count;
    }
    gcd_socket_search_free(&search);
    free(processes);
    if (fits)
        return true;
    free(*listed);
    return ep_fail_memory(error, "the list of processes");
}

/* Better matches have higher values. */
typedef enum match {
    NO_MATCH,
    MATCH_WITHOUT_SOCKET,
    MATCH_BY_ASSEMBLY,
    MATCH_BY_PROCESS_NAME, /* The only kind that dotnet-gcdump knows. */
} match;

static bool names_assembly(const char *name, const char *program)
{
    size_t length = strlen(program);
    const char *extension = strncmp(name, program, length) == 0 ? name + length : NULL;
    return extension && (!*extension || strcmp(extension, ".dll") == 0 || strcmp(extension, ".exe") == 0);
}

static match match_name(gcd_socket_search *search, const gcd_process *process, const char *name)
{
    if (process->pid == getpid() || process->state == 'Z')
        return NO_MATCH;
    gcd_program program;
    gcd_process_program(process, &program);
    bool by_process = strcmp(name, process->name) == 0 || strcmp(name, basename(program.executable)) == 0;
    if (!by_process && !names_assembly(name, program.name))
        return NO_MATCH;
    gcd_socket_place place;
    if (!is_dumpable(search, process, &place))
        return MATCH_WITHOUT_SOCKET;
    return by_process ? MATCH_BY_PROCESS_NAME : MATCH_BY_ASSEMBLY;
}

/* Moves the best matches to the front, and returns their number. */
static size_t keep_best_matches(gcd_process *processes, size_t count, const char *name)
{
    gcd_socket_search search = {0};
    match best = MATCH_WITHOUT_SOCKET;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        match found = match_name(&search, &processes[i], name);
        if (found > best) {
            best = found;
            kept = 0;
        }
        if (found == best)
            processes[kept++] = processes[i];
    }
    gcd_socket_search_free(&search);
    return kept;
}

static void explain_ambiguity(const gcd_process *matches, size_t count, const char *name, ep_error *error)
{
    ep_error_set(error, EP_E_NOT_FOUND, "%zu processes are named %s", count, name);
    for (size_t i = 0; i < count && i < NAMED_MATCHES; i++) {
        gcd_program program;
        gcd_process_program(&matches[i], &program);
        ep_error_advise(error, "%d is %.*s", matches[i].pid, SHOWN_COMMAND_LENGTH, program.command_line);
    }
    gcd_advise(error, GCD_TRY_CHOOSE_PID, "{} (`gcdump ps` lists them all)");
}

bool gcd_find_named(const char *name, pid_t *pid, ep_error *error)
{
    gcd_process *processes = NULL;
    size_t count = 0;
    if (!gcd_process_list(&processes, &count, error))
        return false;
    count = *name ? keep_best_matches(processes, count, name) : 0;
    if (count == 0)
        ep_error_set(error, EP_E_NOT_FOUND,
                     "no process is named %s; `gcdump ps` lists those that can be dumped", name);
    else if (count > 1)
        explain_ambiguity(processes, count, name, error);
    else
        *pid = processes[0].pid;
    free(processes);
    return count == 1;
}
