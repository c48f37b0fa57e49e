/* What kind of root a slot is. */
#ifndef GCRT_MONO_ROOTS_H
#define GCRT_MONO_ROOTS_H

#include <stdbool.h>

#include "runtime/hosts/mono/mono_api.h"

/* Mono reports a root as the address of a slot. What kind of root it is follows from the range of memory
 * that holds the slot, and Mono tells of each range only once, when it is registered. */

typedef struct gcmono_root_range {
    uintptr_t start, size;
    MonoGCRootSource source;
    bool pinned;
    const void *key; /* For statics, the class's vtable. */
    uint64_t thread; /* For a stack, the kernel's id of its thread; 0 if that is not known. */
} gcmono_root_range;

void gcmono_ranges_track(MonoProfilerHandle handle);

/* These two are safe while the world is stopped. */
bool gcmono_is_weak_table_slot(const void *slot);
/* From now until the thaw, gcmono_ranges_find sees the ranges as they are at this moment. */
void gcmono_ranges_freeze(void);

/* After the restart, on the dump's thread. NULL if no range is known to hold the slot. */
const gcmono_root_range *gcmono_ranges_find(uintptr_t slot);
void gcmono_ranges_thaw(void);

/* Which field each thread-static slot belongs to. */

/* While the module loads. */
void gcmono_thread_statics_track(MonoProfilerHandle handle);
/* Mono has initialized. The few classes that it loaded before stay unknown. */
void gcmono_thread_statics_open(void);
/* Mono is shutting down. */
void gcmono_thread_statics_close(void);
/* Its classes are about to be freed. */
void gcmono_thread_statics_forget(const MonoDomain *domain);

/* NULL if the field is not known. It locks, so it is not for a stopped world. */
MonoClassField *gcmono_thread_static_at(const gcmono_root_range *range, uintptr_t slot);

#endif
