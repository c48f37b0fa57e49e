/* What a caller can ask of a collection. */
#ifndef GCD_COLLECT_OPTIONS_H
#define GCD_COLLECT_OPTIONS_H

#include <signal.h>
#include <stdint.h>
#include <sys/types.h>

#include "gcdump/base/observer.h"
#include "gcdump/heap/source.h"

#define GCD_MB (UINT64_C(1) << 20)
#define GCD_USUAL_MAX_PAUSE UINT64_C(10000000000)

typedef enum gcd_buffering {
    GCD_BUFFERING_AUTO,
    GCD_BUFFERING_DROP,  /* A full buffer loses events. */
    GCD_BUFFERING_BLOCK, /* A full buffer makes the runtime wait for us. */
} gcd_buffering;

typedef enum gcd_collect_method {
    GCD_COLLECT_AUTO,
    GCD_COLLECT_EVENTS, /* The runtime walks its heap and sends a trace. */
    GCD_COLLECT_MEMORY, /* We stop its threads and read its heap. */
    GCD_COLLECT_CORE,   /* The runtime writes a core, which we read. */
    GCD_COLLECT_METHOD_COUNT
} gcd_collect_method;

/* Set one of the first three. For the rest, zero is the default. Texts are borrowed. */
typedef struct gcd_collect_options {
    pid_t pid;
    const char *name;
    const char *port; /* "PATH", "PATH,connect" or "PATH,listen". */

    gcd_collect_method method;
    bool without_names; /* Read no names from the process's memory; with the events method, nothing at all. */

    unsigned sessions; /* 1 or 2. */
    gcd_buffering buffering;
    uint64_t buffer_bytes;
    bool force;       /* Go ahead where the estimates say not to. */
    unsigned retries; /* Further dumps to take while events are lost. */

    bool values;             /* The objects' contents are wanted: for a file, a sample of them. */
    uint64_t allocations_ns; /* Sample allocations for this long before the dump. */
    /* Optional. It is asked several times a second, and true ends the sampling early. */
    bool (*is_dump_due)(void *context);
    void *context;

    const gcd_load_options *loading; /* How to load the dump, if it is not to be written. */
    const char *spool_folder;
    const char *kept_trace; /* The path at which the trace stays afterwards. */
    const char *output;     /* Where the dump will go, if anywhere: a path or "-". */
    bool trace_only;        /* The output is the trace itself. */
    const char *names_from;

    uint64_t max_pause_ns; /* For all the stops of one collection together. 0: GCD_USUAL_MAX_PAUSE. */
    uint64_t timeout_ns;   /* For the whole of one collection. */
    uint64_t idle_timeout_ns;
    const volatile sig_atomic_t *cancelled; /* The collection ends soon after this turns non-zero. */
    const gcd_observer *observer;
} gcd_collect_options;

static inline uint64_t gcd_max_pause(const gcd_collect_options *options)
{
    return options->max_pause_ns ? options->max_pause_ns : GCD_USUAL_MAX_PAUSE;
}

/* Only the events will do. */
static inline bool gcd_options_want_trace(const gcd_collect_options *options)
{
    return options->kept_trace || options->trace_only;
}

/* The events are preferred, where they are safe. */
static inline bool gcd_options_tune_events(const gcd_collect_options *options)
{
    return options->sessions != 0 || options->buffering != GCD_BUFFERING_AUTO || options->buffer_bytes != 0 ||
           options->retries != 0;
}

#endif
