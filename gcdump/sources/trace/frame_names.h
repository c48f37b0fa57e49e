/* Names the addresses in a trace's stacks as a programmer would: "Shop.Warehouse.Reserve". */
#ifndef GCD_FRAME_NAMES_H
#define GCD_FRAME_NAMES_H

#include "gcdump/heap/types.h"
#include "gcdump/sources/trace/method_table.h"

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

/* Appends "Type.Method" without arguments or type arguments. The code that the C# compiler moves out of a
 * method (its async body, iterator and lambdas) gets that method's name, and a local function's own follows
 * it. True for a lambda. */
bool gcd_put_source_method(ep_buffer *out, const char *runtime_name);
/* Appends a name without "`1", "[System.__Canon]", "<System.Int32>" or "[]". */
void gcd_put_without_generics(ep_buffer *out, const char *text, size_t size);

#endif
