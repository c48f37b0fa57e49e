/* The methods of a trace, and the names of its frames. */
#ifndef GCD_TRACE_METHODS_H
#define GCD_TRACE_METHODS_H

#include "eventpipe/base/id_map.h"
#include "eventpipe/nettrace/reader.h"
#include "gcdump/base/spelling.h"
#include "gcdump/heap/types.h"

/* The figures are summed over the method's compilations. Precompiled code does not count. */
typedef struct gcd_method {
    char *name; /* "Type.Method(arguments)"; NULL if the trace does not tell. */
    uint64_t id, module_id;
    uint64_t loads, loaded_bytes;                                       /* From load and rundown events. */
    uint64_t allocations, requested_bytes, data_bytes, allocated_bytes; /* From the JIT's memory events. */
} gcd_method;

typedef struct gcd_code_range {
    uint64_t start, size;
    size_t method;
} gcd_code_range;

/* Starts as all zero. */
typedef struct gcd_traced_methods {
    gcd_method *methods;
    size_t count, capacity;
    gcd_code_range *ranges;
    size_t range_count, range_capacity;
    bool sorted;
    ep_id_map by_id, by_start; /* To indexes of methods. */
} gcd_traced_methods;

/* Takes in the reader's current event, if it is about a method. False when out of memory. */
bool gcd_methods_note(gcd_traced_methods *table, ep_trace_reader *reader, const ep_trace_event *event);
/* NULL for an address in no method's code. Valid until the table next changes. */
const gcd_method *gcd_method_at(gcd_traced_methods *table, uint64_t address);
void gcd_methods_free(gcd_traced_methods *table);

/* Names the addresses in a trace's stacks as a programmer would: "Shop.Warehouse.Reserve". */

#define GCD_NO_FRAME GCD_NO_TYPE

/* Starts as all zero. */
typedef struct gcd_frame_names {
    gcd_type_table frames; /* A method and its module for each. Overloads and instantiations are one frame. */
    gcd_traced_methods methods;
    gcd_type_table module_paths;
    ep_id_map module_by_id, frame_by_address;
} gcd_frame_names;

/* Takes in the reader's current event, if it describes a method or a module. False when out of memory. */
bool gcd_frame_names_note(gcd_frame_names *names, ep_trace_reader *reader, const ep_trace_event *event);
/* After the last note: an index in `frames`, or GCD_NO_FRAME. False when out of memory. */
bool gcd_frame_at(gcd_frame_names *names, uint64_t address, uint32_t *frame);
void gcd_frame_names_free(gcd_frame_names *names);

#endif
