/* The default name of a dump, as dotnet-gcdump gives it. */
#ifndef GCD_DATED_NAME_H
#define GCD_DATED_NAME_H

#include <stdint.h>

/* "<folder>/YYYYMMDD_HHMMSS_<pid><ending>", by the local time. The folder may be "". The caller frees
 * it; NULL when out of memory. */
char *gcd_dated_name(const char *folder, uint64_t pid, const char *ending);

#endif
