/* Decompresses a stream of gzip, zstd, xz or lz4. libarchive's own filters do not serve: they ignore gzip's
 * checksum, stop before any checksum that follows a tar's end, and refuse the window of `zstd --long`. */
#ifndef GCD_DECODER_H
#define GCD_DECODER_H

#include <stdint.h>
#include <sys/types.h>

#include "eventpipe/base/error.h"

typedef struct gcd_decoder gcd_decoder;

/* Gives less than `size` only at the end, and -1 on failure. */
typedef ssize_t gcd_read_bytes(void *context, uint8_t *bytes, size_t size, ep_error *error);

bool gcd_is_compressed(const uint8_t *start, size_t size);

/* Bytes of any other kind pass through unchanged. */
gcd_decoder *gcd_decoder_open(gcd_read_bytes *read, void *context, ep_error *error);
void gcd_decoder_close(gcd_decoder *decoder); /* Accepts NULL. */

/* As gcd_read_bytes. A stream that is cut off just ends, since what came before the cut is sound. */
ssize_t gcd_decoder_read(gcd_decoder *decoder, uint8_t *bytes, size_t size, ep_error *error);
bool gcd_decoder_is_cut(const gcd_decoder *decoder);
uint64_t gcd_decoder_consumed(const gcd_decoder *decoder);

/* Always false. */
bool gcd_fail_unpacking(ep_error *error, uint64_t offset, const char *cause);

#endif
