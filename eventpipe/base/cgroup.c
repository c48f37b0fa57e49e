#include "eventpipe/base/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "eventpipe/base/error.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"

enum {
    LONGEST_LINE = PATH_MAX - 1
};

/* Reading lines. */

typedef struct line_reader {
    int fd;
    size_t start, end;
    char bytes[LONGEST_LINE + 1];
} line_reader;

static void open_lines(line_reader *reader, int fd)
{
    reader->fd = fd;
    reader->start = reader->end = 0;
}

static void close_lines(const line_reader *reader)
{
    if (reader->fd >= 0)
        close(reader->fd);
}

/* NULL at the end. A line that is too long is skipped. */
static char *next_line(line_reader *reader)
{
    for (bool skipping = false; reader->fd >= 0;) {
        char *line = reader->bytes + reader->start;
        char *end = memchr(line, '\n', reader->end - reader->start);
        if (end) {
            *end = '\0';
            reader->start = (size_t)(end + 1 - reader->bytes);
            if (!skipping)
                return line;
            skipping = false;
            continue;
        }
        size_t kept = (reader->end - reader->start) % LONGEST_LINE;
        skipping |= reader->end - reader->start == LONGEST_LINE;
        memmove(reader->bytes, line, kept);
        ssize_t count = ep_read_whole(reader->fd, reader->bytes + kept, LONGEST_LINE - kept);
        if (count < 0 || (count == 0 && kept == 0))
            break;
        if (count == 0)
            reader->bytes[kept++] = '\n';
        reader->start = 0;
        reader->end = kept + (size_t)count;
    }
    return NULL;
}

bool ep_take_numbers(int fd, const char *const *keys, uint64_t *values, size_t count)
{
    if (fd < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
    line_reader reader;
    open_lines(&reader, fd);
    for (const char *line; (line = next_line(&reader));) {
        for (size_t i = 0; i < count; i++) {
            if (!ep_starts_with(line, keys[i]))
                continue;
            char *end;
            uint64_t value = strtoull(line + strlen(keys[i]), &end, 10);
            if (end != line + strlen(keys[i]))
                values[i] = value;
        }
    }
    close_lines(&reader);
    return true;
}

/* Opens the path that has been written into the buffer. */
static int open_written(ep_buffer *path, const ep_cgroup *group, int flags)
{
    ep_buffer_u8(path, 0);
    if (path->failed) {
        errno = ENAMETOOLONG;
        return -1;
    }
    const char *text = (const char *)path->bytes;
    return group && group->open_in_root ? group->open_in_root(group->root, text, flags)
                                        : open(text, flags | O_CLOEXEC | O_NONBLOCK);
}

int ep_open_in_proc(const char *proc, const char *process, const char *file)
{
    char storage[PATH_MAX];
    ep_buffer path = ep_buffer_over(storage, sizeof storage);
    const char *const parts[] = {proc, "/", process, "/", file};
    for (size_t i = 0; i < EP_COUNT_OF(parts); i++)
        ep_buffer_string(&path, parts[i]);
    return open_written(&path, NULL, O_RDONLY);
}

static int open_in_group(const ep_cgroup *group, size_t depth, const char *file, int flags)
{
    char storage[PATH_MAX];
    ep_buffer path = ep_buffer_over(storage, sizeof storage);
    ep_buffer_string(&path, group->mount);
    ep_buffer_put(&path, group->path + group->mount_depth, depth - group->mount_depth);
    ep_buffer_u8(&path, '/');
    ep_buffer_string(&path, file);
    return open_written(&path, group, flags);
}

int ep_cgroup_open(const ep_cgroup *group, size_t depth, const char *file)
{
    return open_in_group(group, depth, file, O_RDONLY);
}

/* Finding the group. */

static bool lists(char *names, const char *controller)
{
    for (const char *name; (name = strsep(&names, ","));) {
        if (strcmp(name, controller) == 0)
            return true;
    }
    return false;
}

static const char *without_lone_slash(const char *path)
{
    return strcmp(path, "/") == 0 ? "" : path;
}

static bool lies_within(const char *path, const char *top)
{
    size_t length = strlen(top);
    return strncmp(path, top, length) == 0 && (path[length] == '\0' || path[length] == '/') &&
           strncmp(path + length, "/..", 3) != 0;
}

/* Any line fits. */
static void copy_path(char to[PATH_MAX], const char *from)
{
    memcpy(to, from, strlen(from) + 1);
}

/* Where both versions are mounted, a controller is version 1's if that lists it. */
bool ep_cgroup_read_membership(ep_cgroup *group, const char *proc, const char *process,
                               const char *controller)
{
    line_reader reader;
    open_lines(&reader, ep_open_in_proc(proc, process, "cgroup"));
    memset(group, 0, sizeof *group);
    for (char *line; group->version != 1 && (line = next_line(&reader));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !lists(controllers, controller)))
            continue;
        group->version = *controllers ? 1 : 2;
        copy_path(group->path, without_lone_slash(line));
    }
    close_lines(&reader);
    return group->version != 0;
}

