#include "tools/gcdump/member_name.h"

#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/base/shorten.h"

#define NARROWEST_CLASS 24

gcd_value member_cell(const char *name, size_t width, member_name *storage)
{
    const char *start = ep_starts_with(name, "static ") ? name + strlen("static ") : name;
    const char *dot = memrchr(start, '.', strcspn(start, " "));
    char *class =
        width > 0 && gcd_display_width(name) > width && dot ? strndup(start, (size_t)(dot - start)) : NULL;
    if (!class)
        return GCD_TEXT(name);
    size_t rest = (size_t)(start - name) + gcd_display_width(dot);
    *storage = (member_name){""};
    ep_buffer out = ep_buffer_over(storage->text, sizeof storage->text - 1);
    ep_buffer_put(&out, name, (size_t)(start - name));
    gcd_shorten_type_name(&out, class, width > rest + NARROWEST_CLASS ? width - rest : NARROWEST_CLASS);
    ep_buffer_string(&out, dot);
    free(class);
    return GCD_TEXT(out.failed ? name : storage->text);
}
