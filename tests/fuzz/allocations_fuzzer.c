/* Allocation samples, from any bytes taken as an attachment and as a trace. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/analysis/allocations/sites.h"
#include "gcdump/sources/trace/allocation_samples.h"

static bool has_module(__attribute__((unused)) const void *context, const gcd_frame *frame)
{
    return *frame->module;
}

static bool search(const uint8_t *bytes, size_t size)
{
    gcd_allocations allocations;
    if (!gcd_allocations_unpack(bytes, size, &allocations, NULL))
        return false;
    const char *types[] = {"A<B>[]", allocations.type_count ? allocations.types[0].name : ""};
    const gcd_site_query query = {.types = types, .type_count = EP_COUNT_OF(types), .is_own = has_module};
    gcd_site sites[3];
    size_t count = 0;
    if (gcd_find_sites(&allocations, &query, sites, EP_COUNT_OF(sites), &count) && count > 0 &&
        !(sites[0].share <= 1.001))
        abort();
    gcd_allocations_free(&allocations);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    (void)search(bytes, size);
    int trace = memfd_create("trace", MFD_CLOEXEC);
    if (trace < 0)
        return 0;
    ep_buffer packed = {0};
    gcd_sample_counts counts;
    ep_error error;
    /* What we pack, we can read. */
    if (ep_write_whole(trace, bytes, size) &&
        gcd_pack_allocation_samples(trace, 1, &packed, &counts, &error) && !search(packed.bytes, packed.size))
        abort();
    ep_buffer_free(&packed);
    close(trace);
    return 0;
}
