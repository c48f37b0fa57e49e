#include "gcdump/analysis/fleet/judgement.h"

bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error)
{
    *judgement = (gcd_judgement){0};
    if (!gcd_process_trend_build(series, &judgement->trend, error))
        return false;
    gcd_leaks_options informed = *options;
    informed.native_growth = judgement->trend.native_growth;
    if (gcd_leaks_find(series->summaries, series->count, &informed, &judgement->leaks, error))
        return true;
    gcd_judgement_free(judgement);
    return false;
}

void gcd_judgement_free(gcd_judgement *judgement)
{
    gcd_leaks_free(&judgement->leaks);
    gcd_process_trend_free(&judgement->trend);
}
