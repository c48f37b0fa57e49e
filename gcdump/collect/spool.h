/* The file that takes the trace as it arrives. */
#ifndef GCD_SPOOL_H
#define GCD_SPOOL_H

#include <limits.h>

#include "gcdump/base/output_file.h"
#include "gcdump/collect/options.h"

/* Where the options send the result. */
typedef struct gcd_output_place {
    bool is_file; /* Not a stream. The rest is zero otherwise. */
    bool is_trace;
    gcd_path_text folder;
    gcd_file_system system;
} gcd_output_place;

gcd_output_place gcd_locate_output(const gcd_collect_options *options);

typedef struct gcd_spool {
    int fd; /* -1 when closed. */
    uint64_t size;
    uint64_t limit;         /* Appending past it fails. 0: none. */
    char folder[PATH_MAX];  /* "" if no folder could be written, and the spool is plain memory. */
    gcd_file_system system; /* As it was when the spool was opened. */
    gcd_output_file kept;   /* Has a path while the trace waits to get its name. */
} gcd_spool;

/* Where the options name no place, it prefers a disk with room for `likely_size`. */
bool gcd_spool_open(gcd_spool *spool, const gcd_collect_options *options, uint64_t likely_size,
                    ep_error *error);
bool gcd_spool_append(gcd_spool *spool, const void *bytes, size_t size, ep_error *error);
/* Gives the trace the name that the options asked for, if any. The spool stays open. */
bool gcd_spool_keep(gcd_spool *spool, ep_error *error);
bool gcd_spool_copy(const gcd_spool *spool, const char *path, ep_error *error);
/* Saves the trace under a name that no file has yet: by a link where it can, which takes no room. */
bool gcd_spool_save(const gcd_spool *spool, const char *path);
/* Harmless after a failed open, and twice. */
void gcd_spool_close(gcd_spool *spool);

/* For messages: the folder, or "memory". */
const char *gcd_spool_place(const gcd_spool *spool);

#endif
