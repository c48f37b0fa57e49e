/* Unrelated code shares the timer queue, a token or an event, so one pile may be several leaks. */
#ifndef GCD_SPLITTING_H
#define GCD_SPLITTING_H

#include "gcdump/analysis/leaks/piles.h"

/* Gives each further type of subscriber a pile of its own. The subscriptions stay with the first. */
void gcd_split_piles(gcd_piles *piles);

#endif
