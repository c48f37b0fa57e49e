/* Loading a dump for analysis, and turning a trace into a .gcdump. */
#ifndef GCD_LOAD_H
#define GCD_LOAD_H

#include "gcdump/base/observer.h"
#include "gcdump/heap/facts.h"
#include "gcdump/heap/graph.h"

typedef struct gcd_heap {
    gcd_graph graph;
    gcd_facts facts;
} gcd_heap;

/* All zero is the default. */
typedef struct gcd_load_options {
    bool addresses, fields; /* Fill graph.addresses and graph.edge_fields. */
    uint32_t dump_number;   /* Which of a trace's dumps, from 1; 0 picks, with a notice of others. */
    const char *names_from; /* An earlier dump or trace of the process, for types that lack names. */
    const gcd_observer *observer;
    unsigned threads; /* 0 picks. The result is the same for any number. */
} gcd_load_options;

/* Loads a .gcdump or a trace, as gcd_input_open finds it. NULL options are the defaults. On failure
 * the dump is all zero. Warning of the verdict is left to gcd_warn_of_verdict. */
bool gcd_heap_load(gcd_heap *dump, const char *path, const gcd_load_options *options, ep_error *error);
/* The same, from a borrowed descriptor of a plain trace or .gcdump in a regular file. */
bool gcd_heap_load_descriptor(gcd_heap *dump, int fd, const gcd_load_options *options, ep_error *error);
/* Frees what the dump holds, and zeroes it. */
void gcd_heap_free(gcd_heap *dump);

typedef struct gcd_convert_options {
    uint32_t dump_number; /* These four are as for loading. */
    const char *names_from;
    const gcd_observer *observer;
    unsigned threads;
    const gcd_process_facts *process; /* Optional. What is set here overrides what the trace says. */
    uint64_t size_limit;              /* Of the file, if lower than the format's; otherwise 0. */
} gcd_convert_options;

typedef struct gcd_conversion {
    gcd_facts facts;
    uint64_t file_size;
    bool too_large; /* The call failed because the format cannot hold the graph: keep the trace. */
} gcd_conversion;

/* Writes a trace's heap dump to `output` ("-" is standard output), whole or not at all. An
 * incomplete dump is written too: see the verdict. A trace with no dump gives EP_E_NOT_FOUND. */
bool gcd_convert(const char *trace_path, const char *output, const gcd_convert_options *options,
                 gcd_conversion *result, ep_error *error);
/* The same, from a borrowed descriptor of a plain trace in a regular file. */
bool gcd_convert_descriptor(int trace_fd, const char *output, const gcd_convert_options *options,
                            gcd_conversion *result, ep_error *error);

/* Writes any graph as a .gcdump. With NULL facts the file says nothing of completeness. */
bool gcd_write_graph(const gcd_graph *graph, const gcd_facts *facts, const char *output, ep_error *error);

#endif
