#include "gcdump/collect/runtime_table.h"

#include "gcdump/base/remedies.h"
#include "gcdump/sources/coreclr/profile.h"

/* The newest NativeAOT on which the crash under server GC (dotnet/runtime#131677) was seen. */
enum {
    CRASH_SEEN_MAJOR = 10,
    CRASH_SEEN_PATCH = 12,
};

#define CORECLR .copies_references = true, .remembers_types = true, .dies_on_unloading = true
#define MODERN_CORECLR CORECLR, .has_safe_counters = true, .has_known_heap = true

/* The first row that fits counts. A runtime that we cannot identify is most likely CoreCLR. */
static const gcd_behaviour BEHAVIOURS[] = {
    {GCD_RUNTIME_DOTNET,
     GCD_CLR_NEWEST_MAJOR + 1,
     GCD_DELIVERY_UNKNOWN,
     {0, 0},
     CORECLR,
     .has_safe_counters = true},
    {GCD_RUNTIME_DOTNET, 11, GCD_DELIVERY_BEFORE_NEXT_REPLY, {0, 0}, MODERN_CORECLR},
    {GCD_RUNTIME_DOTNET, 10, GCD_DELIVERY_BEFORE_REPLY, {0, 0}, MODERN_CORECLR},
    {GCD_RUNTIME_DOTNET, 8, GCD_DELIVERY_BEFORE_REPLY, {1, 2}, MODERN_CORECLR},
    {GCD_RUNTIME_DOTNET, 6, GCD_DELIVERY_BEFORE_REPLY, {1, 4}, CORECLR},
    {GCD_RUNTIME_DOTNET, 0, GCD_DELIVERY_BEFORE_REPLY, {1, 4}, CORECLR, .has_fragile_stop = true},
    {GCD_RUNTIME_NATIVE_AOT,
     10,
     GCD_DELIVERY_BEFORE_REPLY,
     {0, 0},
     .copies_references = true,
     .has_safe_counters = true,
     .dies_on_server_gc = true},
    {GCD_RUNTIME_NATIVE_AOT, 0, GCD_DELIVERY_BEFORE_REPLY, {0, 0}, .sends_no_dump = true},
    {GCD_RUNTIME_DOTNET_MONO, 8, GCD_DELIVERY_AFTER_WALK, {0, 0}, .sends_no_dump = false},
    {GCD_RUNTIME_DOTNET_MONO, 0, GCD_DELIVERY_AFTER_WALK, {0, 0}, .sends_no_dump = true},
    {GCD_RUNTIME_OWN_HOST, 0, GCD_DELIVERY_AT_OUR_PACE, {0, 0}, .sends_no_dump = false},
    {GCD_RUNTIME_UNKNOWN,
     GCD_CLR_NEWEST_MAJOR + 1,
     GCD_DELIVERY_UNKNOWN,
     {0, 0},
     CORECLR,
     .has_safe_counters = true},
    {GCD_RUNTIME_UNKNOWN, 10, GCD_DELIVERY_UNKNOWN, {0, 0}, MODERN_CORECLR},
    {GCD_RUNTIME_UNKNOWN, 8, GCD_DELIVERY_UNKNOWN, {1, 2}, MODERN_CORECLR},
    {GCD_RUNTIME_UNKNOWN, 6, GCD_DELIVERY_UNKNOWN, {1, 4}, CORECLR},
    {GCD_RUNTIME_UNKNOWN, 0, GCD_DELIVERY_UNKNOWN, {1, 4}, CORECLR, .has_fragile_stop = true},
};

const gcd_behaviour *gcd_behaviour_of(const gcd_process_runtime *runtime)
{
    const gcd_behaviour *row = BEHAVIOURS;
    const gcd_behaviour *last = &BEHAVIOURS[EP_COUNT_OF(BEHAVIOURS) - 1];
    while (row < last && (row->kind != runtime->kind || runtime->major < row->from_major))
        row++;
    return row;
}

static void explain_no_dump(const gcd_process_runtime *runtime, ep_error *error)
{
    if (runtime->kind == GCD_RUNTIME_NATIVE_AOT)
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "the process runs %s, and NativeAOT sends no heap dump before .NET 10; publish it for "
                     ".NET 10 or later, or without PublishAot",
                     runtime->label);
    else
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "the process runs %s, and .NET's Mono sends no heap dump before .NET 8; build it for "
                     ".NET 8 or later",
                     runtime->label);
}

bool gcd_check_runtime(const gcd_process_runtime *runtime, bool *certain, ep_error *error)
{
    const gcd_behaviour *behaviour = gcd_behaviour_of(runtime);
    *certain = !runtime->guessed;
    if (behaviour->sends_no_dump) {
        explain_no_dump(runtime, error);
    } else if (behaviour->dies_on_server_gc && runtime->server_gc) {
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "the process runs %s%s server GC, where a bug of the runtime makes a heap dump crash "
                     "it; restart it with DOTNET_gcServer=0, or publish it with ServerGarbageCollection "
                     "set to false",
                     runtime->label, runtime->guessed ? ", perhaps with" : " with");
        *certain &= runtime->major == CRASH_SEEN_MAJOR && runtime->patch <= CRASH_SEEN_PATCH;
    } else {
        return true;
    }
    if (runtime->guessed)
        gcd_advise(
            error, GCD_TRY_FORCE,
            "this goes by its command line, since its files are out of sight, so if you know better, {}");
    else if (!*certain)
        gcd_advise(error, GCD_TRY_FORCE, "if you know that this version has the fix, {}");
    return false;
}
