/* Parts of a regular file, as cursors. It reads far ahead while the reads follow on from each other,
 * and hardly at all after a jump. Nothing is mapped, so a file that shrinks cannot raise SIGBUS. */
#ifndef EP_FILE_WINDOW_H
#define EP_FILE_WINDOW_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/cursor.h"

/* Set fd, which is borrowed, and zero the rest. */
typedef struct ep_file_window {
    int fd;
    int system_error; /* Of the first read or allocation that failed; later reads give nothing. */
    uint64_t file_size, start;
    size_t read_ahead;
    ep_buffer held; /* The file's bytes from `start`. */
} ep_file_window;

/* Whether the file is at least this long now. */
bool ep_window_reaches(ep_file_window *window, uint64_t end);
/* `size` bytes from `offset`, or as many as the file has. Valid until the next call. */
ep_cursor ep_window_read(ep_file_window *window, uint64_t offset, size_t size);
/* True if no read has failed. */
bool ep_window_check(const ep_file_window *window, ep_error *error);
void ep_window_free(ep_file_window *window);

#endif
