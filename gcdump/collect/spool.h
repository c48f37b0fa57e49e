/* The file that takes the trace as it arrives. */
#ifndef GCD_SPOOL_H
#define GCD_SPOOL_H

#include <limits.h>

#include "gcdump/base/output_file.h"
#include "gcdump/collect/options.h"

typedef struct gcd_spool {
    int fd; /* -1 when closed. */
    uint64_t size;
    uint64_t limit;        /* Appending past it fails. 0: none. */
    char folder[PATH_MAX]; /* "" if no folder could be written, and the spool is plain memory. */
    bool in_memory;        /* So is a file on tmpfs. */
    uint64_t free_bytes;   /* When it was opened. */
    bool beside_output;    /* On the same file system. */
    bool output_in_memory;
    gcd_output_file kept; /* Has a path while the trace waits to get its name. */
} gcd_spool;

/* Where the options name no place, it prefers a disk with room for `likely_size`. */
bool gcd_spool_open(gcd_spool *spool, const gcd_collect_options *options, uint64_t likely_size,
                    ep_error *error);
bool gcd_spool_append(gcd_spool *spool, const void *bytes, size_t size, ep_error *error);
/* Gives the trace the name that the options asked for, if any. The spool stays open. */
bool gcd_spool_keep(gcd_spool *spool, ep_error *error);
bool gcd_spool_copy(const gcd_spool *spool, const char *path, ep_error *error);
/* Harmless after a failed open, and twice. */
void gcd_spool_close(gcd_spool *spool);

/* For messages: the folder, or "memory". */
const char *gcd_spool_place(const gcd_spool *spool);

#endif
