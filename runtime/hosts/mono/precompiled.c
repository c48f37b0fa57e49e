#include "runtime/hosts/mono/precompiled.h"

#include <stdatomic.h>

#include "runtime/hosts/mono/aot_images.h"
#include "runtime/hosts/mono/jit.h"

enum {
    NOTED_BITS = 17,
    NOTED_CAPACITY = 1 << NOTED_BITS,
    MAX_PROBES = 64,
};

/* A set that only grows, and a list of the same addresses in the order they came. */
static const void *_Atomic noted_set[NOTED_CAPACITY];
static const void *_Atomic noted_list[NOTED_CAPACITY];
static atomic_size_t noted_count, reported_count;

bool gcmono_precompiled_note(const void *code)
{
    size_t slot = (size_t)((uintptr_t)code * UINT64_C(0x9E3779B97F4A7C15) >> (64 - NOTED_BITS));
    for (size_t probe = 0; probe < MAX_PROBES; probe++, slot = (slot + 1) % NOTED_CAPACITY) {
        const void *found = atomic_load(&noted_set[slot]);
        if (!found && atomic_compare_exchange_strong(&noted_set[slot], &found, code)) {
            atomic_store(&noted_list[atomic_fetch_add(&noted_count, 1)], code);
            return true;
        }
        if (found == code)
            break;
    }
    return false;
}

/* An entry that is counted but not yet stored ends the round; whoever stores it brings about another. */
void gcmono_precompiled_report(void)
{
    size_t next = atomic_load(&reported_count);
    for (const void *code; next < NOTED_CAPACITY && (code = atomic_load(&noted_list[next]));) {
        if (!atomic_compare_exchange_strong(&reported_count, &next, next + 1))
            continue;
        next++;
        MonoJitInfo *info =
            gcmono_aot_image_of(code) ? mono_jit_info_table_find(mono_get_root_domain(), (void *)code) : NULL;
        if (info)
            gcmono_report_precompiled(info);
    }
}
