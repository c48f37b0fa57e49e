/* Temporary files, and questions about paths. */
#ifndef GCD_FILES_H
#define GCD_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "eventpipe/base/error.h"

typedef struct gcd_path_text {
    char text[PATH_MAX + 32]; /* With room to add a short name. */
} gcd_path_text;

gcd_path_text gcd_folder_of(const char *path);
/* Where a write to `path` would land: follows symbolic links in its last part, dangling ones too. */
gcd_path_text gcd_follow_links(const char *path);

/* Whether two paths name one file, however they are spelled. Files that do not exist yet are the same
 * if writing would make them so. */
bool gcd_same_file(const char *path, const char *other_path);

typedef struct gcd_file_system {
    uint64_t device;
    uint64_t free_bytes; /* UINT64_MAX if it does not tell. */
    bool in_memory;      /* As tmpfs is. What is written there counts against the writer's cgroup. */
} gcd_file_system;

gcd_file_system gcd_file_system_of(int fd);

/* A read-write file with no name, which vanishes when `fd` is closed. */
typedef struct gcd_temporary {
    int fd;                /* -1 if none could be made; errno says why. */
    char folder[PATH_MAX]; /* "" for plain memory. */
    gcd_file_system system;
} gcd_temporary;

gcd_temporary gcd_temporary_in(const char *folder);
/* Uses the first of $TMPDIR, /tmp, `nearby` (may be NULL), /var/tmp, the current folder and /dev/shm
 * that is on a disk and has room for `likely_size`. Failing that, room counts for more than being on
 * a disk. If no folder can be written, the file is plain memory. */
gcd_temporary gcd_temporary_anywhere(const char *nearby, uint64_t likely_size);

/* The descriptor alone of gcd_temporary_in. */
int gcd_temporary_file(const char *folder);

/* A file that appears whole or not at all, with mode 0600. What was at its path survives a failure.
 * A symbolic link stays, and the file that the kernel follows it to is replaced. */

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
