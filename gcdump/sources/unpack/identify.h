/* Tells what a file is, and decompresses it. */
#ifndef GCD_IDENTIFY_H
#define GCD_IDENTIFY_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"
#include "gcdump/sources/unpack/input.h"

/* Decompresses a stream of gzip, zstd, xz or lz4. libarchive's own filters do not serve: they ignore gzip's
 * checksum, stop before any checksum that follows a tar's end, and refuse the window of `zstd --long`. */

typedef struct gcd_decoder gcd_decoder;

/* Gives less than `size` only at the end, and -1 on failure. */
typedef ssize_t gcd_read_bytes(void *context, uint8_t *bytes, size_t size, ep_error *error);

/* Bytes of any other kind pass through unchanged. */
gcd_decoder *gcd_decoder_open(gcd_read_bytes *read, void *context, ep_error *error);
void gcd_decoder_close(gcd_decoder *decoder); /* Accepts NULL. */

/* As gcd_read_bytes. A stream that is cut off just ends, since what came before the cut is sound. */
ssize_t gcd_decoder_read(gcd_decoder *decoder, uint8_t *bytes, size_t size, ep_error *error);
bool gcd_decoder_is_cut(const gcd_decoder *decoder);
uint64_t gcd_decoder_consumed(const gcd_decoder *decoder);

/* Always false. */
bool gcd_fail_unpacking(ep_error *error, uint64_t offset, const char *cause);

/* Tells what a file is by its first bytes. */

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
