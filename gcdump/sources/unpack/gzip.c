#include "gcdump/sources/unpack/gzip.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

struct gcd_gzip {
    gzFile file;
    uint8_t part[256 << 10];
};

gcd_gzip *gcd_gzip_open(int fd)
{
    gcd_gzip *gzip = malloc(sizeof *gzip);
    int own_fd = gzip ? fcntl(fd, F_DUPFD_CLOEXEC, 0) : -1;
    if (own_fd >= 0 && (gzip->file = gzdopen(own_fd, "rb"))) {
        gzbuffer(gzip->file, 64 << 10);
        return gzip;
    }
    if (own_fd >= 0)
        close(own_fd);
    free(gzip);
    return NULL;
}

void gcd_gzip_close(gcd_gzip *gzip)
{
    if (gzip)
        gzclose(gzip->file);
    free(gzip);
}

la_ssize_t gcd_gzip_read(struct archive *archive, void *gzip, const void **bytes)
{
    gcd_gzip *source = gzip;
    *bytes = source->part;
    int count = gzread(source->file, source->part, sizeof source->part);
    int status = Z_OK;
    (void)gzerror(source->file, &status);
    if (count > 0 || status == Z_OK)
        return count;
    const char *cause = status == Z_BUF_ERROR    ? "truncated gzip input"
                        : status == Z_DATA_ERROR ? "bad gzip data or checksum"
                                                 : "cannot read the gzip input";
    archive_set_error(archive, status == Z_MEM_ERROR ? ENOMEM : EIO, "%s", cause);
    return -1;
}

uint64_t gcd_gzip_consumed(gcd_gzip *gzip)
{
    z_off_t offset = gzoffset(gzip->file);
    return offset > 0 ? (uint64_t)offset : 0;
}
