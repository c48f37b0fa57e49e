/* Compressed files and archives, opened as one dump and as a series. */
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/sources/unpack/input.h"
#include "tests/files/graphs.h"
#include "tests/fuzz/fuzzer.h"

static void check_plain(const gcd_input *input)
{
    struct stat status;
    check(fstat(input->fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int fd = memory_file(bytes, size);
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d%s", fd, size % 4 == 3 ? "/pod/2.gcdump" : "");
    ep_error error = {0};
    gcd_input first;
    gcd_inputs all;
    if (gcd_input_open(&first, path, &error))
        check_plain(&first);
    else
        check(*error.message);
    gcd_input_close(&first);
    if (gcd_inputs_open(&all, path, NULL))
        for (size_t i = 0; i < all.count; i++)
            check_plain(&all.items[i]);
    gcd_inputs_close(&all);
    close(fd);
    return 0;
}
