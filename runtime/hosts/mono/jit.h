/* Mono's code: where it lies, where it came from, and when it goes. */
#ifndef GCMONO_JIT_H
#define GCMONO_JIT_H

#include <gcdump/host.h>
#include <stddef.h>
#include <stdint.h>

#include "runtime/hosts/mono/mono_api.h"

/* The shared objects that hold precompiled assemblies. Mono never unloads one. */

/* Identifies the image that holds this code. 0 if none does. */
uintptr_t gcmono_aot_image_of(const void *code);

/* Reports Mono's assemblies and compiled methods. Mono cannot list them later, so this runs from the start.
 */

/* While the module loads, once Mono's debug support is on if it is to be. */
void gcmono_jit_track(MonoProfilerHandle handle);

void gcmono_report_precompiled(MonoJitInfo *info);

#endif
