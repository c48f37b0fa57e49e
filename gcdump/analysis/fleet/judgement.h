/* All that one process's series says: where its memory grew, and what leaks. */
#ifndef GCD_JUDGEMENT_H
#define GCD_JUDGEMENT_H

#include "gcdump/analysis/compare/process_trend.h"
#include "gcdump/analysis/leaks/leaks.h"

/* It borrows from the series. All zero is empty. */
typedef struct gcd_judgement {
    gcd_process_trend trend;
    gcd_leaks leaks;
} gcd_judgement;

/* The series must have a dump, and its last summary must be full. On failure there is nothing to free. */
bool gcd_judge_series(const gcd_series *series, const gcd_leaks_options *options, gcd_judgement *judgement,
                      ep_error *error);
void gcd_judgement_free(gcd_judgement *judgement);

#endif
