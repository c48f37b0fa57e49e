#include "eventpipe/base/io.h"

#include <errno.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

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
