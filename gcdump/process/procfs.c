#include "gcdump/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "gcdump/process/root.h"

enum {
    CHUNK_SIZE = 4096
};

/* These files tell no size beforehand. */
static char *read_to_end(int fd, size_t *size)
{
    ep_buffer text = {0};
    ssize_t count = CHUNK_SIZE;
    while (count == CHUNK_SIZE && ep_buffer_reserve(&text, CHUNK_SIZE)) {
        count = ep_read_whole(fd, text.bytes + text.size, CHUNK_SIZE);
        if (count < 0)
            text.failed = true;
        else
            text.size += (size_t)count;
    }
    if (size)
        *size = text.size;
    return ep_buffer_take_string(&text);
}

char *gcd_read_text(size_t *size, const char *path_format, ...)
{
    char path[PATH_MAX];
    va_list arguments;
    va_start(arguments, path_format);
    (void)vsnprintf(path, sizeof path, path_format, arguments);
    va_end(arguments);

    return gcd_take_text(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), size);
}

char *gcd_take_text(int fd, size_t *size)
{
    if (fd < 0)
        return NULL;
    char *text = read_to_end(fd, size);
    int cause = errno;
    close(fd);
    errno = cause;
    return text;
}

const char *gcd_keyed_text(const char *lines, const char *key)
{
    size_t length = strlen(key);
    for (const char *line = lines; line && *line; line += *line == '\n') {
        if (strncmp(line, key, length) == 0 && (line[length] == ':' || line[length] == ' '))
            return line + length + 1 + strspn(line + length + 1, " \t");
        line = strchrnul(line, '\n');
    }
    return NULL;
}

uint64_t gcd_keyed_number(const char *lines, const char *key)
{
    const char *value = gcd_keyed_text(lines, key);
    return value ? strtoull(value, NULL, 10) : 0;
}

size_t gcd_split_fields(char *line, char **fields, size_t limit)
{
    size_t count = 0;
    while (count < limit) {
        line += strspn(line, " ");
        if (*line == '\0')
            break;
        fields[count++] = line;
        line = strchrnul(line, ' ');
        if (count < limit && *line != '\0')
            *line++ = '\0';
    }
    return count;
}

bool gcd_parse_maps_line(char *line, gcd_maps_line *parsed)
{
    enum {
        RANGE,
        RIGHTS,
        OFFSET,
        DEVICE,
        INODE,
        NAME,
        FIELDS
    };
    char *fields[FIELDS] = {[NAME] = line + strlen(line)}, *rest;
    if (gcd_split_fields(line, fields, FIELDS) < NAME || strlen(fields[RIGHTS]) < 3)
        return false;
    *parsed = (gcd_maps_line){.start = strtoull(fields[RANGE], &rest, 16),
                              .file_offset = strtoull(fields[OFFSET], NULL, 16),
                              .inode = strtoull(fields[INODE], NULL, 10),
                              .is_readable = fields[RIGHTS][0] == 'r',
                              .is_writable = fields[RIGHTS][1] == 'w',
                              .is_executable = fields[RIGHTS][2] == 'x',
                              .is_private = fields[RIGHTS][3] == 'p',
                              .name = fields[NAME]};
    parsed->end = strtoull(rest + (*rest == '-'), NULL, 16);
    unsigned major = (unsigned)strtoul(fields[DEVICE], &rest, 16);
    parsed->device = makedev(major, (unsigned)strtoul(rest + (*rest == ':'), NULL, 16));
    return true;
}

/* The control group of any process, from outside it. */

static int open_in_root(const char *root, const char *path, int flags)
{
    return gcd_open_in_root(root, path, flags, NULL);
}

bool gcd_cgroup_find(const char *proc, pid_t pid, const char *controller, ep_cgroup *group)
{
    char process[16];
    (void)snprintf(process, sizeof process, pid ? "%d" : "self", pid);
    if (!ep_cgroup_read_membership(group, proc, process, controller))
        return false;
    if (ep_cgroup_find_mount(group, proc, "self", controller))
        return true;
    /* From a container beside the process's own, its cgroup shows only among its own mounts. */
    group->open_in_root = open_in_root;
    (void)snprintf(group->root, sizeof group->root, "%s/%s/root", proc, process);
    return ep_cgroup_find_mount(group, proc, process, controller);
}

bool gcd_cgroup_go_up(ep_cgroup *group)
{
    size_t depth = strlen(group->path);
    bool has_parent = ep_cgroup_go_up(group, &depth);
    group->path[depth] = '\0';
    return has_parent;
}

char *gcd_cgroup_text(const ep_cgroup *group, const char *file)
{
    return gcd_take_text(ep_cgroup_open(group, strlen(group->path), file), NULL);
}

uint64_t gcd_cgroup_number(const ep_cgroup *group, const char *file)
{
    char *text = gcd_cgroup_text(group, file);
    uint64_t number = text && *text != '-' ? strtoull(text, NULL, 10) : 0;
    free(text);
    return number;
}

static double own_cpu_quota(const ep_cgroup *group)
{
    uint64_t allowed = gcd_cgroup_number(group, group->version == 1 ? "cpu.cfs_quota_us" : "cpu.max");
    char *text = gcd_cgroup_text(group, group->version == 1 ? "cpu.cfs_period_us" : "cpu.max");
    const char *last_word = text && strchr(text, ' ') ? strchr(text, ' ') : text;
    uint64_t period = last_word ? strtoull(last_word, NULL, 10) : 0;
    free(text);
    return period ? (double)allowed / (double)period : 0;
}

double gcd_cpu_quota(const char *proc, pid_t pid)
{
    ep_cgroup group;
    double tightest = 0;
    for (bool more = gcd_cgroup_find(proc, pid, "cpu", &group); more; more = gcd_cgroup_go_up(&group)) {
        double quota = own_cpu_quota(&group);
        if (quota > 0 && (tightest == 0 || quota < tightest))
            tightest = quota;
    }
    return tightest;
}
