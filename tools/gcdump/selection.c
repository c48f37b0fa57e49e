/* The options by which commands choose types, an object or leaks. */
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

/* The options of a search for leaks, which `leaks`, `html` and `watch` share. */

const option leaks_options[] = {
    {"min-size", 0, OPTION_BYTES, "SIZE",
     "Report what grew by this much, or in a single dump is this large, in place of the built-in limits."},
    {"app", 0, OPTION_TEXT, "TEXT",
     "Your code is the modules and namespaces whose names hold this text. May be repeated."},
    {"ignore", 0, OPTION_TEXT, "TEXT",
     "Drop a known grower whose type, holder, library or pattern holds this text. May be repeated."},
    {"explain", 0, OPTION_FLAG, NULL, "Say why each candidate was dropped."},
    {0},
};

static exit_status read_texts(const arguments *arguments, const char *name, const char *const **texts,
                              size_t *count)
{
    const char **list = calloc(arguments->given_count + 1, sizeof *list);
    if (!list) {
        ep_error error;
        (void)ep_fail_memory(&error, "the options");
        return fail_with(&error);
    }
    *texts = list;
    for (; (list[*count] = option_text_at(arguments, name, *count)); ++*count)
        if (!*list[*count])
            return fail_usage(arguments, "--%s needs some text; an empty one would match everything", name);
    return EXIT_DONE;
}

exit_status leaks_options_read(const arguments *arguments, gcd_leaks_options *options)
{
    *options = (gcd_leaks_options){.min_bytes = option_number(arguments, "min-size", 0),
                                   .observer = &console,
                                   .sysroot = option_text(arguments, "sysroot"),
                                   .explain = option_flag(arguments, "explain")};
    if (option_given(arguments, "min-size") && options->min_bytes == 0)
        options->min_bytes = 1;
    exit_status status = read_texts(arguments, "app", &options->applications, &options->application_count);
    return status == EXIT_DONE ? read_texts(arguments, "ignore", &options->ignored, &options->ignored_count)
                               : status;
}

void leaks_options_free(gcd_leaks_options *options)
{
    free((void *)options->applications);
    free((void *)options->ignored);
    *options = (gcd_leaks_options){0};
}
