#include "eventpipe/ipc/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"

#define NAME_PREFIX "dotnet-diagnostic-"

enum {
    START_TIME_FIELD = 22,
    BACKLOG = 255,
};

const char *ep_ipc_socket_folder(const char *tmpdir)
{
    return tmpdir && *tmpdir ? tmpdir : "/tmp";
}

ep_ipc_socket_name ep_ipc_name_socket(uint64_t pid, uint64_t key)
{
    ep_ipc_socket_name name;
    (void)snprintf(name.text, sizeof name.text, NAME_PREFIX "%" PRIu64 "-%" PRIu64 "-socket", pid, key);
    return name;
}

bool ep_ipc_parse_socket_name(const char *name, uint64_t *pid, uint64_t *key)
{
    if (!ep_starts_with(name, NAME_PREFIX))
        return false;
    char *end = NULL;
    *pid = strtoull(name + strlen(NAME_PREFIX), &end, 10);
    *key = *end ? strtoull(end + 1, NULL, 10) : 0;
    return strcmp(name, ep_ipc_name_socket(*pid, *key).text) == 0;
}

uint64_t ep_ipc_socket_key(pid_t pid)
{
    char path[32] = "/proc/self/stat";
    if (pid != 0)
        (void)snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    char line[1024];
    ssize_t size = ep_read_whole(fd, line, sizeof line - 1);
    close(fd);
    line[size > 0 ? size : 0] = '\0';

    /* Field 2 is the command's name, which may hold spaces and parentheses. */
    const char *before_field = strrchr(line, ')');
    for (int field = 2; before_field && field < START_TIME_FIELD; field++)
        before_field = strchr(before_field + 1, ' ');
    return before_field ? strtoull(before_field, NULL, 10) : 0;
}

static void close_keeping_errno(int fd)
{
    int cause = errno;
    if (fd >= 0)
        close(fd);
    errno = cause;
}

/* A long path is reached through a descriptor of its folder, which the caller closes. */
static bool make_address(const char *path, struct sockaddr_un *address, int *folder_fd)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    int room = sizeof address->sun_path;
    if (*path == '\0') {
        errno = ENOENT; /* It would name an abstract socket. */
        return false;
    }
    if (snprintf(address->sun_path, (size_t)room, "%s", path) < room)
        return true;

    const char *name = strrchr(path, '/');
    char folder[PATH_MAX];
    if (name && snprintf(folder, sizeof folder, "%.*s/", (int)(name - path), path) < PATH_MAX) {
        *folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (*folder_fd < 0)
            return false;
        if (snprintf(address->sun_path, (size_t)room, "/proc/self/fd/%d%s", *folder_fd, name) < room)
            return true;
    }
    errno = ENAMETOOLONG;
    return false;
}

static bool connect_to(int fd, const struct sockaddr_un *address)
{
    while (connect(fd, (const struct sockaddr *)address, sizeof *address) != 0) {
        if (errno != EINTR)
            return false;
    }
    return true;
}

/* Linux gives the file the socket's own mode, so the process's umask need not be touched. */
static bool listen_at(int fd, const struct sockaddr_un *address)
{
    return fchmod(fd, S_IRUSR | S_IWUSR) == 0 &&
           bind(fd, (const struct sockaddr *)address, sizeof *address) == 0 && listen(fd, BACKLOG) == 0;
}

static int open_socket(const char *path, int flags, bool (*attach)(int, const struct sockaddr_un *))
{
    struct sockaddr_un address;
    int folder_fd = -1;
    int fd = -1;
    if (make_address(path, &address, &folder_fd))
        fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0);
    if (fd >= 0 && !attach(fd, &address)) {
        close_keeping_errno(fd);
        fd = -1;
    }
    close_keeping_errno(folder_fd);
    return fd;
}

int ep_ipc_dial(const char *path, int flags)
{
    return open_socket(path, flags, connect_to);
}

int ep_ipc_listen(const char *path, int flags)
{
    return open_socket(path, flags, listen_at);
}
