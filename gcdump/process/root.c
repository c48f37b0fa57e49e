/* The walk is our own, since openat2 is missing before Linux 5.6, in gVisor and under older seccomp profiles.
 * The kernel is given one name at a time, never "..", and follows no link. So a process that changes its tree
 * meanwhile cannot lead us out of it. */
#include "gcdump/process/root.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_RESTARTS = 255, /* At a link or a "..". */
};

typedef struct walk {
    int root, folder;
    gcd_path_text done, rest; /* The folder's path, which has no links, and what follows it. */
} walk;

static int fail(int cause)
{
    errno = cause;
    return -1;
}

static void enter(walk *at, int folder)
{
    int cause = errno;
    if (at->folder >= 0 && at->folder != at->root)
        close(at->folder);
    at->folder = folder;
    errno = cause;
}

/* Goes back to the root, with the three parts as the path. */
static bool restart(walk *at, const char *first, const char *second, const char *third)
{
    gcd_path_text path;
    if (snprintf(path.text, sizeof path.text, "%s/%s%s", first, second, third) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    at->rest = path;
    *at->done.text = '\0';
    enter(at, at->root);
    return true;
}

static int open_last(int folder, const char *name, int flags)
{
    struct stat status;
    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return -1;
    if (!(flags & O_PATH) && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
        return fail(ENXIO);
    return openat(folder, name, (flags & ~O_CREAT) | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0);
}

static int follow(walk *at, int flags)
{
    const char *rest = at->rest.text;
    for (int restarts = 0; restarts < MAX_RESTARTS;) {
        char name[PATH_MAX], link[PATH_MAX];
        rest += strspn(rest, "/");
        size_t length = strcspn(rest, "/");
        if (length == 0)
            return open_last(at->folder, ".", flags);
        (void)snprintf(name, sizeof name, "%.*s", (int)length, rest);
        rest += length;
        if (strcmp(name, ".") == 0)
            continue;

        bool goes_up = strcmp(name, "..") == 0;
        ssize_t link_length = goes_up ? 0 : readlinkat(at->folder, name, link, sizeof link - 1);
        if (link_length >= 0) {
            link[link_length] = '\0';
            char *slash = strrchr(at->done.text, '/');
            if (goes_up && slash)
                *slash = '\0';
            if (!restart(at, *link == '/' ? "" : at->done.text, link, rest))
                return -1;
            rest = at->rest.text;
            restarts++;
            continue;
        }
        size_t used = strlen(at->done.text);
        (void)snprintf(at->done.text + used, sizeof at->done.text - used, "/%s", name);
        if (*rest == '\0')
            return open_last(at->folder, name, flags);
        enter(at, openat(at->folder, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
        if (at->folder < 0)
            return -1;
    }
    return fail(ELOOP);
}

int gcd_open_in_root(const char *root, const char *path, int flags, gcd_path_text *resolved)
{
    walk at = {.root = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC), .folder = -1};
    if (at.root < 0)
        return -1;
    int fd = restart(&at, "", path, "") ? follow(&at, flags) : -1;
    int cause = errno;
    enter(&at, -1);
    close(at.root);
    if (resolved)
        *resolved = *at.done.text ? at.done : (gcd_path_text){"/"};
    errno = cause;
    return fd;
}

gcd_path_text gcd_root_of(pid_t pid)
{
    gcd_path_text root;
    (void)snprintf(root.text, sizeof root.text, "/proc/%d/root", (int)pid);
    return root;
}

int gcd_open_in_process(pid_t pid, const char *path, int flags, gcd_path_text *resolved)
{
    gcd_path_text root = gcd_root_of(pid);
    if (*path == '/')
        return gcd_open_in_root(root.text, path, flags, resolved);
    /* The kernel gives both folders as we would name them, so after a chroot the one starts the other. */
    char link[32], top[PATH_MAX] = "", current[PATH_MAX] = "", whole[2 * PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/%d/cwd", (int)pid);
    if (readlink(root.text, top, sizeof top - 1) < 0 || readlink(link, current, sizeof current - 1) < 0)
        return -1;
    size_t shared = strncmp(current, top, strlen(top)) == 0 ? strlen(top) : 0;
    (void)snprintf(whole, sizeof whole, "%s/%s", current + shared, path);
    return gcd_open_in_root(root.text, whole, flags, resolved);
}
