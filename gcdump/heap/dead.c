/* A record is a name and a module, which end in NUL, and then each generation's count and bytes in varints.
 */
#include "gcdump/heap/dead.h"

#include "gcdump/heap/limits.h"
#include "gcdump/heap/packing.h"

void gcd_dead_type_pack(const gcd_dead_type *type, ep_buffer *out)
{
    gcd_put_text(out, type->name);
    gcd_put_text(out, type->module);
    for (size_t i = 0; i < GCD_DEAD_GENERATIONS; i++)
        gcd_put_pair(out, type->counts[i], type->bytes[i]);
}

bool gcd_next_dead_type(ep_cursor *in, gcd_dead_type *type)
{
    if (ep_cursor_left(in) == 0)
        return false;
    type->name = gcd_get_text(in);
    type->module = gcd_get_text(in);
    for (size_t i = 0; i < GCD_DEAD_GENERATIONS; i++) {
        type->counts[i] = gcd_get_at_most(in, GCD_MAX_HEAP_BYTES, "count");
        type->bytes[i] = gcd_get_at_most(in, GCD_MAX_HEAP_BYTES, "size");
    }
    return ep_cursor_ok(in);
}
