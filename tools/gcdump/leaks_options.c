#include "tools/gcdump/leaks_options.h"

#include <stdlib.h>

#include "tools/gcdump/console.h"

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
