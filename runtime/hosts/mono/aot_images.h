/* The shared objects that hold precompiled assemblies. Mono never unloads one. */
#ifndef GCMONO_AOT_IMAGES_H
#define GCMONO_AOT_IMAGES_H

#include <stddef.h>
#include <stdint.h>

/* Identifies the image that holds this code. 0 if none does. */
uintptr_t gcmono_aot_image_of(const void *code);
size_t gcmono_aot_image_count(void);

#endif
