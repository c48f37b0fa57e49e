#include "runtime/dump/memory_room.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"

/* Version 1 writes "no limit" as a number near 2^63. */
#define NO_LIMIT (UINT64_C(1) << 60)
/* The program allocates too, between two measurements. It is left 1/32 of the limit, within these bounds. */
#define LEAST_MARGIN (UINT64_C(4) << 20)
#define GREATEST_MARGIN (UINT64_C(64) << 20)

enum {
    LONGEST_LINE = 2048
};

/* Reading lines */

typedef struct line_reader {
    int fd;
    size_t start, end;
    char bytes[LONGEST_LINE + 1];
} line_reader;

static void open_lines(line_reader *reader, const char *folder, size_t folder_length, const char *file)
{
    char path[PATH_MAX + 32];
    folder_length = strnlen(folder, folder_length < PATH_MAX ? folder_length : PATH_MAX);
    memcpy(path, folder, folder_length);
    memcpy(path + folder_length, file, strlen(file) + 1);
    reader->start = reader->end = 0;
    reader->fd = open(path, O_RDONLY | O_CLOEXEC);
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
        if (count <= 0)
            break;
        reader->start = 0;
        reader->end = kept + (size_t)count;
    }
    return NULL;
}

/* For each key, the number after it at the start of a line; a value with no such number is left as it is.
 * False if the process lacks the means to look, so that nothing is known. */
static bool read_numbers(const char *folder, size_t folder_length, const char *file, const char *const *keys,
                         uint64_t *values, size_t count)
{
    line_reader reader;
    open_lines(&reader, folder, folder_length, file);
    if (reader.fd < 0)
        return errno != EMFILE && errno != ENFILE && errno != ENOMEM;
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

static bool read_number(const char *folder, size_t folder_length, const char *file, uint64_t *value)
{
    return read_numbers(folder, folder_length, file, (const char *const[]){""}, value, 1);
}

/* Finding the cgroup */

static bool lists_memory(char *names)
{
    for (const char *name; (name = strsep(&names, ","));) {
        if (strcmp(name, "memory") == 0)
            return true;
    }
    return false;
}

/* Gives the version. Where both are mounted, memory is version 1's if it lists the controller. */
static int read_membership(const char *proc, char path[LONGEST_LINE])
{
    line_reader reader;
    int version = 0;
    open_lines(&reader, proc, PATH_MAX, "/self/cgroup");
    for (char *line; version != 1 && (line = next_line(&reader));) {
        (void)strsep(&line, ":");
        char *controllers = strsep(&line, ":");
        if (!line || (*controllers && !lists_memory(controllers)))
            continue;
        version = *controllers ? 1 : 2;
        memcpy(path, line, strlen(line) + 1);
    }
    close_lines(&reader);
    return version;
}

/* mountinfo writes a space or a backslash as three octal digits. */
static char *next_field(char **line)
{
    char *field = strsep(line, " "), *out = field;
    for (const char *in = field; in && *in; out++) {
        bool escaped = in[0] == '\\' && strspn(in + 1, "01234567") >= 3;
        *out = (char)(escaped ? (in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0') : *in);
        in += escaped ? 4 : 1;
    }
    if (out)
        *out = '\0';
    return field;
}

static bool is_memory_mount(char *description, int version)
{
    const char *type = strsep(&description, " ");
    (void)strsep(&description, " ");
    return version == 2 ? strcmp(type, "cgroup2") == 0
                        : strcmp(type, "cgroup") == 0 && lists_memory(description);
}

static bool use_mount(gcrt_memory_limits *limits, char *line, int version, const char *path)
{
    char *description = strstr(line, " - ");
    if (!description || !is_memory_mount(description + 3, version))
        return false;
    for (int skipped = 0; skipped < 3; skipped++)
        (void)strsep(&line, " ");
    const char *top = next_field(&line), *mount_point = next_field(&line);
    if (!mount_point)
        return false;
    size_t top_length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    if (strncmp(path, top, top_length) != 0 || (path[top_length] && path[top_length] != '/'))
        return false;
    const char *below = strcmp(path + top_length, "/") == 0 ? "" : path + top_length;
    _Static_assert(2 * LONGEST_LINE <= PATH_MAX, "the parts of two lines fit the folder");
    limits->mount_length = strlen(mount_point);
    memcpy(limits->folder, mount_point, limits->mount_length);
    memcpy(limits->folder + limits->mount_length, below, strlen(below) + 1);
    return true;
}

void gcrt_memory_limits_find(gcrt_memory_limits *limits, const char *proc)
{
    char path[LONGEST_LINE];
    int version = read_membership(proc, path);
    limits->proc = proc;
    limits->cgroup_version = 0;
    if (!version)
        return;
    line_reader reader;
    open_lines(&reader, proc, PATH_MAX, "/self/mountinfo");
    for (char *line; !limits->cgroup_version && (line = next_line(&reader));)
        limits->cgroup_version = use_mount(limits, line, version, path) ? version : 0;
    close_lines(&reader);
}

/* Measuring */

static uint64_t minus(uint64_t from, uint64_t taken)
{
    return from > taken ? from - taken : 0;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t less_margin(uint64_t room, uint64_t limit)
{
    return minus(room, limit / 32 < LEAST_MARGIN ? LEAST_MARGIN : least(limit / 32, GREATEST_MARGIN));
}

/* In the cgroup whose folder is the first `length` bytes of the process's. */
static uint64_t room_in_cgroup(const gcrt_memory_limits *limits, size_t length)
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
    bool is_first = limits->cgroup_version == 1;
    const char *folder = limits->folder;
    uint64_t limit = NO_LIMIT, high = NO_LIMIT, usage = 0,
             figures[KEY_COUNT] = {[INHERITED_LIMIT] = NO_LIMIT};
    if (!read_number(folder, length, is_first ? "/memory.limit_in_bytes" : "/memory.max", &limit) ||
        !read_number(folder, length, "/memory.high", &high) ||
        !read_number(folder, length, is_first ? "/memory.usage_in_bytes" : "/memory.current", &usage) ||
        !read_numbers(folder, length, "/memory.stat", keys[!is_first], figures, KEY_COUNT))
        return 0;
    limit = least(least(limit, high), figures[INHERITED_LIMIT]);
    /* Mapped files are mostly running code, which the process cannot do without. */
    uint64_t cache = figures[INACTIVE] + minus(figures[ACTIVE], figures[MAPPED]);
    return less_margin(minus(limit, minus(usage, cache)), limit);
}

uint64_t gcrt_memory_room(const gcrt_memory_limits *limits)
{
    uint64_t kb[] = {NO_LIMIT >> 10, NO_LIMIT >> 10};
    if (!read_numbers(limits->proc, PATH_MAX, "/meminfo", (const char *const[]){"MemAvailable:", "MemTotal:"},
                      kb, 2))
        return 0;
    uint64_t room = less_margin(kb[0] << 10, kb[1] << 10);
    if (!limits->cgroup_version)
        return room;
    for (size_t length = strlen(limits->folder); length >= limits->mount_length && length > 0; length--) {
        if (limits->folder[length] == '\0' || limits->folder[length] == '/')
            room = least(room, room_in_cgroup(limits, length));
    }
    return room;
}

uint64_t gcrt_private_bytes(const gcrt_memory_limits *limits)
{
    uint64_t kb = 0;
    read_numbers(limits->proc, PATH_MAX, "/self/status", (const char *const[]){"RssAnon:"}, &kb, 1);
    return kb << 10;
}
