/* Where a diagnostics socket lies, and how to reach one whose path is longer than sun_path. */
#ifndef EP_IPC_SOCKET_H
#define EP_IPC_SOCKET_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The folder for sockets of a process whose TMPDIR is `tmpdir`, which may be NULL. */
const char *ep_ipc_socket_folder(const char *tmpdir);

typedef struct ep_ipc_socket_name {
    char text[80];
} ep_ipc_socket_name;

/* `pid` is the one that the process sees; `key` tells it from earlier holders of that pid. */
ep_ipc_socket_name ep_ipc_name_socket(uint64_t pid, uint64_t key);
bool ep_ipc_parse_socket_name(const char *name, uint64_t *pid, uint64_t *key);
/* A process's key: its start time in clock ticks. Pid 0 is the caller. 0 if /proc does not tell. */
uint64_t ep_ipc_socket_key(pid_t pid);

/* Each returns a close-on-exec stream socket, or -1 with errno set. `flags` may be SOCK_NONBLOCK.
 * A path that is too long for sun_path needs /proc. */
int ep_ipc_dial(const char *path, int flags);
/* The socket file has mode 0600 from its first moment. Fails with EADDRINUSE if the path exists. */
int ep_ipc_listen(const char *path, int flags);

#endif
