#include "tools/gcdump/selection.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "gcdump/analysis/paths/lookup.h"
#include "tools/gcdump/console.h"

gcd_order chosen_order(const arguments *arguments)
{
    return (gcd_order)option_number(arguments, "sort", GCD_BY_BYTES);
}

gcd_type_filter chosen_filter(const arguments *arguments)
{
    return (gcd_type_filter){option_text(arguments, "type"), option_text(arguments, "module")};
}

/* Debuggers print addresses in hexadecimal, with or without "0x". */
static bool parse_address(const char *text, uint64_t *address)
{
    char *end;
    errno = 0;
    *address = strtoull(text, &end, 16);
    return isxdigit((unsigned char)*text) && errno == 0 && !*end;
}

exit_status check_selection(const arguments *arguments)
{
    const char *object = option_text(arguments, "object");
    uint64_t address;
    if (object && option_given(arguments, "type"))
        return fail_usage(arguments, "give --type or --object, not both");
    if (object && !parse_address(object, &address))
        return fail_usage(arguments, "--object takes a hexadecimal address such as 0x7f3a2c00e4d8, not '%s'",
                          object);
    return EXIT_DONE;
}

bool find_selection(const arguments *arguments, const gcd_graph *graph, selection *found, ep_error *error)
{
    *found = (selection){.node = GCD_NO_NODE};
    const char *type = option_text(arguments, "type"), *object = option_text(arguments, "object");
    uint64_t address;
    if (type)
        return (found->types = gcd_find_types(graph, type, error)) &&
               gcd_warn_if_ambiguous(graph, type, found->types, &console, error);
    if (!object || !parse_address(object, &address) || gcd_find_object(graph, address, &found->node, error))
        return true;
    ep_error_advise(error, "'gcdump tree --addresses' shows some");
    return false;
}
