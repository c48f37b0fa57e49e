#include "tests/fuzz/damage_seeds.h"

/* Most objects of so small a program would belong to event sources. */
static const char *core_on(const char *version)
{
    const char *settings = scratch("few.runtimeconfig.json");
    expect_success(
        run_shell("sed '/configProperties/a \"System.Diagnostics.Tracing.EventSource.IsSupported\": false,'"
                  " build/dotnet/Rooted/Rooted.runtimeconfig.json > '%s'",
                  settings));
    return shrink_core(start_dotnet(version, "exec", "--runtimeconfig", settings, ROOTED, "few"));
}
