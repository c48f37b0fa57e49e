/* Writes a graph that is in memory as a .gcdump. */
#ifndef GCD_WRITE_GRAPH_H
#define GCD_WRITE_GRAPH_H

#include "gcdump/heap/source.h"
#include "gcdump/sources/gcdump_file/writer.h"

/* With its columns, as a conversion that takes the options' observer, attachments and limit. */
bool gcd_write_heap(const gcd_heap *heap, const char *output, const gcd_convert_options *options,
                    gcd_conversion *result, ep_error *error);
/* The same for a graph that has no arrays of nodes or edges. `content` has the total size, the bands and what
 * makes the records; the heap gives the rest. */
bool gcd_write_heap_from(const gcd_heap *heap, gcd_file_content content, bool has_fields, const char *output,
                         const gcd_convert_options *options, gcd_conversion *result, ep_error *error);

#endif
