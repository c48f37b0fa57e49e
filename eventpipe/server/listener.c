#include "eventpipe/server/listener.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/descriptors.h"

/* An exec keeps the pid and the start time, and so leaves a dead socket under the very name that we need.
 * Anything else under that name is not ours to remove. */
static void remove_socket_left_by_exec(const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISSOCK(status.st_mode) || status.st_uid != geteuid())
        return;
    int probe = ep_ipc_dial(path, SOCK_NONBLOCK);
    if (probe >= 0)
        close(probe);
    else if (errno == ECONNREFUSED)
        unlink(path);
}

bool ep_listener_open(ep_listener *listener, ep_error *error)
{
    const char *folder = ep_ipc_socket_folder(secure_getenv("TMPDIR"));
    ep_ipc_socket_name name = ep_ipc_name_socket((uint64_t)getpid(), ep_ipc_socket_key(0));
    listener->socket = -1;
    /* Absolute, because the host may change its working directory before we remove the file. */
    char absolute[PATH_MAX];
    if (realpath(folder, absolute)) {
        (void)snprintf(listener->path, sizeof listener->path, "%s/%s", absolute, name.text);
        remove_socket_left_by_exec(listener->path);
        listener->socket = ep_descriptor_open(ep_ipc_listen(listener->path, SOCK_NONBLOCK));
    }
    if (listener->socket >= 0)
        return true;
    ep_error_set_errno(error, "cannot create the diagnostics socket %s/%s", folder, name.text);
    ep_error_advise(error, "set TMPDIR to a folder that this process can write to");
    return false;
}

void ep_listener_close(ep_listener *listener)
{
    if (listener->socket >= 0)
        unlink(listener->path);
    ep_descriptor_close(&listener->socket);
}

/* The file's mode says the same, but someone may have loosened it. */
static bool is_owner_or_root(int connection)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

int ep_listener_accept(ep_listener *listener)
{
    int connection = ep_descriptor_open(accept4(listener->socket, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (connection >= 0 && !is_owner_or_root(connection)) {
        ep_descriptor_close(&connection);
        errno = EACCES;
    }
    return connection;
}
