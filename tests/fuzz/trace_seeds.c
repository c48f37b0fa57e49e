#include "tests/files/seeds.h"

int main(int argc, char **argv)
{
    return argc == 2 && write_trace_seeds(argv[1]) > 0 ? 0 : 1;
}
