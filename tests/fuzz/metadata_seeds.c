/* The assembly of one of our test programs, and its metadata alone. */
#include <stdlib.h>
#include <string.h>

#include "gcdump/process/procfs.h"
#include "tests/fuzz/seed.h"

int main(int argc, char **argv)
{
    size_t size;
    char *image = gcd_read_text(&size, "build/dotnet/Named/Named.dll");
    const char *root = image ? memmem(image, size, "BSJB", 4) : NULL;
    bool ok = argc == 2 && root && write_seed(argv[1], "image", image, size) &&
              write_seed(argv[1], "root", root, size - (size_t)(root - image));
    free(image);
    return !ok;
}
