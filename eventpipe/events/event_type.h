/* What identifies an event. The CLR's events carry no field lists in the stream, so the provider,
 * the id and the version are all that says how a payload is laid out. */
#ifndef EP_EVENT_TYPE_H
#define EP_EVENT_TYPE_H

#include "eventpipe/base/codec.h"

#define EP_RUNTIME_PROVIDER "Microsoft-Windows-DotNETRuntime"
#define EP_RUNDOWN_PROVIDER "Microsoft-Windows-DotNETRuntimeRundown"
#define EP_SAMPLE_PROVIDER "Microsoft-DotNETCore-SampleProfiler"
#define EP_EVENTPIPE_PROVIDER "Microsoft-DotNETCore-EventPipe"
#define EP_PROFILER_PROVIDER "Microsoft-DotNETRuntimeMonoProfiler"
/* Ours. No client asks for it: its events go to every session that receives a dump. */
#define EP_GCDUMP_PROVIDER "Gcdump-HeapDump"

enum {
    EP_LEVEL_ALWAYS = 0,
    EP_LEVEL_INFORMATIONAL = 4,
    EP_LEVEL_VERBOSE = 5,
};

/* TraceEvent keeps 16 bits of a payload's length. */
#define EP_MAX_PAYLOAD 65535U

typedef struct ep_event_type {
    const char *provider;
    const char *name; /* For people; the CLR's events are nameless in the stream. */
    uint32_t id;
    uint32_t version; /* The one that we write. */
    uint32_t level;
    uint64_t keywords;
    /* Reads one whole payload, for the sake of the codec's visitor. NULL when there are no fields. */
    void (*list_fields)(ep_codec *codec);
} ep_event_type;

/* Defines list_<record>, a list_fields function for a payload that is one ep_<record>. */
#define EP_DEFINE_FIELD_LISTER(record)         \
    static void list_##record(ep_codec *codec) \
    {                                          \
        ep_##record fields = {0};              \
        ep_code_##record(codec, &fields);      \
    }

/* The runtime instance id that most CLR events carry. It is always 0 outside Windows. */
EP_INLINE void ep_code_clr_instance(ep_codec *codec)
{
    uint16_t instance = 0;
    ep_code_u16(codec, "ClrInstanceID", &instance);
}

/* An event on its way out. Everything is borrowed for the length of the call that takes it, except
 * the type, which must outlive the stream. */

#define EP_MAX_FRAMES 100U

typedef struct ep_outgoing_event {
    const ep_event_type *type;
    const void *payload;
    size_t payload_size;    /* At most EP_MAX_PAYLOAD. */
    const uint64_t *frames; /* The stack, innermost first. Frames past EP_MAX_FRAMES are left out. */
    size_t frame_count;
    uint64_t thread_id; /* The thread that the event is about. A session takes 0 as the caller. */
    uint64_t timestamp; /* As from ep_now_ns. A session takes 0 as now. */
} ep_outgoing_event;

/* An event of this type whose payload is all that the buffer holds. */
static inline ep_outgoing_event ep_outgoing(const ep_event_type *type, const ep_buffer *payload)
{
    return (ep_outgoing_event){.type = type, .payload = payload->bytes, .payload_size = payload->size};
}

#endif
