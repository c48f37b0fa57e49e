/* Picks the type that a pile is named after, and the object or root to blame for it. */
#ifndef GCD_CULPRIT_H
#define GCD_CULPRIT_H

#include "gcdump/analysis/leaks/piles.h"

/* Whether there are more of a type path's objects in step with all that they hold. */
bool gcd_explains_its_growth(const gcd_piles *piles, uint32_t type_path);
/* Sets `culprit` and `holder` in every pile. */
void gcd_choose_culprits(gcd_piles *piles);

#endif
