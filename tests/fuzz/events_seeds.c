/* One small trace for each kind of event whose layout is known, with a payload of ones and zeros. */
#include <stdio.h>

#include "eventpipe/events/code_events.h"
#include "eventpipe/nettrace/writer.h"
#include "gcdump/report/events/trace_walk.h"

enum {
    HIGHEST_EVENT_ID = 310
};

static bool write_to_file(void *file, const void *bytes, size_t size)
{
    return fwrite(bytes, 1, size, file) == size;
}

static bool save(const char *folder, const ep_event_type *type)
{
    static const uint8_t payload[96] = {
        [0] = 1, [16] = 0x10, [24] = 0x20, [32] = EP_METHOD_JITTED, [36] = 'A'};
    static const uint64_t frames[] = {0x11, 0x99};
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", folder, type->name);
    FILE *file = fopen(path, "wb");
    if (!file)
        return false;
    ep_nettrace_writer *writer =
        ep_nettrace_writer_new(&(ep_nettrace_writer_options){.output = write_to_file, .context = file});
    ep_outgoing_event event = {
        .type = type, .payload = payload, .payload_size = sizeof payload, .frames = frames, .frame_count = 2};
    bool written = writer && ep_nettrace_write(writer, &event) && ep_nettrace_finish(writer);
    ep_nettrace_writer_free(writer);
    return fclose(file) == 0 && written;
}

int main(int argc, char **argv)
{
    bool saved = argc == 2;
    for (size_t i = 0; saved && i < EP_CODE_EVENT_COUNT; i++)
        saved = save(argv[1], &ep_code_events[i]);
    for (uint32_t id = 0; saved && id <= HIGHEST_EVENT_ID; id++) {
        const gcd_clr_layout *layout = gcd_find_clr_layout(id);
        saved =
            !layout ||
            save(argv[1], &(ep_event_type){.provider = EP_RUNTIME_PROVIDER, .name = layout->name, .id = id});
    }
    return saved ? 0 : 1;
}
