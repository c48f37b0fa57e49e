#include "gcdump/analysis/compare/policy.h"

#define KB 1024.0
#define MB (1024.0 * KB)

const gcd_leak_policy gcd_policy = {
    .rise = 0.01,
    .late_rate = 0.25,
    .steady_rate = 0.6,
    .cache_rate = 0.9,
    .rising_share = 0.8,
    .timed_ms = 60000,
    .array_gain = 0.2,
    .array_bytes = 4 * KB,
    .many = 8,

    .sole_share = 0.9,
    .moved = 0.25,

    .share = 0.1,
    .pace = 0.25,
    .in_step = 2,
    .each = 4,
    .part = 0.02,
    .nearby = 4,

    .kept = 0.6,

    .own = {2, 16 * KB},
    .own_two = {10, 16 * KB},
    .foreign = {25, 64 * KB},
    .foreign_two = 256 * KB,
    .large = 1 * MB,
    .slowing = 256 * KB,
    .slight = 0.01,
    .slight_objects = 100,
    .load = {250, 1 * MB},
    .own_load = 60,
    .stuck = 10,
    .pool = 16 * MB,
    .threads = 50,
    .own_threads = 6,
    .assemblies = 20,
    .load_contexts = 2,
    .native_owners = 4,
    .unseen_bytes = 64 * KB,
    .minor_bytes = 4 * KB,

    .size = 512 * KB,
    .heap_share = 0.1,
    .largest_share = 0.02,

    .max_findings = 1000,
    .max_minor = 20,
    .max_largest = 5,
};
