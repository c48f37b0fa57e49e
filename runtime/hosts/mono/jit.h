/* Reports Mono's assemblies and compiled methods. Mono cannot list them later, so this runs from the start.
 */
#ifndef GCMONO_JIT_H
#define GCMONO_JIT_H

#include "runtime/hosts/mono/mono_api.h"

/* While the module loads, once Mono's debug support is on if it is to be. */
void gcmono_jit_track(MonoProfilerHandle handle);

void gcmono_report_precompiled(MonoJitInfo *info);

#endif
