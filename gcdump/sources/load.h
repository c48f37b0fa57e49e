/* Opens anything that holds a heap, for analysis or to make a .gcdump of it. NULL options are the defaults.
 */
#ifndef GCD_LOAD_H
#define GCD_LOAD_H

#include "gcdump/heap/source.h"
#include "gcdump/sources/gcdump_file/write_graph.h"
#include "gcdump/sources/unpack/input.h"

/* Loads the file as gcd_input_open finds it. On failure the heap is all zero. Warning of the verdict is left
 * to gcd_warn_of_verdict. */
bool gcd_heap_load(gcd_heap *heap, const char *path, const gcd_load_options *options, ep_error *error);
/* The same, from an input that is open. */
bool gcd_heap_load_input(gcd_heap *heap, const gcd_input *input, const gcd_load_options *options,
                         ep_error *error);
/* The same, from a borrowed descriptor of a regular file that is not packed. */
bool gcd_heap_load_descriptor(gcd_heap *heap, int fd, const gcd_load_options *options, ep_error *error);

/* What can be had without loading: some of the facts and, if `names` is not NULL, the types that have ids. A
 * core gives neither. Free the names after a failure too. */
bool gcd_peek(const gcd_input *input, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names,
              ep_error *error);

/* Writes the heap of a trace or a core to `output` ("-" is standard output), whole or not at all. An
 * incomplete dump is written too: see the verdict. A trace with no dump gives EP_E_NOT_FOUND. */
bool gcd_convert(const char *path, const char *output, const gcd_convert_options *options,
                 gcd_conversion *result, ep_error *error);
/* The same, from a borrowed descriptor of a plain trace in a regular file. */
bool gcd_convert_descriptor(int trace_fd, const char *output, const gcd_convert_options *options,
                            gcd_conversion *result, ep_error *error);

#endif
