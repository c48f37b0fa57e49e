/* Turns NativeAOT's symbols back into names such as "System.Collections.Generic.List<Shop.Order>". */
#ifndef GCD_DEMANGLE_H
#define GCD_DEMANGLE_H

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/id_map.h"

/* What the starts of a program's symbols are known to be. All zero is empty; free it with ep_id_map_free. */
typedef ep_id_map gcd_mangled_names;

/* Every name is to be added before any is demangled. False when out of memory. */
bool gcd_add_mangled_name(gcd_mangled_names *names, const char *mangled);
/* Appends the name, and the name of its assembly if `assembly` is not NULL. */
void gcd_demangle(const gcd_mangled_names *names, const char *mangled, ep_buffer *out, ep_buffer *assembly);

#endif
