#include "gcdump/process/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"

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
