/* A static list that grows, in the layers of tests/analysis/exercise.c. */
#include <limits.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    static const unsigned char layers[][4] = {{1}, {2}, {17}, {10}, {8, 0, 0x3F}, {14, 0, 0x3F}};
    char path[PATH_MAX];
    if (argc != 2)
        return 2;
    (void)snprintf(path, sizeof path, "%s/static-list", argv[1]);
    FILE *file = fopen(path, "wb");
    if (!file)
        return 1;
    size_t written = fwrite(layers, sizeof layers, 1, file);
    return fclose(file) != 0 || written != 1;
}
