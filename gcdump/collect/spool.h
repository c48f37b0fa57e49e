/* The file that takes the trace as it arrives. */
#ifndef GCD_SPOOL_H
#define GCD_SPOOL_H

#include <limits.h>
#include <stdint.h>

#include "gcdump/base/files.h"
#include "gcdump/collect/options.h"

/* Where the options send the result. */
typedef struct gcd_output_place {
    bool streams_trace; /* The trace goes to a stream as it arrives. */
    bool is_file;       /* Not a stream. The rest is zero otherwise. */
    bool is_trace;
    gcd_path_text folder;
    gcd_file_system system;
} gcd_output_place;

gcd_output_place gcd_locate_output(const gcd_collect_options *options);

typedef struct gcd_spool {
    int fd; /* -1 when closed. */
    uint64_t size;
    uint64_t cleared;      /* Up to here the command line has lost its arguments. The rest never leaves us. */
    uint64_t limit;        /* Appending past it fails. 0: none. */
    char folder[PATH_MAX]; /* "" if no folder could be written, and the spool is plain memory. */
    gcd_file_system system; /* As it was when the spool was opened. */
    gcd_output_file kept;   /* Has a path while the trace waits to get its name. */

    /* A trace that streams passes through, and the spool holds only what the stream's reader lags by. */
    const char *stream_path; /* NULL if it does not. */
    gcd_output_file stream;  /* Has a path once it is open. */
    uint64_t released, sent; /* The first is how much may be sent and dropped. */
} gcd_spool;

/* Where the options name no place, it prefers a disk with room for `likely_size`. */
bool gcd_spool_open(gcd_spool *spool, const gcd_collect_options *options, uint64_t likely_size,
                    ep_error *error);
bool gcd_spool_append(gcd_spool *spool, const void *bytes, size_t size, ep_error *error);
/* Gives the trace the name that the options asked for, if any. The spool stays open. */
bool gcd_spool_keep(gcd_spool *spool, ep_error *error);
/* Sends as much of what is released as the stream takes without waiting. */
bool gcd_spool_send(gcd_spool *spool, ep_error *error);
/* Whether it can take no more until some has been sent. */
bool gcd_spool_is_backed_up(const gcd_spool *spool);
/* Of a trace that streams, it sends the rest. */
bool gcd_spool_copy(gcd_spool *spool, const char *path, ep_error *error);
/* Saves the trace under a name that no file has yet: by a link where it can, which takes no room. */
bool gcd_spool_save(gcd_spool *spool, const char *path);
/* Harmless after a failed open, and twice. */
void gcd_spool_close(gcd_spool *spool);

/* For messages: the folder, or "memory". */
const char *gcd_spool_place(const gcd_spool *spool);

#define GCD_USUAL_DISK_SPEED (250 * GCD_MB)

/* In bytes a second, until they are on the disk; never 0. It writes less than `planned_bytes` there, for
 * half a second or so at most. */
uint64_t gcd_measure_disk_speed(const char *folder, uint64_t planned_bytes);

/* The default name of a dump, as dotnet-gcdump gives it. */

/* "<folder>/YYYYMMDD_HHMMSS_<pid><ending>", by the local time. The folder may be "". The caller frees
 * it; NULL when out of memory. */
char *gcd_dated_name(const char *folder, uint64_t pid, const char *ending);

#endif
