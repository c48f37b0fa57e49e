#include "tools/gcdump/series_input.h"

#include "gcdump/base/units.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/dump_input.h"

exit_status read_series(const arguments *arguments, gcd_series_options how, gcd_series *series,
                        gcd_heap *last)
{
    *series = (gcd_series){0};
    if (last)
        *last = (gcd_heap){0};
    exit_status status = check_dump_options(arguments);
    if (status != EXIT_DONE)
        return status;
    ep_error error;
    how.load = dump_load_options(arguments, 0);
    bool ok = gcd_series_load(series, arguments->operands, arguments->operand_count, &how, last, &error);
    console_clear_progress();
    return ok ? EXIT_DONE : fail_with(&error);
}

exit_status check_growth(const arguments *arguments, const gcd_series *series, int64_t growth)
{
    if (!option_given(arguments, "max-growth"))
        return EXIT_DONE;
    uint64_t limit = option_number(arguments, "max-growth", 0);
    switch (gcd_series_gate(series, growth, limit)) {
    case GCD_GATE_ONE_DUMP:
        return fail_usage(arguments, "--max-growth needs two dumps or more");
    case GCD_GATE_EXCEEDED:
        gcd_notify(&console, GCD_NOTICE, "Growth of %s is past the limit of %s.",
                   gcd_bytes_text((uint64_t)growth).text, gcd_bytes_text(limit).text);
        return EXIT_THRESHOLD;
    case GCD_GATE_INCOMPLETE:
        gcd_notify(&console, GCD_NOTICE, "An incomplete dump cannot show that growth is within the limit.");
        return EXIT_INCOMPLETE;
    default:
        return EXIT_DONE;
    }
}
