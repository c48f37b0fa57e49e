#include "gcdump/base/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/io.h"

enum {
    PRIVATE_MODE = 0600,
    NAME_ATTEMPTS = 100,
};

static int open_unnamed(const char *folder)
{
    return open(folder, O_TMPFILE | O_RDWR | O_CLOEXEC, PRIVATE_MODE);
}

/* Leaves the file's name in *path, which the caller frees; NULL on failure. */
static int open_named(const char *folder, char **path)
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
        fd = open_named(folder, &path);
    if (path)
        unlink(path);
    free(path);
    return fd;
}

gcd_path_text gcd_folder_of(const char *path)
{
    gcd_path_text folder = {"."};
    const char *slash = strrchr(path, '/');
    if (slash)
        (void)snprintf(folder.text, sizeof folder.text, "%.*s", slash == path ? 1 : (int)(slash - path),
                       path);
    return folder;
}

/* An unnamed file leaves nothing behind even if we are killed, but only /proc can give it a name. */
static int open_beside(gcd_output_file *file)
{
    gcd_path_text folder = gcd_folder_of(file->path);
    int fd = access("/proc/self/fd", X_OK) == 0 ? open_unnamed(folder.text) : -1;
    return fd >= 0 ? fd : open_named(folder.text, &file->temporary_path);
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

bool gcd_output_fail(const gcd_output_file *file, ep_error *error)
{
    int cause = errno;
    ep_error_set_errno(error, "cannot write %s",
                       is_standard_output(file->path) ? "to standard output" : file->path);
    if (cause == ENOSPC || cause == EDQUOT || cause == EFBIG)
        ep_error_advise(error, "free some space, or choose another place with -o");
    else if (cause == EISDIR)
        ep_error_advise(error, "give -o the name of a file");
    else if (cause != EPIPE)
        ep_error_advise(error, "choose a folder that exists and can be written with -o");
    return false;
}

bool gcd_output_open(gcd_output_file *file, const char *path, ep_error *error)
{
    *file = (gcd_output_file){.fd = -1, .path = strdup(path)};
    if (!file->path)
        return ep_fail_memory(error, "a file's name");
    struct stat existing;
    if (is_standard_output(path)) {
        file->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (!*path || (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode))) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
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
