#include "gcdump/base/units.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define SECOND UINT64_C(1000000000)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)

static EP_PRINTF(1, 2) gcd_short_text short_text(const char *format, ...)
{
    gcd_short_text result;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(result.text, sizeof result.text, format, arguments);
    va_end(arguments);
    return result;
}

gcd_short_text gcd_count_text(uint64_t count)
{
    gcd_short_text digits = short_text("%" PRIu64, count);
    gcd_short_text grouped = {0};
    size_t length = strlen(digits.text);
    for (size_t from = 0, to = 0; from < length; from++) {
        if (from > 0 && (length - from) % 3 == 0)
            grouped.text[to++] = ',';
        grouped.text[to++] = digits.text[from];
    }
    return grouped;
}

gcd_short_text gcd_bytes_text(uint64_t bytes)
{
    if (bytes < 1024)
        return short_text("%" PRIu64 " B", bytes);
    const char *prefix = "KMGTPE";
    double amount = (double)bytes / 1024;
    for (; amount >= 1023.95; prefix++)
        amount /= 1024;
    return short_text("%.1f %cB", amount, *prefix);
}

gcd_short_text gcd_change_text(int64_t bytes)
{
    gcd_short_text text;
    (void)snprintf(text.text, sizeof text.text, "%c%.30s", bytes < 0 ? '-' : '+',
                   gcd_bytes_text(bytes < 0 ? -(uint64_t)bytes : (uint64_t)bytes).text);
    return text;
}

gcd_short_text gcd_duration_text(uint64_t nanoseconds)
{
    double seconds = (double)nanoseconds / SECOND;
    if (seconds < 0.9995)
        return short_text("%.*f ms", nanoseconds > 0 && seconds < 0.00995 ? 1 : 0, seconds * 1000);
    if (seconds < 59.95)
        return short_text("%.3g s", seconds);
    uint64_t whole = (uint64_t)(seconds + 0.5);
    bool hours = whole >= 3600;
    if (hours)
        whole /= 60;
    if (whole % 60 == 0)
        return short_text("%" PRIu64 " %s", whole / 60, hours ? "h" : "min");
    return short_text("%" PRIu64 " %s %" PRIu64 " %s", whole / 60, hours ? "h" : "min", whole % 60,
                      hours ? "min" : "s");
}

gcd_short_text gcd_share_text(double fraction)
{
    if (fraction > 0 && fraction < 0.0005)
        return short_text("<0.1%%");
    return short_text("%.1f%%", fraction * 100);
}

