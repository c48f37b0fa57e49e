/* An append-only file for perf, in a folder that other users may write to. Not thread-safe. */
#ifndef GCRT_CODE_PERF_FILE_H
#define GCRT_CODE_PERF_FILE_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

/* All zero is a file that is not open. */
typedef struct gcrt_perf_file {
    bool open;
    int fd;
    uint64_t size;
} gcrt_perf_file;

/* Makes <folder>/<prefix>-<pid>.<extension>, replacing what an earlier process of this pid left. */
bool gcrt_perf_file_create(gcrt_perf_file *file, const char *folder, const char *prefix,
                           const char *extension, ep_error *error);

/* Appends both runs of bytes or neither. Only the kernel reads them, so memory that has gone is a
 * failure and not a crash. Never raises SIGXFSZ. Sets errno. */
bool gcrt_perf_file_append(gcrt_perf_file *file, const void *head, size_t head_size, const void *tail,
                           size_t tail_size);

/* The file stays: perf reads it after the process has ended. */
void gcrt_perf_file_close(gcrt_perf_file *file);

#endif
