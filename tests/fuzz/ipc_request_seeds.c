#include "tests/producer/ipc_seeds.h"

int main(int argc, char **argv)
{
    return argc == 2 && write_ipc_seeds(argv[1]) ? 0 : 1;
}
