/* A method's type and parameters as text. Every method is named as it loads, session or not, so the common
 * cases avoid Mono's own formatting, which allocates several times for each name. */
#ifndef GCMONO_METHOD_NAME_H
#define GCMONO_METHOD_NAME_H

#include "runtime/hosts/mono/mono_api.h"

/* Longer texts are cut. */
typedef struct gcmono_method_name {
    char type[1024];       /* "Shop.Order" */
    char parameters[1024]; /* "(int,Shop.Line[],string&)" */
} gcmono_method_name;

void gcmono_name_method(gcmono_method_name *name, MonoMethod *method);

#endif
