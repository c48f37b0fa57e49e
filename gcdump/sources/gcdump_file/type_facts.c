#include "gcdump/sources/gcdump_file/type_facts.h"

#include "gcdump/heap/roots.h"
#include "gcdump/sources/gcdump_file/extension.h"

void gcd_put_type_facts(ep_buffer *out, uint32_t file_type, const gcd_type *type)
{
    gcd_put_pair(out, file_type, type->kind);
    gcd_put_pair(out, type->traits, type->token);
    gcd_put_pair(out, type->root, type->id);
    gcd_put_text(out, type->stock_name ? type->name : NULL);
    gcd_put_text(out, type->owner);
    gcd_put_text(out, type->field);
}

static uint32_t get_number(ep_cursor *in, uint32_t greatest)
{
    uint64_t number = ep_cursor_varint(in, "number");
    if (number > greatest)
        ep_cursor_reject(in, "number");
    return (uint32_t)number;
}

static char *get_optional_text(ep_cursor *in)
{
    const char *text = gcd_get_text(in);
    return *text ? (char *)text : NULL;
}

uint32_t gcd_get_type_facts(ep_cursor *in, gcd_type *type)
{
    uint32_t file_type = get_number(in, UINT32_MAX);
    *type = (gcd_type){.kind = get_number(in, GCD_TYPE_UNDEFINED)};
    type->traits = get_number(in, UINT32_MAX);
    type->token = get_number(in, UINT32_MAX);
    type->root = get_number(in, GCD_ROOT_NONE - 1);
    type->id = ep_cursor_varint(in, "id");
    type->name = get_optional_text(in);
    type->owner = get_optional_text(in);
    type->field = get_optional_text(in);
    return file_type;
}
