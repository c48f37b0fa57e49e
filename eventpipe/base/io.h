/* Whole reads and writes on blocking descriptors: short transfers and EINTR lose nothing. These
 * allocate nothing and take no lock, so they are safe while the world is stopped. On failure they
 * return false or -1 with errno set. */
#ifndef EP_IO_H
#define EP_IO_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The count is below `size` only at the end of the input. */
ssize_t ep_read_whole(int fd, void *bytes, size_t size);
ssize_t ep_pread_whole(int fd, void *bytes, size_t size, uint64_t offset);

bool ep_write_whole(int fd, const void *bytes, size_t size);
bool ep_pwrite_whole(int fd, const void *bytes, size_t size, uint64_t offset);
/* For sockets: never raises SIGPIPE. */
bool ep_send_whole(int fd, const void *bytes, size_t size);

/* CLOCK_MONOTONIC. */
uint64_t ep_now_ns(void);

#endif
