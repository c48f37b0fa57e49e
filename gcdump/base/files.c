#include "gcdump/base/files.h"

#include <errno.h>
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
#include "eventpipe/base/io.h"
#include "gcdump/base/remedies.h"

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

static int open_unnamed(const char *folder)
{
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_MODE);
}

/* A new private file with a random name, for file systems that have no unnamed files. The caller
 * frees *path, which is NULL on failure. */
static int open_randomly_named(const char *folder, char **path)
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
    int fd = open_unnamed(folder);
    char *path = NULL;
    if (fd < 0)
        fd = open_randomly_named(folder, &path);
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

/* A file that appears whole or not at all, with mode 0600. What was at its path survives a failure. */

enum {
    NAME_ATTEMPTS = 100
};

/* An unnamed file leaves nothing behind even if we are killed, but only /proc can give it a name. */
static int open_beside(gcd_output_file *file)
{
    gcd_path_text folder = gcd_folder_of(file->path);
    int fd = access("/proc/self/fd", X_OK) == 0 ? open_unnamed(folder.text) : -1;
    return fd >= 0 ? fd : open_randomly_named(folder.text, &file->temporary_path);
}

int gcd_output_descriptor(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0)
        return STDERR_FILENO;
    for (size_t i = 0; i < EP_COUNT_OF(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0)
            continue;
        char *end = NULL;
        unsigned long number = strtoul(path + length, &end, 10);
        if (end != path + length && *end == '\0' && number <= INT_MAX)
            return (int)number;
    }
    return -1;
}

bool gcd_output_fail(const gcd_output_file *file, ep_error *error)
{
    int cause = errno;
    ep_error_set_errno(error, "cannot write %s",
                       gcd_output_descriptor(file->path) == STDOUT_FILENO ? "to standard output"
                                                                          : file->path);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        gcd_advise(error, GCD_TRY_OTHER_PLACE, "free some space, or {}");
    else if (cause == EISDIR)
        ep_error_advise(error, "give the name of a file");
    else if (cause != EPIPE)
        ep_error_advise(error, "choose a folder that exists and can be written");
    return false;
}

/* The kernel follows the link, since it may forbid that, as it does for another user's link in /tmp. Our own
 * reading of the link only finds the name of the file that the kernel came to. False if it has none. */
static bool name_linked_file(const char *link, gcd_path_text *name)
{
    int fd = open(link, O_PATH | O_CLOEXEC);
    bool dangles = fd < 0 && errno == ENOENT;
    if (dangles)
        fd = open(link, O_WRONLY | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0)
        return false;
    gcd_path_text followed = gcd_follow_links(link);
    struct stat reached, named;
    bool found = fstat(fd, &reached) == 0 && S_ISREG(reached.st_mode) && lstat(followed.text, &named) == 0 &&
                 named.st_dev == reached.st_dev && named.st_ino == reached.st_ino;
    close(fd);
    if (found && dangles && reached.st_size == 0)
        unlink(followed.text);
    if (found)
        *name = followed;
    return found;
}

/* False for what can only be written in place. */
static bool name_file_to_replace(const char *path, gcd_path_text *name)
{
    struct stat existing;
    (void)snprintf(name->text, sizeof name->text, "%s", path);
    if (lstat(path, &existing) != 0)
        return *path && errno == ENOENT;
    return S_ISREG(existing.st_mode) || (S_ISLNK(existing.st_mode) && name_linked_file(path, name));
}

bool gcd_output_open(gcd_output_file *file, const char *path, ep_error *error)
{
    int inherited = gcd_output_descriptor(path);
    gcd_path_text name;
    bool in_place = inherited >= 0 || !name_file_to_replace(path, &name);
    *file = (gcd_output_file){.fd = -1, .path = strdup(in_place ? path : name.text)};
    if (!file->path)
        return ep_fail_memory(error, "a file's name");
    if (inherited >= 0) {
        file->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
    } else if (in_place) {
        file->fd = open(path, O_WRONLY | O_TRUNC | O_CLOEXEC | O_NOCTTY);
    } else {
        file->fd = open_beside(file);
        file->seekable = true;
    }
    bool opened = file->fd >= 0 || gcd_output_fail(file, error);
    if (!opened)
        gcd_output_abandon(file);
    return opened;
}

FILE *gcd_output_stream(gcd_output_file *file, ep_error *error)
{
    if (!file->stream)
        file->stream = fdopen(file->fd, "w");
    if (!file->stream)
        ep_error_set_errno(error, "cannot write %s", file->path);
    return file->stream;
}

/* A link cannot replace a file, so one that exists is replaced by way of a passing name. */
static bool link_unnamed(const gcd_output_file *file)
{
    char source[32];
    (void)snprintf(source, sizeof source, "/proc/self/fd/%d", file->fd);
    if (linkat(AT_FDCWD, source, AT_FDCWD, file->path, AT_SYMLINK_FOLLOW) == 0)
        return true;
    for (int attempt = 0; errno == EEXIST && attempt < NAME_ATTEMPTS; attempt++) {
        gcd_path_text passing = gcd_folder_of(file->path);
        size_t length = strlen(passing.text);
        (void)snprintf(passing.text + length, sizeof passing.text - length, "/.gcdump-%llx",
                       (unsigned long long)ep_now_ns());
        if (linkat(AT_FDCWD, source, AT_FDCWD, passing.text, AT_SYMLINK_FOLLOW) != 0)
            continue;
        if (rename(passing.text, file->path) == 0)
            return true;
        int cause = errno;
        unlink(passing.text);
        errno = cause;
        return false;
    }
    return false;
}

static bool flush(const gcd_output_file *file)
{
    if (file->stream && (fflush(file->stream) != 0 || ferror(file->stream)))
        return false;
    /* Network file systems report a failed write only at a close. */
    int twin = dup(file->fd);
    return twin < 0 || close(twin) == 0;
}

static bool give_name(gcd_output_file *file)
{
    if (!file->temporary_path)
        return link_unnamed(file);
    if (rename(file->temporary_path, file->path) != 0)
        return false;
    free(file->temporary_path);
    file->temporary_path = NULL;
    return true;
}

bool gcd_output_commit(gcd_output_file *file, ep_error *error)
{
    bool ok = (flush(file) && (!file->seekable || give_name(file))) || gcd_output_fail(file, error);
    gcd_output_abandon(file);
    return ok;
}

void gcd_output_abandon(gcd_output_file *file)
{
    if (file->stream)
        (void)fclose(file->stream);
    else if (file->path && file->fd >= 0)
        close(file->fd);
    if (file->temporary_path)
        unlink(file->temporary_path);
    free(file->temporary_path);
    free(file->path);
    *file = (gcd_output_file){.fd = -1};
}
