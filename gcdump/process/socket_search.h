/* Finds a process's diagnostics socket, in whatever namespaces it runs, without connecting to it. */
#ifndef GCD_SOCKET_SEARCH_H
#define GCD_SOCKET_SEARCH_H

#include "gcdump/process/process.h"
#include "gcdump/process/runtime_kind.h"

typedef enum gcd_socket_state {
    GCD_SOCKET_NONE,
    GCD_SOCKET_FOUND,
    GCD_SOCKET_DELETED, /* The process still listens, but the file is gone. */
} gcd_socket_state;

typedef struct gcd_socket_place {
    char inner_path[PATH_MAX]; /* As the process sees it. */
    char path[PATH_MAX];       /* As we do. */
} gcd_socket_place;

/* Remembers the kernel's socket table from one search to the next. Starts as all zero. */
typedef struct gcd_socket_search {
    ino_t network;
    char *table;
} gcd_socket_search;

gcd_socket_state gcd_socket_find(gcd_socket_search *search, const gcd_process *process,
                                 gcd_socket_place *place);
/* The socket on which a dotnet-dsrouter stands in for the application behind it. Only one that the
 * process holds open counts, so a stale one does no harm. */
bool gcd_socket_find_router(gcd_socket_search *search, const gcd_process *process, gcd_socket_place *place);
void gcd_socket_search_free(gcd_socket_search *search);

/* For a process that /proc does not show, as in a container that shares only a temporary folder
 * with ours: the newest socket in our own folder that is named for this pid. */
bool gcd_socket_find_by_name(pid_t pid, gcd_socket_place *place);

/* Whether the server at this path holds connections open. Pid 0 looks in our own network namespace. */
bool gcd_socket_has_clients(pid_t pid, const char *path);
/* Sets place->inner_path from place->path. The containers of a pod share the kernel's table of sockets, which
 * has the path that was bound. Failing that, it is taken to be the same. */
void gcd_socket_find_inner_path(pid_t pid, gcd_socket_place *place);

/* The processes that can be dumped. Listing them connects to none. */

typedef struct gcd_listed_process {
    gcd_process process;
    gcd_program program;
    gcd_process_runtime runtime;
    gcd_socket_place socket;
} gcd_listed_process;

/* By rising pid. The caller frees the array. */
bool gcd_list_dumpable(gcd_listed_process **listed, size_t *count, ep_error *error);

/* The one process of that name: its own, its executable's or its entry assembly's. Those that can be
 * dumped come first, and failing them another is chosen, so that the caller can say what it lacks. */
bool gcd_find_named(const char *name, pid_t *pid, ep_error *error);

#endif
