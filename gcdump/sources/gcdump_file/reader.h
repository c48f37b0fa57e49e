/* Reads a .gcdump, from any writer. */
#ifndef GCD_READER_H
#define GCD_READER_H

#include "gcdump/heap/source.h"

extern const gcd_source gcd_file_source;

#endif