/* mountinfo writes a space or a backslash as three octal digits, and systemd's names hold backslashes. */
static char *unescape(char *text)
{
    char *out = text;
    for (const char *in = text; *in; out++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    *out = '\0';
    return text;
}

/* `description` is the file system's type, its source and its options. */
static bool is_mount_for(char *description, int version, const char *controller)
{
    const char *type = strsep(&description, " ");
    (void)strsep(&description, " ");
    return version == 2 ? strcmp(type, "cgroup2") == 0
                        : strcmp(type, "cgroup") == 0 && lists(description, controller);
}

static bool use_mount(ep_cgroup *group, char *line, const char *controller)
{
    char *dash = strstr(line, " - ");
    if (!dash || !is_mount_for(dash + 3, group->version, controller))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        (void)strsep(&line, " ");
    char *mounted_part = strsep(&line, " "), *mount_point = strsep(&line, " ");
    if (!mount_point)
        return false;
    const char *top = without_lone_slash(unescape(mounted_part));
    if (!lies_within(group->path, top))
        return false;
    group->mount_depth = strlen(top);
    copy_path(group->mount, unescape(mount_point));
    int folder = open_in_group(group, group->mount_depth, "", O_PATH | O_DIRECTORY);
    if (folder >= 0)
        close(folder);
    return folder >= 0;
}

bool ep_cgroup_find_mount(ep_cgroup *group, const char *proc, const char *process, const char *controller)
{
    line_reader reader;
    bool found = false;
    open_lines(&reader, ep_open_in_proc(proc, process, "mountinfo"));
    for (char *line; !found && (line = next_line(&reader));)
        found = use_mount(group, line, controller);
    close_lines(&reader);
    return found;
}

bool ep_cgroup_contains(const ep_cgroup *group, const ep_cgroup *member)
{
    return member->version == group->version && lies_within(member->path, group->path);
}

bool ep_cgroup_go_up(const ep_cgroup *group, size_t *depth)
{
    const char *last_part = memrchr(group->path + group->mount_depth, '/', *depth - group->mount_depth);
    if (last_part)
        *depth = (size_t)(last_part - group->path);
    return last_part != NULL;
}

/* Its memory. */

static bool read_number(const ep_cgroup *group, size_t depth, const char *file, uint64_t *value)
{
    return ep_take_numbers(ep_cgroup_open(group, depth, file), (const char *const[]){""}, value, 1);
}

const char *ep_cgroup_usage_file(const ep_cgroup *group)
{
    return group->version == 1 ? "memory.usage_in_bytes" : "memory.current";
}

bool ep_cgroup_read_memory(const ep_cgroup *group, size_t depth, ep_cgroup_memory *memory)
{
    enum {
        INACTIVE,
        ACTIVE,
        MAPPED,
        INHERITED_LIMIT,
        KEY_COUNT
    };
    static const char *const keys[][KEY_COUNT] = {
        {"total_inactive_file ", "total_active_file ", "total_mapped_file ", "hierarchical_memory_limit "},
        {"inactive_file ", "active_file ", "file_mapped ", "hierarchical_memory_limit "}};
    bool is_first = group->version == 1;
    uint64_t limit = EP_NO_LIMIT, high = EP_NO_LIMIT, usage = 0;
    uint64_t figures[KEY_COUNT] = {[INHERITED_LIMIT] = EP_NO_LIMIT};
    bool could_look =
        read_number(group, depth, is_first ? "memory.limit_in_bytes" : "memory.max", &limit) &&
        read_number(group, depth, "memory.high", &high) &&
        read_number(group, depth, ep_cgroup_usage_file(group), &usage) &&
        ep_take_numbers(ep_cgroup_open(group, depth, "memory.stat"), keys[!is_first], figures, KEY_COUNT);
    limit = MIN(limit, figures[INHERITED_LIMIT]);
    *memory = (ep_cgroup_memory){.limit = limit,
                                 .bound = MIN(limit, high),
                                 .usage = usage,
                                 .inactive_files = figures[INACTIVE],
                                 .active_files = figures[ACTIVE],
                                 .mapped_files = figures[MAPPED]};
    return could_look;
}

/* Mapped files are mostly running code, which the process cannot do without. */
uint64_t ep_cgroup_held_bytes(const ep_cgroup_memory *memory, uint64_t spare_files)
{
    uint64_t needed_files = ep_minus(memory->mapped_files, spare_files);
    return ep_minus(memory->usage, memory->inactive_files + ep_minus(memory->active_files, needed_files));
}
