/* Allocation samples, from any bytes taken as a trace: added up by type, and followed through collections. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/heap/packing.h"
#include "gcdump/heap/survivors.h"
#include "gcdump/sources/trace/allocation_samples.h"
#include "gcdump/sources/trace/survival.h"
#include "tests/fuzz/fuzzer.h"

/* What we pack, we can read. */
static void add_up(int trace)
{
    ep_buffer packed = {0};
    gcd_sample_counts counts;
    gcd_allocations allocations = {0};
    ep_error error;
    if (gcd_pack_allocation_samples(trace, 1, &packed, &counts, &error) &&
        !gcd_allocations_unpack(packed.bytes, packed.size, &allocations, NULL))
        abort();
    gcd_allocations_free(&allocations);
    ep_buffer_free(&packed);
}

static void follow(int trace)
{
    ep_trace_reader *reader = ep_trace_open(trace, NULL);
    gcd_survival *survival = gcd_survival_new();
    ep_trace_event event;
    for (uint64_t now = 0; ep_trace_next(reader, &event, NULL) == EP_TRACE_EVENT; now++)
        gcd_survival_note(survival, reader, &event, now);
    ep_buffer packed = {0};
    gcd_survivors survivors;
    gcd_survival_settle(survival, UINT64_MAX);
    gcd_survival_pack(survival, 1, 1, &packed);
    if (!gcd_survivors_unpack(gcd_cursor_of(&packed), &survivors) || survivors.duration_ns != 1)
        abort();
    gcd_survivors_free(&survivors);
    ep_buffer_free(&packed);
    gcd_survival_free(survival);
    ep_trace_close(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int trace = memfd_create("trace", MFD_CLOEXEC);
    if (trace < 0)
        return 0;
    if (ep_write_whole(trace, bytes, size)) {
        add_up(trace);
        follow(trace);
    }
    close(trace);
    return 0;
}
