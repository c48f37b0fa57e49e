/* Tells what a file is by its first bytes. */
#ifndef GCD_IDENTIFY_H
#define GCD_IDENTIFY_H

#include <stddef.h>

#include "gcdump/sources/unpack/input.h"

/* How many bytes to pass, if the file has them. */
#define GCD_IDENTIFY_SIZE 4096U

#define GCD_ETL_DESCRIPTION \
    "an ETL file from Windows; open it in PerfView, which can save its heap as a .gcdump"

#define GCD_MANGLED_ADVICE                                                                                \
    "copy it again as binary: with 'kubectl cp' or scp, or through 'kubectl exec', 'docker exec' or ssh " \
    "with no terminal (leave out -t)"

/* Whether every line feed has had a carriage return put before it. Pass some kilobytes at least. */
bool gcd_looks_translated(const uint8_t *bytes, size_t size);
bool gcd_is_zip(const uint8_t *start, size_t size);
/* Whether it is compressed, or an archive. */
bool gcd_is_packed(const uint8_t *start, size_t size);
/* Fails for anything but a plain dump, trace or core, saying what it is and what to do instead. The status is
 * EP_E_UNSUPPORTED for a kind that we know. */
bool gcd_identify(const uint8_t *start, size_t size, gcd_input_kind *kind, ep_error *error);

#endif
