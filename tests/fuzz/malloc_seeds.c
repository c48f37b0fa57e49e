#include "tests/fuzz/seed.h"
#include "tests/malloc/walk.h"

int main(int argc, char **argv)
{
    static uint8_t bytes[SMALL_PROCESS_SIZE];
    make_small_process(bytes);
    return !(argc == 2 && write_seed(argv[1], "process", bytes, sizeof bytes));
}
