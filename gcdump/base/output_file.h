/* A file that appears whole or not at all, with mode 0600. What was at its path survives a failure.
 * A symbolic link stays, and the file that the kernel follows it to is replaced. */
#ifndef GCD_OUTPUT_FILE_H
#define GCD_OUTPUT_FILE_H

#include <stdio.h>

#include "eventpipe/base/error.h"
#include "gcdump/base/files.h"

typedef struct gcd_output_file {
    int fd;
    /* The descriptor is a new regular file of our own, so it can be sought. False for "-" (standard
     * output), a pipe or a device, which are written in place. */
    bool seekable;
    FILE *stream; /* NULL until gcd_output_stream is called. */
    char *path, *temporary_path;
} gcd_output_file;

bool gcd_output_open(gcd_output_file *file, const char *path, ep_error *error);
/* A buffered stream on the descriptor, owned by the file. NULL when out of memory. */
FILE *gcd_output_stream(gcd_output_file *file, ep_error *error);
/* Reports errno as the failure of a write to the file, with what to do about it. Always false. */
bool gcd_output_fail(const gcd_output_file *file, ep_error *error);
/* Flushes, reports any failed write to the stream, and gives the file its name. Releases the file
 * whatever the result. */
bool gcd_output_commit(gcd_output_file *file, ep_error *error);
/* Leaves nothing behind. Harmless after a commit or a failed open. */
void gcd_output_abandon(gcd_output_file *file);

/* The descriptor of ours that a path such as "-" or "/dev/fd/3" stands for, or -1. */
int gcd_output_descriptor(const char *path);

#endif
