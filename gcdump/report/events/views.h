/* The ways to show a trace. Each takes a fresh walk to its end, and emits nothing if that fails. */
#ifndef GCD_EVENT_VIEWS_H
#define GCD_EVENT_VIEWS_H

#include "gcdump/report/events/trace_walk.h"
#include "gcdump/report/table/emit.h"

typedef struct gcd_event_list_options {
    size_t limit; /* 0: all. */
    bool stacks;
    bool all_fields;       /* A table otherwise shows only the start of a long event. */
    const char *more_hint; /* Optional: how to see the rest. It follows "... and 5 more". */
} gcd_event_list_options;

/* The table "events": those that the filter wants, in time order, with their fields. */
bool gcd_emit_event_list(gcd_emitter *emitter, gcd_trace_walk *walk, const gcd_event_list_options *options,
                         ep_error *error);
/* The table "summary": how many the filter wants of each event, the most frequent first. */
bool gcd_emit_event_summary(gcd_emitter *emitter, gcd_trace_walk *walk, ep_error *error);
/* The table "methods": the bytes of code that the JIT made for each, the largest first. */
bool gcd_emit_jit_summary(gcd_emitter *emitter, gcd_trace_walk *walk, ep_error *error);

#endif
