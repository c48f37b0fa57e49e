/* Reads the heap dumps in a .nettrace. */
#ifndef GCD_TRACE_H
#define GCD_TRACE_H

#include "gcdump/heap/source.h"

extern const gcd_source gcd_trace_source;

#endif
