/* A source turns bytes into a heap. */
#ifndef GCD_SOURCE_H
#define GCD_SOURCE_H

#include "gcdump/base/observer.h"
#include "gcdump/heap/heap.h"
#include "gcdump/heap/namer.h"
#include "gcdump/heap/types.h"

/* All zero is the default. What it points to is borrowed for the call. */
typedef struct gcd_load_options {
    bool addresses, fields; /* Fill graph.addresses and graph.edge_fields. Either brings the byte columns. */
    bool contents;          /* Keep heap.objects open, where the source has the objects' bytes. */
    /* The caller needs no node and no edge once facts.has_unrooted is set. They are checked, but the graph
     * may then lack their arrays, except for the types of the nodes that own native memory. */
    bool facts_only;
    uint32_t dump_number;   /* Which of a trace's dumps, from 1; 0 picks, with a notice of others. */
    const char *names_from; /* An earlier dump or trace of the process, for types that lack names. */
    const gcd_type_names *known_names; /* The same, already read. */
    const char *symbols;               /* A NativeAOT program's symbol file. */
    const char *sysroot;               /* Where the files that a core names lie. */
    const gcd_observer *observer;
    unsigned threads;                 /* 0 picks. The result is the same for any number. */
    const gcd_process_facts *process; /* Optional. What is set here overrides what the input says. */
    const gcd_namer *namer;           /* Optional, for a trace. */
} gcd_load_options;

typedef struct gcd_convert_options {
    uint32_t dump_number; /* These are as for loading. */
    const char *names_from, *symbols, *sysroot;
    const gcd_type_names *known_names;
    const gcd_observer *observer;
    unsigned threads;
    const gcd_process_facts *process;
    const gcd_namer *namer;
    const gcd_columns *attachments; /* Optional; copied into the file. */
    uint64_t size_limit;            /* Of the file, if lower than the format's; otherwise 0. */

    /* Optional, for writing a heap: a call between batches of nodes, which can end the writing. */
    bool (*may_go_on)(void *context, ep_error *error);
    void *context;
} gcd_convert_options;

typedef struct gcd_conversion {
    gcd_facts facts;
    uint64_t file_size;
    bool has_read_input; /* So a failure is not the input's, and is not put under its name. */
    bool too_large;      /* The call failed because the format cannot hold the graph: keep the input. */
} gcd_conversion;

/* Each call borrows a descriptor: of a regular file of plain bytes, or of a process's folder in /proc. The
 * caller frees the heap or the names after a failure too. */
typedef struct gcd_source {
    bool (*load)(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error);
    /* Writes a .gcdump. That format's own source has none. */
    bool (*convert)(int fd, const char *output, const gcd_convert_options *options, gcd_conversion *result,
                    ep_error *error);
    /* Optional, and quicker than loading: the facts that order dumps, and with `names` the types' ids. */
    bool (*peek)(int fd, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names, ep_error *error);
} gcd_source;

#endif
