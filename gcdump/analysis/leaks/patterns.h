/* The name and the advice for each mechanism. */
#ifndef GCD_PATTERNS_H
#define GCD_PATTERNS_H

#include "gcdump/analysis/leaks/blame.h"

/* NULL if it has none. Where a library owns the structure, advice for one's own collections would be wrong,
 * and the pattern has none. */
const gcd_pattern *gcd_pattern_of(gcd_mechanism mechanism, bool is_dotnet, bool is_libraries);

#endif
