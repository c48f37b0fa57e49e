/* Finds the heap dumps in a trace. */
#ifndef GCD_CATALOG_H
#define GCD_CATALOG_H

#include <stdint.h>

#include "eventpipe/base/error.h"
#include "eventpipe/base/file_window.h"
#include "eventpipe/base/id_map.h"
#include "eventpipe/nettrace/reader.h"
#include "gcdump/heap/facts.h"

/* One quick pass over a trace, which notes where the events of its heap dumps lie and picks a dump.
 * The records stay in the file. */

typedef struct gcd_entry {
    uint64_t timestamp;
    uint64_t offset; /* Of a bulk event's first record; of any other event's payload. */
    uint32_t size;   /* From there on. */
    uint32_t count;  /* Of a bulk event's records; or the number of the GC. */
    uint32_t index, pid;
    ep_heap_event kind;
} gcd_entry;

static inline bool gcd_entry_opens_dump(const gcd_entry *entry)
{
    return entry->kind == EP_GC_START || entry->kind == EP_GEN_AWARE_BEGIN;
}

/* One of the events in gc_events.h. */
typedef struct gcd_gc_event {
    gcd_entry place;
    uint32_t id, version;
} gcd_gc_event;

typedef struct gcd_catalog {
    ep_file_window file;
    uint8_t pointer_size;
    gcd_entry *entries; /* By process, then by time. */
    size_t entry_count, entry_capacity;
    size_t first, end; /* The chosen dump's entries. */
    bool has_start, has_end;
    bool is_ours; /* One of our hosts sent it. */
    gcd_gc_event *gc_events;
    size_t gc_event_count, gc_event_capacity;
    ep_error stop;            /* Why the trace has no end mark, if it has none. */
    ep_id_map module_ids;     /* To an offset in module_paths. */
    ep_buffer module_paths;   /* Each ends in a NUL. */
    ep_id_map loaded_modules; /* The set that a rundown listed. */
} gcd_catalog;

/* Fills the facts that the trace gives. dump_number counts from 1, and 0 picks the first dump that has both
 * its start and its end, or failing that the first. On failure the catalog must still be freed. */
bool gcd_catalog_read(gcd_catalog *catalog, int fd, uint32_t dump_number, gcd_facts *facts, ep_error *error);
void gcd_catalog_free(gcd_catalog *catalog);

/* A decoder over an entry's bytes, valid until the next call. */
ep_codec gcd_catalog_open(gcd_catalog *catalog, const gcd_entry *entry);
/* True if all of the entry could be read and decoded. */
bool gcd_catalog_check(const gcd_catalog *catalog, const ep_codec *codec, ep_error *error);

/* Watches a trace that is still being written, for the progress and the end of its heap dump. It
 * reads event headers only, a few hundred bytes for each 64 KB. As it passes a command line, it overwrites
 * the arguments in the file with spaces. */

typedef struct gcd_trace_progress {
    uint64_t objects, references, lost_events;
    uint64_t read_bytes; /* Before this offset no argument is left, and nothing will be read again. */
    uint64_t walked;     /* The objects that a forked copy has walked, before any is sent. */
    bool gc_started;     /* An induced full GC has begun; it need not be the dump's. */
    bool gc_ended;       /* One has ended, with or without a dump in it. */
    bool dump_ended;     /* One has ended that held a dump. */
    bool dump_failed;    /* The producer gave up, and `failure` says why. */
    bool stream_ended;   /* The end mark has arrived. */
    char failure[256];
} gcd_trace_progress;

typedef struct gcd_follower gcd_follower;

/* The descriptor is borrowed, must be a regular file that can be written, and keeps its position. */
gcd_follower *gcd_follower_open(int fd, ep_error *error);
/* Takes in what has been written since the last call. False if the trace is damaged. */
bool gcd_follower_poll(gcd_follower *follower, gcd_trace_progress *progress, ep_error *error);
void gcd_follower_close(gcd_follower *follower);

#endif
