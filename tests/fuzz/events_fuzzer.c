/* Every view of `gcdump events`, on any bytes. */
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "gcdump/report/events/views.h"
#include "tests/fuzz/fuzzer.h"

static void show(int trace, FILE *sink, int view)
{
    gcd_trace_walk walk;
    ep_error error;
    gcd_emitter *emitter =
        gcd_emit_open(sink, &(gcd_emit_options){.format = view ? GCD_FORMAT_TABLE : GCD_FORMAT_JSON}, &error);
    if (!emitter)
        return;
    if (gcd_walk_open(&walk, trace, &(gcd_event_filter){0}, &error)) {
        if (view == 3)
            (void)gcd_emit_jit_summary(emitter, &walk, &error);
        else if (view == 2)
            (void)gcd_emit_event_summary(emitter, &walk, &error);
        else
            (void)gcd_emit_event_list(emitter, &walk, &(gcd_event_list_options){.limit = 20, .stacks = true},
                                      &error);
    }
    (void)gcd_emit_close(emitter, &error);
    gcd_walk_close(&walk);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int trace = memfd_create("trace", MFD_CLOEXEC);
    FILE *sink = fopen("/dev/null", "w");
    if (trace >= 0 && sink && ep_write_whole(trace, bytes, size)) {
        for (int view = 0; view < 4; view++)
            show(trace, sink, view);
    }
    if (sink)
        (void)fclose(sink);
    if (trace >= 0)
        close(trace);
    return 0;
}
