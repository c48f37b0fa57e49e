/* Sizes, counts and durations as people type and read them. A kilobyte is 1,024 bytes throughout. */
#ifndef GCD_UNITS_H
#define GCD_UNITS_H

#include <stdint.h>

#include "eventpipe/base/error.h"

/* Returned by value, so that `gcd_bytes_text(n).text` can be an argument of printf. */
typedef struct gcd_short_text {
    char text[32];
} gcd_short_text;

gcd_short_text gcd_count_text(uint64_t count);          /* 1,234,567 */
gcd_short_text gcd_bytes_text(uint64_t bytes);          /* 512 B, 1.5 MB */
gcd_short_text gcd_change_text(int64_t bytes);          /* +1.5 MB */
gcd_short_text gcd_duration_text(uint64_t nanoseconds); /* 12 ms, 1.25 s, 3 min 20 s */
gcd_short_text gcd_share_text(double fraction);         /* 12.5% */
/* "40 MB an hour": an estimate, so it has two significant digits. */
gcd_short_text gcd_rate_text(double bytes_per_hour);
gcd_short_text gcd_rough_time_text(uint64_t milliseconds); /* 40 s, 12 min, 5 h, 3 days */

#define GCD_HOUR_MS 3600000

/* 0 over no time. */
static inline double gcd_per_hour(int64_t change, uint64_t span_ms)
{
    return span_ms ? (double)change * GCD_HOUR_MS / (double)span_ms : 0;
}

/* The nearest amount that the type can hold. */
static inline uint64_t gcd_whole_amount(double amount)
{
    return amount >= (double)INT64_MAX ? INT64_MAX : amount > 0 ? (uint64_t)(amount + 0.5) : 0;
}

/* "500MB", "1.5g", "2 GiB". A bare number is that many `default_unit` bytes. */
bool gcd_parse_bytes(const char *text, uint64_t default_unit, uint64_t *bytes, ep_error *error);
/* "90s", "5m", "1h30m", "250 ms", "00:01:30". A bare number is seconds. */
bool gcd_parse_duration(const char *text, uint64_t *nanoseconds, ep_error *error);
/* "85%", "92.5 %": as a fraction, above 0 and at most 1. */
bool gcd_parse_share(const char *text, double *fraction, ep_error *error);
/* "20", "1,000", "10k", "0x7f00". */
bool gcd_parse_count(const char *text, uint64_t *count, ep_error *error);

#endif
