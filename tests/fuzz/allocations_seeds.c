/* A trace with each kind of allocation event and the events that name them, and a collection. */
#include <stdio.h>

#include "eventpipe/events/gc_events.h"
#include "eventpipe/events/heap_events.h"
#include "eventpipe/events/profiler_events.h"
#include "eventpipe/nettrace/writer.h"
#include "gcdump/sources/trace/allocation_samples.h"

static bool write_to_file(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

static FILE *create(const char *folder, const char *name)
{
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return fopen(path, "w+b");
}

/* The one payload reads well enough as any of them. */
static bool write_trace(FILE *file)
{
    static const ep_event_type tick = {.provider = EP_RUNTIME_PROVIDER, .name = "", .id = 10, .version = 4},
                               sampled = {.provider = EP_RUNTIME_PROVIDER, .name = "", .id = 303},
                               moved = {.provider = EP_RUNTIME_PROVIDER,
                                        .name = "",
                                        .id = EP_ID_GC_MOVED_RANGES},
                               generation = {.provider = EP_RUNTIME_PROVIDER,
                                             .name = "",
                                             .id = EP_ID_GC_GENERATION_RANGE};
    static const uint8_t payload[128] = {
        [14] = 'S', [16] = 0x10, [24] = 0x20, [26] = 'T', [36] = 'A', [44] = 8};
    static const uint64_t frames[] = {0x11, 0x99};
    const ep_event_type *types[] = {&tick,
                                    &sampled,
                                    &ep_profiler_events[EP_PROFILER_CLASS_LOADED],
                                    &ep_profiler_events[EP_PROFILER_VTABLE_LOADED],
                                    &ep_profiler_events[EP_PROFILER_ALLOCATION_SAMPLE],
                                    &ep_heap_events[EP_GC_START],
                                    &generation,
                                    &moved,
                                    &ep_heap_events[EP_GC_END],
                                    &ep_code_events[EP_RUNDOWN_BEGIN],
                                    &ep_code_events[EP_RUNDOWN_IL_MAP],
                                    &ep_code_events[EP_RUNDOWN_METHOD],
                                    &ep_code_events[EP_RUNDOWN_MODULE]};
    ep_nettrace_writer *writer =
        ep_nettrace_writer_new(&(ep_nettrace_writer_options){.output = write_to_file, .context = file});
    ep_outgoing_event event = {
        .payload = payload, .payload_size = sizeof payload, .frames = frames, .frame_count = 2};
    bool written = writer != NULL;
    for (size_t i = 0; written && i < EP_COUNT_OF(types); i++) {
        event.type = types[i];
        written = ep_nettrace_write(writer, &event);
    }
    written = written && ep_nettrace_finish(writer) && fflush(file) == 0;
    ep_nettrace_writer_free(writer);
    return written;
}

int main(int argc, char **argv)
{
    FILE *trace = argc == 2 ? create(argv[1], "trace") : NULL;
    ep_buffer packed = {0};
    gcd_sample_counts counts;
    ep_error error;
    bool saved = trace && write_trace(trace) &&
                 gcd_pack_allocation_samples(fileno(trace), 1, &packed, &counts, &error) &&
                 counts.with_stacks > 0;
    ep_buffer_free(&packed);
    saved &= !trace || fclose(trace) == 0;
    return saved ? 0 : 1;
}
