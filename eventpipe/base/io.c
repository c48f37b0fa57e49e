#include "eventpipe/base/io.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "eventpipe/base/file_window.h"

typedef enum transfer_call {
    SEQUENTIAL,
    POSITIONED,
    SOCKET,
} transfer_call;

static ssize_t read_whole(transfer_call call, int fd, uint8_t *bytes, size_t size, uint64_t offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t count = call == POSITIONED ? pread(fd, bytes + done, size - done, (off_t)(offset + done))
                                           : read(fd, bytes + done, size - done);
        if (count == 0)
            break;
        if (count > 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return -1;
    }
    return (ssize_t)done;
}

static bool write_whole(transfer_call call, int fd, const uint8_t *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = call == SOCKET       ? send(fd, bytes + done, size - done, MSG_NOSIGNAL)
                        : call == POSITIONED ? pwrite(fd, bytes + done, size - done, (off_t)(offset + done))
                                             : write(fd, bytes + done, size - done);
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

ssize_t ep_read_whole(int fd, void *bytes, size_t size)
{
    return read_whole(SEQUENTIAL, fd, bytes, size, 0);
}

ssize_t ep_pread_whole(int fd, void *bytes, size_t size, uint64_t offset)
{
    return read_whole(POSITIONED, fd, bytes, size, offset);
}

bool ep_write_whole(int fd, const void *bytes, size_t size)
{
    return write_whole(SEQUENTIAL, fd, bytes, size, 0);
}

bool ep_pwrite_whole(int fd, const void *bytes, size_t size, uint64_t offset)
{
    return write_whole(POSITIONED, fd, bytes, size, offset);
}

bool ep_send_whole(int fd, const void *bytes, size_t size)
{
    return write_whole(SOCKET, fd, bytes, size, 0);
}

uint64_t ep_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Parts of a regular file, as cursors. */

#define LEAST_READ_AHEAD ((size_t)512)
#define MOST_READ_AHEAD ((size_t)128 << 10)

bool ep_window_reaches(ep_file_window *window, uint64_t end)
{
    if (end > window->file_size) {
        struct stat status;
        if (fstat(window->fd, &status) == 0)
            window->file_size = (uint64_t)status.st_size;
        else
            window->system_error = errno;
    }
    return end <= window->file_size;
}

static void refill(ep_file_window *window, uint64_t offset, size_t size)
{
    bool follows_on = offset >= window->start && offset <= window->start + window->held.size;
    if (!follows_on || window->read_ahead == 0)
        window->read_ahead = LEAST_READ_AHEAD;
    else if (window->read_ahead < MOST_READ_AHEAD)
        window->read_ahead *= 2;

    window->start = offset;
    ep_buffer_rewind(&window->held, 0);
    if (!ep_buffer_reserve(&window->held, size + window->read_ahead)) {
        window->system_error = ENOMEM;
        return;
    }
    ssize_t count = ep_pread_whole(window->fd, window->held.bytes, size + window->read_ahead, offset);
    if (count < 0)
        window->system_error = errno;
    else
        window->held.size = (size_t)count;
}

ep_cursor ep_window_read(ep_file_window *window, uint64_t offset, size_t size)
{
    if (!ep_window_reaches(window, offset + size))
        size = offset < window->file_size ? (size_t)(window->file_size - offset) : 0;
    if (size == 0 || window->system_error)
        return ep_cursor_over("", 0, offset);
    if (offset < window->start || offset + size > window->start + window->held.size)
        refill(window, offset, size);
    size_t skipped = (size_t)(offset - window->start);
    size_t available = window->held.size - skipped;
    if (available == 0)
        return ep_cursor_over("", 0, offset);
    return ep_cursor_over(window->held.bytes + skipped, size < available ? size : available, offset);
}

bool ep_window_check(const ep_file_window *window, ep_error *error)
{
    if (window->system_error == 0)
        return true;
    if (window->system_error == ENOMEM)
        return ep_fail_memory(error, "reading the file");
    errno = window->system_error;
    return ep_fail_errno(error, "cannot read the file");
}

void ep_window_free(ep_file_window *window)
{
    ep_buffer_free(&window->held);
}
