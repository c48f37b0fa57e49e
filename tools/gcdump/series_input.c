#include "tools/gcdump/series_input.h"

#include <sys/resource.h>

#include "gcdump/base/units.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"

/* Each member of an archive stays open. */
static void allow_many_files(void)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

exit_status list_dumps(const arguments *arguments, gcd_series_options *how, gcd_dump_files *files)
{
    *files = (gcd_dump_files){0};
    exit_status status = check_dump_options(arguments);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    how->load = dump_load_options(arguments, 0);
    allow_many_files();
    return gcd_dump_files_list(files, arguments->operands, arguments->operand_count, how, &error)
               ? EXIT_DONE
               : fail_with(&error);
}

/* Makes the first two files the ones to compare. */
static exit_status choose_pair(const arguments *arguments, gcd_dump_files *files)
{
    if (files->count < 2)
        return fail_usage(arguments, "give two dumps, or a folder or an archive that holds them");
    if (files->count == 2 && arguments->operand_count == 2)
        return EXIT_DONE;
    if (files->series_count > 1 && files->count > 2)
        return fail_usage(
            arguments, "%s holds dumps of %zu processes; name two, such as %s, or give it to `gcdump leaks`",
            *arguments->operands, files->series_count, files->items->path);
    gcd_dump_file second = files->items[1];
    files->items[1] = files->items[files->count - 1];
    files->items[files->count - 1] = second;
    gcd_notify(&console, GCD_NOTICE, "comparing %s with %s, the first and the last of %zu dumps",
               files->items[0].path, files->items[1].path, files->count);
    return EXIT_DONE;
}

exit_status read_series(const arguments *arguments, gcd_series_options how, gcd_series *series,
                        gcd_heap *last)
{
    *series = (gcd_series){0};
    gcd_dump_files files;
    ep_error error;
    how.keep_order = arguments->operand_count > 1;
    exit_status status = list_dumps(arguments, &how, &files);
    if (status == EXIT_DONE)
        status = choose_pair(arguments, &files);
    how.keep_order = true;
    if (status == EXIT_DONE &&
        !gcd_series_load_files(series, &(gcd_series_files){files.items, 2}, &how, last, &error))
        status = fail_with(&error);
    console_clear_progress();
    gcd_dump_files_free(&files);
    return status;
}

/* `subject` says what grew and where, and may be empty. */
static exit_status gate(const arguments *arguments, int64_t growth, const char *subject,
                        gcd_completeness completeness)
{
    uint64_t limit = option_number(arguments, "max-growth", 0);
    if (growth > 0 && (uint64_t)growth > limit) {
        gcd_notify(&console, GCD_NOTICE, "Growth of %s%s is past the limit of %s.",
                   gcd_bytes_text((uint64_t)growth).text, subject, gcd_bytes_text(limit).text);
        return EXIT_THRESHOLD;
    }
    if (completeness != GCD_INCOMPLETE)
        return EXIT_DONE;
    gcd_notify(&console, GCD_NOTICE, "An incomplete dump cannot show that growth is within the limit.");
    return EXIT_INCOMPLETE;
}

exit_status check_growth(const arguments *arguments, const gcd_series *series, int64_t growth)
{
    return option_given(arguments, "max-growth")
               ? gate(arguments, growth, "", gcd_series_completeness(series))
               : EXIT_DONE;
}

exit_status check_fleet_growth(const arguments *arguments, const gcd_fleet *fleet)
{
    if (!option_given(arguments, "max-growth"))
        return EXIT_DONE;
    exit_status status = gate(arguments, fleet->gate.growth, fleet->gate.subject, fleet->completeness);
    size_t peers = fleet->count - fleet->judged_count;
    if (status != EXIT_DONE || peers == 0)
        return status;
    if (fleet->judged_count > 0) {
        gcd_notify(&console, GCD_WARNING,
                   "--max-growth covers %zu of %zu processes; the rest have one dump each",
                   fleet->judged_count, fleet->count);
        return EXIT_DONE;
    }
    gcd_notify(
        &console, GCD_NOTICE,
        "One dump each of %zu processes cannot show that growth is within the limit; --max-growth needs two "
        "dumps or more of one process.",
        peers);
    return EXIT_INCOMPLETE;
}
