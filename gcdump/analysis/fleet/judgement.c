#include "gcdump/analysis/fleet/judgement.h"

#include <math.h>
#include <stdio.h>

#include "gcdump/analysis/memory/wording.h"
#include "gcdump/base/units.h"

/* A smaller rise is the GC's own ebb and flow, and a later time is no forecast. */
#define LEAST_RISE 0.005
#define HORIZON_MS (365.0 * 24 * GCD_HOUR_MS)

gcd_outlook gcd_outlook_of(uint64_t limit_bytes, uint64_t earlier_charge, uint64_t charge, uint64_t span_ms)
{
    gcd_outlook outlook = {.limit_bytes = limit_bytes, .charged_bytes = limit_bytes ? charge : 0};
    double limit = (double)limit_bytes, rise = (double)charge - (double)earlier_charge;
    if (limit_bytes == 0 || span_ms == 0 || earlier_charge == 0 || rise < LEAST_RISE * limit)
        return outlook;
    outlook.per_hour = rise * GCD_HOUR_MS / (double)span_ms;
    double remaining = fmax((limit - (double)charge) * (double)span_ms / rise, 1);
    outlook.remaining_ms = remaining < HORIZON_MS ? (uint64_t)remaining : 0;
    return outlook;
}

gcd_outlook_sentence gcd_outlook_text(const gcd_outlook *outlook)
{
    gcd_outlook_sentence sentence = {""};
    if (outlook->remaining_ms > 0)
        (void)snprintf(
            sentence.text, sizeof sentence.text,
            "At this rate, about %s, the limit of %s will be reached in about %s; %s of it is used.",
            gcd_rate_text(outlook->per_hour).text, gcd_bytes_text(outlook->limit_bytes).text,
            gcd_rough_time_text(outlook->remaining_ms).text,
            gcd_share_text((double)outlook->charged_bytes / (double)outlook->limit_bytes).text);
    return sentence;
}

static gcd_pace pace_of(const gcd_series *series, const gcd_judgement *judgement)
{
    const gcd_facts *first = &series->dumps->facts, *last = &series->dumps[series->count - 1].facts;
    gcd_pace pace = {.heap_growth = (int64_t)(last->totals.bytes - first->totals.bytes)};
    if (first->process.time_unix_ms && last->process.time_unix_ms > first->process.time_unix_ms)
        pace.span_ms = last->process.time_unix_ms - first->process.time_unix_ms;
    const gcd_cause *cause = judgement->trend.cause_count > 0 ? judgement->trend.causes : NULL;
    pace.cause = cause ? cause->name : NULL;
    pace.cause_what = cause ? gcd_wording_of(cause->part)->what : NULL;
    pace.cause_bytes = cause ? cause->bytes : 0;
    bool can_kill = judgement->leaks.suspect_count > 0;
    for (size_t i = 0; i < judgement->trend.cause_count; i++)
        can_kill |= judgement->trend.causes[i].can_kill;
    pace.outlook = gcd_outlook_of(
        last->process.memory_limit_bytes, gcd_parts_unreclaimable(series->dumps->parts),
        gcd_parts_unreclaimable(series->dumps[series->count - 1].parts), can_kill ? pace.span_ms : 0);
    return pace;
}

bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error)
{
    *judgement = (gcd_judgement){0};
    if (!gcd_process_trend_build(series, &judgement->trend, error))
        return false;
    if (!gcd_leaks_find(series->summaries, series->count, options, &judgement->leaks, error) ||
        !gcd_find_causes(series, &judgement->leaks, &judgement->trend, error)) {
        gcd_judgement_free(judgement);
        return false;
    }
    judgement->pace = pace_of(series, judgement);
    return true;
}

void gcd_judgement_free(gcd_judgement *judgement)
{
    gcd_leaks_free(&judgement->leaks);
    gcd_process_trend_free(&judgement->trend);
}
