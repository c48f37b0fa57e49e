/* Feeds libarchive from zlib. libarchive's own gzip filter ignores the checksum, so a flipped bit would
 * give a wrong dump that passes for whole. */
#ifndef GCD_GZIP_H
#define GCD_GZIP_H

#include <archive.h>
#include <stdint.h>

typedef struct gcd_gzip gcd_gzip;

/* Reads from the descriptor's position, and leaves it open. NULL when out of memory or descriptors. */
gcd_gzip *gcd_gzip_open(int fd);
void gcd_gzip_close(gcd_gzip *gzip); /* Accepts NULL. */

/* An archive_read_callback, whose client data is the gcd_gzip. */
la_ssize_t gcd_gzip_read(struct archive *archive, void *gzip, const void **bytes);
/* How many packed bytes have been read. */
uint64_t gcd_gzip_consumed(gcd_gzip *gzip);

#endif
