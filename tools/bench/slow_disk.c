/* Preloaded into `collect`, so that waiting for the disk takes as long as it would on one of 125 MB/s. Reads
 * are not slowed. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BYTES_PER_MICROSECOND 125U

static unsigned long long bytes_dirtied(void)
{
    char text[512] = "";
    FILE *figures = fopen("/proc/self/io", "re");
    if (!figures || fread(text, 1, sizeof text - 1, figures) == 0 || !strstr(text, "\nwrite_bytes:"))
        abort();
    (void)fclose(figures);
    return strtoull(strstr(text, "\nwrite_bytes:") + strlen("\nwrite_bytes:"), NULL, 10);
}

__attribute__((visibility("default"))) int fdatasync(int fildes)
{
    static pthread_mutex_t disk = PTHREAD_MUTEX_INITIALIZER;
    static unsigned long long written;
    pthread_mutex_lock(&disk);
    unsigned long long dirtied = bytes_dirtied();
    usleep((useconds_t)((dirtied - written) / BYTES_PER_MICROSECOND));
    written = dirtied;
    pthread_mutex_unlock(&disk);
    return (int)syscall(SYS_fdatasync, fildes);
}
