/* Mono reports a root as the address of a slot. What kind of root it is follows from the range of memory
 * that holds the slot, and Mono tells of each range only once, when it is registered. */
#ifndef GCMONO_ROOT_RANGES_H
#define GCMONO_ROOT_RANGES_H

#include <stdbool.h>

#include "runtime/hosts/mono/mono_api.h"

typedef struct gcmono_root_range {
    uintptr_t start, size;
    MonoGCRootSource source;
    bool pinned;
    const void *key; /* For statics, the class's vtable. */
    uint64_t thread; /* For a stack, the kernel's id of its thread; 0 if that is not known. */
} gcmono_root_range;

void gcmono_ranges_track(MonoProfilerHandle handle);

/* Copies up to `capacity` of the ranges that hold the calling thread's statics, and counts those. It locks.
 */
size_t gcmono_own_static_ranges(gcmono_root_range *ranges, size_t capacity);

/* These two are safe while the world is stopped. */
bool gcmono_is_weak_table_slot(const void *slot);
/* From now until the thaw, gcmono_ranges_find sees the ranges as they are at this moment. */
void gcmono_ranges_freeze(void);

/* After the restart, on the dump's thread. NULL if no range is known to hold the slot. */
const gcmono_root_range *gcmono_ranges_find(uintptr_t slot);
void gcmono_ranges_thaw(void);

#endif
