/* The command's own words for the remedies of the libraries, which name no flag. */
#ifndef CLI_HINTS_H
#define CLI_HINTS_H

#include "gcdump/base/remedies.h"

extern const char *const remedy_flags[GCD_REMEDY_COUNT];

#endif
