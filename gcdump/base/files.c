#include "gcdump/base/files.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "eventpipe/base/error.h"

enum {
    PRIVATE_MODE = 0600,
    MAX_LINKS = 40, /* The kernel's limit. */
};

/* Paths. */

gcd_path_text gcd_folder_of(const char *path)
{
    gcd_path_text folder = {"."};
    const char *slash = strrchr(path, '/');
    if (slash)
        (void)snprintf(folder.text, sizeof folder.text, "%.*s", slash == path ? 1 : (int)(slash - path),
                       path);
    return folder;
}

gcd_path_text gcd_follow_links(const char *path)
{
    gcd_path_text place;
    (void)snprintf(place.text, sizeof place.text, "%s", path);
    for (int step = 0; step < MAX_LINKS; step++) {
        char link[PATH_MAX];
        ssize_t length = readlink(place.text, link, sizeof link);
        if (length <= 0)
            break;
        const char *slash = *link == '/' ? NULL : strrchr(place.text, '/');
        size_t kept = slash ? (size_t)(slash + 1 - place.text) : 0;
        (void)snprintf(place.text + kept, sizeof place.text - kept, "%.*s", (int)length, link);
    }
    return place;
}

static bool same_identity(const struct stat *one, const struct stat *other)
{
    return one->st_dev == other->st_dev && one->st_ino == other->st_ino;
}

static bool both_exist_as_one(const char *path, const char *other_path)
{
    struct stat one;
    struct stat other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && same_identity(&one, &other);
}

bool gcd_same_file(const char *path, const char *other_path)
{
    if (access(path, F_OK) == 0)
        return both_exist_as_one(path, other_path);
    gcd_path_text one = gcd_follow_links(path);
    gcd_path_text other = gcd_follow_links(other_path);
    return strcmp(basename(one.text), basename(other.text)) == 0 &&
           both_exist_as_one(gcd_folder_of(one.text).text, gcd_folder_of(other.text).text);
}

gcd_file_system gcd_file_system_of(int fd)
{
    struct statfs system = {0};
    struct stat status = {0};
    (void)fstatfs(fd, &system);
    (void)fstat(fd, &status);
    return (gcd_file_system){
        .device = status.st_dev,
        .free_bytes = system.f_blocks ? system.f_bavail * (uint64_t)system.f_frsize : UINT64_MAX,
        .in_memory = system.f_type == TMPFS_MAGIC || system.f_type == RAMFS_MAGIC,
    };
}

/* Temporary files. */

int gcd_open_unnamed(const char *folder)
{
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_MODE);
}

int gcd_open_randomly_named(const char *folder, char **path)
{
    if (asprintf(path, "%s/.gcdump-XXXXXX", folder) < 0) {
        *path = NULL;
        return -1;
    }
    int fd = mkostemp(*path, O_CLOEXEC);
    if (fd < 0) {
        free(*path);
        *path = NULL;
    }
    return fd;
}

int gcd_temporary_file(const char *folder)
{
    int fd = gcd_open_unnamed(folder);
    char *path = NULL;
    if (fd < 0)
        fd = gcd_open_randomly_named(folder, &path);
    if (path)
        unlink(path);
    free(path);
    return fd;
}

gcd_temporary gcd_temporary_in(const char *folder)
{
    gcd_temporary file = {0};
    (void)snprintf(file.folder, sizeof file.folder, "%s", folder);
    file.fd = gcd_temporary_file(folder);
    if (file.fd >= 0)
        file.system = gcd_file_system_of(file.fd);
    return file;
}

static gcd_temporary temporary_in_memory(void)
{
    struct sysinfo machine = {0};
    (void)sysinfo(&machine);
    uint64_t half_of_memory = (uint64_t)machine.totalram * machine.mem_unit / 2; /* As for a new tmpfs. */
    return (gcd_temporary){.fd = memfd_create("gcdump", MFD_CLOEXEC),
                           .system = {.free_bytes = half_of_memory, .in_memory = true}};
}

enum {
    ON_DISK = 1,
    HAS_ROOM = 2,
};

static int merit(const gcd_temporary *file, uint64_t likely_size)
{
    if (file->fd < 0)
        return -1;
    return (file->system.free_bytes >= likely_size ? HAS_ROOM : 0) | (file->system.in_memory ? 0 : ON_DISK);
}

gcd_temporary gcd_temporary_anywhere(const char *nearby, uint64_t likely_size)
{
    const char *folders[] = {getenv("TMPDIR"), "/tmp", nearby, "/var/tmp", ".", "/dev/shm"};
    gcd_temporary best = {.fd = -1};
    for (size_t i = 0; i < EP_COUNT_OF(folders) && merit(&best, likely_size) != (HAS_ROOM | ON_DISK); i++) {
        if (!folders[i] || !*folders[i])
            continue;
        gcd_temporary other = gcd_temporary_in(folders[i]);
        bool better = merit(&other, likely_size) > merit(&best, likely_size);
        int loser = better ? best.fd : other.fd;
        if (loser >= 0)
            close(loser);
        if (better)
            best = other;
    }
    return best.fd >= 0 ? best : temporary_in_memory();
}
