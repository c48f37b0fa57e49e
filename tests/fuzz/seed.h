#ifndef TESTS_FUZZ_SEED_H
#define TESTS_FUZZ_SEED_H

#include <limits.h>
#include <stdbool.h>
#include <stdio.h>

static inline bool write_seed(const char *folder, const char *name, const void *bytes, size_t size)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *file = fopen(path, "wb");
    bool written = file && fwrite(bytes, 1, size, file) == size;
    return file && fclose(file) == 0 && written;
}

#endif
