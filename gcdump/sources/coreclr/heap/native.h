/* Joins malloc's blocks to the objects that point at them. */
#ifndef GCD_CORECLR_NATIVE_H
#define GCD_CORECLR_NATIVE_H

#include "gcdump/sources/coreclr/heap/image.h"

/* Gives the image its `malloc`, from the stopped process or else from the core. Its snapshot must have been
 * taken. The deadline may be 0. It cannot fail: what goes wrong lowers the detail. */
void gcd_image_scan_malloc(gcd_image *image, pid_t pid, const gcd_core *core, const gcd_registers *threads,
                           size_t thread_count, uint64_t deadline_ns, const gcd_memory_options *options);

/* After marking, and before the objects are numbered. */
bool gcd_find_native_owners(gcd_image *image, gcd_objects *objects, ep_error *error);
/* After they have been. */
bool gcd_attach_native(const gcd_image *image, gcd_objects *objects, gcd_graph *graph, ep_error *error);

#endif
