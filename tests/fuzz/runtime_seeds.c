#include "tests/fuzz/damage_seeds.h"

static const char *core_on(const char *version)
{
    return take_core(start_dotnet(version, dotnet_program("Named")), "--withheap");
}
