#include "runtime/code/code.h"

#include "runtime/code/hooks.h"
#include "runtime/sized_struct.h"

#define KNOWN_FEATURES ((uint64_t)(GCRT_FEATURE_PERF_MAP | GCRT_FEATURE_JITDUMP | GCRT_FEATURE_PROFILER))

bool gcrt_code_start(const gcrt_options *options, const char *program_name, ep_error *error)
{
    gcrt_profiling_hooks hooks = {0};
    if (options->profiling && !gcrt_copy_sized(&hooks, sizeof hooks, options->profiling))
        return ep_fail(error, EP_E_ARGUMENT,
                       "the profiling hooks lack their struct_size, or need a newer libgcdump-runtime");
    if (options->features & ~KNOWN_FEATURES)
        return ep_fail(error, EP_E_ARGUMENT,
                       "the options ask for a feature that needs a newer libgcdump-runtime");
    if (!gcrt_perf_start(options, error))
        return false;
    gcrt_hooks_set(&hooks);
    gcrt_profiler_start(options);
    gcrt_rundown_configure(options->host_name, program_name);
    return true;
}

void gcrt_code_stop(void)
{
    gcrt_sampler_stop();
    gcrt_profiler_stop();
    gcrt_hooks_clear();
    gcrt_perf_stop();
}

void gcrt_code_forget(void)
{
    gcrt_sampler_forget();
    gcrt_profiler_forget();
    gcrt_hooks_forget();
    gcrt_perf_forget();
}

uint64_t gcrt_features(void)
{
    return gcrt_perf_features() | (gcrt_profiler_is_on() ? GCRT_FEATURE_PROFILER : 0);
}