gcd_short_text gcd_rate_text(double bytes_per_hour)
{
    const char *const units[] = {"B", "KB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    double amount = (double)gcd_whole_amount(bytes_per_hour);
    for (; amount >= 995; unit++)
        amount /= 1024;
    return short_text("%g %s an hour", strtod(short_text("%.2g", amount).text, NULL), units[unit]);
}

gcd_short_text gcd_rough_time_text(uint64_t milliseconds)
{
    double seconds = (double)milliseconds / 1000;
    if (seconds < 120)
        return short_text("%.0f s", seconds < 1 ? 1 : seconds);
    if (seconds < 2 * 3600)
        return short_text("%.0f min", seconds / 60);
    return seconds < 48 * 3600 ? short_text("%.0f h", seconds / 3600)
                               : short_text("%.0f days", seconds / (24 * 3600));
}

typedef struct unit {
    const char *spellings; /* Each followed by a space. NULL ends an array of units. */
    uint64_t factor;
} unit;

static const unit byte_units[] = {
    {"b byte bytes ", 1},
    {"k kb ki kib ", UINT64_C(1) << 10},
    {"m mb mi mib ", UINT64_C(1) << 20},
    {"g gb gi gib ", UINT64_C(1) << 30},
    {"t tb ti tib ", UINT64_C(1) << 40},
    {0},
};

static const unit time_units[] = {
    {"ms msec millisecond milliseconds ", SECOND / 1000},
    {"s sec secs second seconds ", SECOND},
    {"m min mins minute minutes ", MINUTE},
    {"h hr hrs hour hours ", HOUR},
    {"d day days ", 24 * HOUR},
    {0},
};

static const unit count_units[] = {{"k ", 1000}, {"m ", 1000000}, {0}};

/* Pasted text may hold a no-break space, plain or narrow. */
static const char *skip_spaces(const char *text)
{
    for (;;) {
        if (isspace((unsigned char)*text))
            text++;
        else if (strncmp(text, "\xC2\xA0", 2) == 0)
            text += 2;
        else if (strncmp(text, "\xE2\x80\xAF", 3) == 0)
            text += 3;
        else
            return text;
    }
}

static size_t digit_run(const char *text)
{
    return strspn(text, "0123456789");
}

/* A comma counts only between groups of three, so "1,5" is refused instead of being read as 15. */
static bool take_number(const char **text, long double *number)
{
    const char *at = *text + (**text == '+');
    bool may_group = digit_run(at) >= 1 && digit_run(at) <= 3 && *at != '0';
    size_t digits = 0;
    *number = 0;
    for (; isdigit((unsigned char)*at) || (may_group && (*at == ',' || *at == '_') && digit_run(at + 1) == 3);
         at++) {
        if (isdigit((unsigned char)*at)) {
            *number = *number * 10 + (*at - '0');
            digits++;
        }
    }
    long double divisor = 1;
    if (*at == '.') {
        for (at++; isdigit((unsigned char)*at); at++, digits++) {
            *number = *number * 10 + (*at - '0');
            divisor *= 10;
        }
    }
    *number /= divisor;
    *text = at;
    return digits > 0;
}

static uint64_t factor_of(const unit *units, const char *word, size_t length)
{
    for (; units->spellings; units++)
        for (const char *spelling = units->spellings; *spelling; spelling = strchr(spelling, ' ') + 1)
            if (strncasecmp(spelling, word, length) == 0 && spelling[length] == ' ')
                return units->factor;
    return 0;
}

/* A number and its unit, and the spaces around them. A `bare_factor` of 0 demands a unit. */
static bool take_amount(const char **text, const unit *units, uint64_t bare_factor, long double *amount)
{
    *text = skip_spaces(*text);
    if (!take_number(text, amount))
        return false;
    const char *word = skip_spaces(*text);
    size_t length = 0;
    while (isalpha((unsigned char)word[length]))
        length++;
    uint64_t factor = length ? factor_of(units, word, length) : bare_factor;
    *amount *= (long double)factor;
    *text = skip_spaces(word + length);
    return factor != 0;
}

static bool round_amount(long double amount, uint64_t *result)
{
    if (!(amount < (long double)INT64_MAX))
        return false;
    *result = (uint64_t)(amount + 0.5L);
    return true;
}

bool gcd_parse_bytes(const char *text, uint64_t default_unit, uint64_t *bytes, ep_error *error)
{
    const char *rest = text;
    long double amount;
    return (take_amount(&rest, byte_units, default_unit, &amount) && !*rest && round_amount(amount, bytes)) ||
           ep_fail(error, EP_E_ARGUMENT, "'%s' is not a size; write it like 500MB or 1.5g", text);
}

/* hh:mm:ss, or dd:hh:mm:ss as .NET's tools take it. Two parts could mean either end, and are refused. */
static bool parse_clock(const char *text, long double *amount)
{
    static const uint64_t factors[] = {24 * HOUR, HOUR, MINUTE, SECOND};
    long double parts[EP_COUNT_OF(factors)];
    size_t count = 0;
    for (text = skip_spaces(text); count == 0 || *text == ':'; count++) {
        text += count > 0;
        if (count == EP_COUNT_OF(parts) || !take_number(&text, &parts[count]))
            return false;
    }
    const uint64_t *used_factors = factors + EP_COUNT_OF(factors) - count;
    for (size_t i = 0; i < count; i++)
        *amount += parts[i] * (long double)used_factors[i];
    return count >= 3 && !*skip_spaces(text);
}

static bool parse_time_amounts(const char *text, long double *total)
{
    for (uint64_t bare_factor = SECOND;; bare_factor = 0) {
        long double amount;
        if (!take_amount(&text, time_units, bare_factor, &amount))
            return false;
        *total += amount;
        if (!*text)
            return true;
        /* Only a unit may be followed by more: "1h30m", but not "1 30m". */
        const char *last = text - 1;
        if (!isalpha((unsigned char)(*last == ' ' ? last[-1] : *last)))
            return false;
    }
}

bool gcd_parse_duration(const char *text, uint64_t *nanoseconds, ep_error *error)
{
    long double amount = 0;
    bool parsed = strchr(text, ':') ? parse_clock(text, &amount) : parse_time_amounts(text, &amount);
    return (parsed && round_amount(amount, nanoseconds)) ||
           ep_fail(error, EP_E_ARGUMENT, "'%s' is not a duration; write it like 90s, 5m or 1h30m", text);
}

static bool parse_hex(const char *digits, uint64_t *count)
{
    char *end;
    errno = 0;
    *count = strtoull(digits, &end, 16);
    return isxdigit((unsigned char)*digits) && errno == 0 && !*skip_spaces(end);
}

static bool parse_decimal(const char *text, uint64_t *count)
{
    /* "1.000" is a thousand to some and one to others. */
    bool bare_fraction = strchr(text, '.') && !strpbrk(text, "kKmM");
    long double amount;
    return !bare_fraction && take_amount(&text, count_units, 1, &amount) && !*text &&
           round_amount(amount, count);
}

bool gcd_parse_count(const char *text, uint64_t *count, ep_error *error)
{
    const char *start = skip_spaces(text);
    return (strncasecmp(start, "0x", 2) == 0 ? parse_hex(start + 2, count) : parse_decimal(start, count)) ||
           ep_fail(error, EP_E_ARGUMENT, "'%s' is not a whole number", text);
}

bool gcd_parse_share(const char *text, double *fraction, ep_error *error)
{
    const char *at = skip_spaces(text);
    long double percent = 0;
    bool is_share = take_number(&at, &percent) && *(at = skip_spaces(at)) == '%' && !*skip_spaces(at + 1);
    *fraction = (double)(percent / 100);
    return (is_share && percent > 0 && percent <= 100) ||
           ep_fail(error, EP_E_ARGUMENT, "'%s' is not a share above 0%% and up to 100%%, such as 85%%", text);
}
