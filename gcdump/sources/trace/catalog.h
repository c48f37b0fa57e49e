/* Finds the heap dumps in a trace. */
#ifndef GCD_CATALOG_H
#define GCD_CATALOG_H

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

/* False for an event that has no part in a dump, and for a damaged one, which alone sets *error. */
bool gcd_entry_of(ep_trace_reader *reader, const ep_trace_event *event, gcd_entry *entry, ep_error *error);

static inline bool gcd_entry_opens_dump(const gcd_entry *entry)
{
    return entry->kind == EP_GC_START || entry->kind == EP_GEN_AWARE_BEGIN;
}

static inline bool gcd_entry_closes_dump(const gcd_entry *entry)
{
    return entry->kind == EP_GC_END || entry->kind == EP_GEN_AWARE_END;
}

/* Whether the event shows that a heap was walked. */
static inline bool gcd_entry_is_content(const gcd_entry *entry)
{
    return entry->kind == EP_BULK_NODE || entry->kind == EP_BULK_EDGE || entry->kind == EP_DUMP_STATUS;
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

#endif
