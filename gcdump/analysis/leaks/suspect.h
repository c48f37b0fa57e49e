/* Describes the leaks that piles stand for. */
#ifndef GCD_SUSPECT_H
#define GCD_SUSPECT_H

#include "gcdump/analysis/leaks/leaks.h"
#include "gcdump/analysis/leaks/piles.h"

/* Fills a zeroed suspect from a pile and those merged into it, given all of their type paths. False when
 * out of memory. Free the suspect either way. */
bool gcd_describe_suspect(const gcd_piles *piles, const gcd_summary *last, const gcd_pile *pile,
                          const uint32_t *type_paths, size_t type_path_count, gcd_suspect *suspect);
void gcd_suspect_free(gcd_suspect *suspect);

#endif
