/* Which field each thread-static slot belongs to. */
#ifndef GCMONO_THREAD_STATICS_H
#define GCMONO_THREAD_STATICS_H

#include "runtime/hosts/mono/root_ranges.h"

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
