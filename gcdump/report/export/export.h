/* Writes a dump in the formats of other viewers. Memory use follows the graph, not the output. */
#ifndef GCD_EXPORT_H
#define GCD_EXPORT_H

#include "gcdump/base/files.h"
#include "gcdump/heap/heap.h"

typedef enum gcd_export_format {
    GCD_EXPORT_HEAPSNAPSHOT,
    GCD_EXPORT_FOLDED,
    GCD_EXPORT_MSGPACK,
    GCD_EXPORT_SQLITE,
} gcd_export_format;

/* Leaves the file open. Field names and addresses are written if they were loaded. */
bool gcd_export(gcd_heap *heap, gcd_export_format format, const gcd_output_file *file, ep_error *error);

#endif
