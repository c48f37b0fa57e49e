/* Mono frees code by the chunk, with its AppDomain or its dynamic method. This unloads the methods in it. */
#ifndef GCMONO_CODE_CHUNKS_H
#define GCMONO_CODE_CHUNKS_H

#include "runtime/hosts/mono/mono_api.h"

void gcmono_chunks_track(MonoProfilerHandle handle);

#endif
