/* The names of Mono's classes, fields, images and methods. */
#ifndef GCMONO_NAMES_H
#define GCMONO_NAMES_H

#include <gcdump/host.h>

#include "runtime/hosts/mono/mono_api.h"

/* The names of Mono's classes, fields and images. These allocate and may take Mono's loader lock, so they
 * are not for a stopped world. A name lasts until the calling thread next asks for one of its kind. */

/* Mono counts a field's offset from the start of the object, even in a struct, as if it were boxed. */
#define GCMONO_OBJECT_HEADER_SIZE (2 * sizeof(void *))

/* A type's token is its MonoClass, and a module's is its MonoImage. */
void gcmono_describe_type(void *context, uintptr_t type, gcrt_type_info *info);

/* The file, or the assembly's name if it came from memory. Lasts as long as the image. */
const char *gcmono_image_path(MonoImage *image);

/* A reference inside a struct is named through it: "pair.value". NULL if no field is there. */
const char *gcmono_instance_field_name(MonoClass *klass, size_t offset);
const char *gcmono_static_field_name(MonoClass *klass, size_t offset);

/* A method's type and parameters as text. Every method is named as it loads, session or not, so the common
 * cases avoid Mono's own formatting, which allocates several times for each name. */

/* Longer texts are cut. */
typedef struct gcmono_method_name {
    char type[1024];       /* "Shop.Order" */
    char parameters[1024]; /* "(int,Shop.Line[],string&)" */
} gcmono_method_name;

void gcmono_name_method(gcmono_method_name *name, MonoMethod *method);

#endif
