/* What is known of a dump besides its graph. Plain values that own no memory; 0 or "" is "not known". */
#ifndef GCD_FACTS_H
#define GCD_FACTS_H

#include <stdbool.h>
#include <stdint.h>

#include "eventpipe/base/text.h"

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

typedef struct gcd_process_facts {
    char name[256], command_line[1024], machine[256];
    char runtime[128];    /* ".NET 10.0.1" */
    uint64_t pid;         /* As the collector saw it. */
    uint64_t runtime_pid; /* As the process saw it, which differs in a PID namespace. */
    uint64_t rss_bytes;   /* Before the dump. */
    uint64_t memory_limit_bytes;
    uint64_t pause_ns;
    uint64_t time_unix_ms;
} gcd_process_facts;

/* Of real objects, with a sampled dump's multipliers applied to objects and bytes. */
typedef struct gcd_totals {
    uint64_t objects, bytes, references;
} gcd_totals;

typedef struct gcd_facts {
    gcd_verdict verdict;
    gcd_process_facts process;
    gcd_totals totals;
    bool from_trace;
    uint32_t format_version;
    uint32_t dump_number, dump_count; /* Within a trace, from 1. */
    char writer[64];                  /* The program that wrote a .gcdump. */
} gcd_facts;

/* Copies as many whole characters as fit, as valid UTF-8 with a NUL. */
void gcd_set_text(char *array, size_t size, ep_text text);
#define GCD_SET_TEXT(array, text) gcd_set_text(array, sizeof(array), text)

/* Marks the dump incomplete, and adds to the reasons. The first advice stays. */
void gcd_verdict_fault(gcd_verdict *verdict, const char *advice, const char *format, ...) EP_PRINTF(3, 4);

/* Replaces each fact for which `known` has a value. */
void gcd_process_facts_overlay(gcd_process_facts *facts, const gcd_process_facts *known);

#endif
