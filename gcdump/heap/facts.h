/* What is known of a dump besides its graph. Plain values that own no memory; 0 or "" is "not known". */
#ifndef GCD_FACTS_H
#define GCD_FACTS_H

#include <stdbool.h>
#include <stdint.h>

#include "eventpipe/base/text.h"
#include "gcdump/base/observer.h"

typedef enum gcd_completeness {
    GCD_COMPLETENESS_UNKNOWN, /* The file cannot tell. */
    GCD_COMPLETE,
    GCD_INCOMPLETE,
} gcd_completeness;

typedef struct gcd_verdict {
    gcd_completeness completeness;
    uint64_t lost_events;
    uint64_t index_gaps;          /* Bulk events missing from their numbered series. */
    uint64_t edges_expected;      /* The sum of the objects' edge counts. */
    uint64_t edges_received;      /* The edge records. */
    uint64_t edges_dropped;       /* Received, but left out because their owner is in doubt. */
    uint64_t dangling_references; /* To an address that holds no object of the dump. */
    uint64_t repeated_objects;    /* Reported again at an address that was taken. */
    uint64_t unnamed_types;       /* That have objects. They alone do not make a dump incomplete. */
    char reason[512];             /* Why it is incomplete, for a person. */
    char advice[256];             /* What to try. */
} gcd_verdict;

/* Whose conventions a dump's names follow. Files hold these values. */
enum {
    GCD_FAMILY_UNKNOWN,
    GCD_FAMILY_CORECLR,
    GCD_FAMILY_NATIVEAOT,
    GCD_FAMILY_MONO,
    GCD_FAMILY_OTHER, /* Any other host of our producer. */
};

typedef struct gcd_process_facts {
    char name[256], command_line[1024], machine[256];
    char runtime[128];    /* ".NET 10.0.1" */
    uint64_t pid;         /* As the collector saw it. */
    uint64_t runtime_pid; /* As the process saw it, which differs in a PID namespace. */
    uint64_t rss_bytes;   /* Before the dump. */
    uint64_t memory_limit_bytes;
    uint64_t pause_ns;
    uint64_t time_unix_ms;
    uint64_t start_ticks;    /* Its start since boot, which tells it from another with the same pid. */
    uint64_t string_type_id; /* A random address, which does the same for a trace or a core of .NET. */
    uint64_t age_ms;         /* How long it had run. */
    uint64_t file_rss_bytes; /* The part of rss_bytes that is mapped from files on disk. */
    uint64_t family;
    uint64_t threads, assemblies, gc_handles;
    char method[16]; /* How the dump was taken: "events", "memory" or "core". */
    /* Of the native image whose symbols name the types; the id is in lower-case hex. */
    char image_path[1024], build_id[129];
    char remark[256]; /* What the producer or the reader has to say of this dump. */
} gcd_process_facts;

#define GCD_MAX_GENERATIONS 8U

typedef struct gcd_generation {
    char name[16];  /* .NET's are "gen0", "gen1", "gen2", "large", "pinned" and "frozen". */
    uint64_t bytes; /* The sum of the next three. */
    uint64_t live_bytes, free_bytes, dead_bytes;
    uint64_t committed_bytes;
} gcd_generation;

typedef struct gcd_gc_facts {
    uint64_t committed_bytes;
    uint64_t heap_bytes,
        free_bytes; /* Its objects, dead or alive, with the gaps between them; and the gaps. */
    gcd_generation generations[GCD_MAX_GENERATIONS]; /* Up to the first that has no name. */
    char out_of_memory[256];                         /* The GC's last failure to allocate, for a person. */
} gcd_gc_facts;

/* Of real objects, with a sampled dump's multipliers applied to objects and bytes. */
typedef struct gcd_totals {
    uint64_t objects, bytes, references;
} gcd_totals;

typedef struct gcd_facts {
    gcd_verdict verdict;
    gcd_process_facts process;
    gcd_gc_facts gc;
    gcd_totals totals;
    gcd_totals unrooted; /* The objects that no root reaches, and their bytes, if the source knows them. */
    bool has_unrooted;
    bool has_qualified_names; /* Of nested types, of statics' classes and of fields, read from the runtime. */
    bool from_trace;
    uint32_t format_version;
    uint32_t dump_number, dump_count; /* Within a trace, from 1. */
    char writer[64];                  /* The program that wrote a .gcdump. */
} gcd_facts;

/* Copies as many whole characters as fit, as valid UTF-8 with a NUL. */
void gcd_set_text(char *array, size_t size, ep_text text);
#define GCD_SET_TEXT(array, text) gcd_set_text(array, sizeof(array), text)

/* The advice after lost events is a remedy, and then this. */
#define GCD_AFTER_LARGER_BUFFER " and collect it again, with the collector on an idle core"

/* Marks the dump incomplete, and adds to the reasons. The first advice stays. */
void gcd_verdict_fault(gcd_verdict *verdict, const char *advice, const char *format, ...) EP_PRINTF(3, 4);

/* Warns of an incomplete dump and of types without names, each with what to try. `name` is what to
 * call the dump. */
void gcd_warn_of_verdict(const gcd_observer *observer, const char *name, const gcd_facts *facts);

/* Replaces each fact for which `known` has a value. */
void gcd_process_facts_overlay(gcd_process_facts *facts, const gcd_process_facts *known);

#endif
