/* What runs while the world is stopped: no malloc, no lock, no waiting for a thread, and no stdio. */
#include "runtime/dump/sink.h"

void gcrt_sink_init(gcrt_sink *sink)
{
    *sink = (gcrt_sink){.objects = GCRT_CLOSED_SPOOL, .roots = GCRT_CLOSED_SPOOL};
}

bool gcrt_sink_open(gcrt_sink *sink, const char *folder, ep_error *error)
{
    sink->recording =
        gcrt_spool_open(&sink->objects, folder, error) && gcrt_spool_open(&sink->roots, folder, error);
    return sink->recording;
}

bool gcrt_sink_seal(gcrt_sink *sink, const char *folder, ep_error *error)
{
    sink->recording = false;
    if (sink->reason[0])
        return ep_fail(error, EP_E_CANCELLED, "%s", sink->reason);
    return gcrt_spool_seal(&sink->objects, folder, error) && gcrt_spool_seal(&sink->roots, folder, error);
}

void gcrt_sink_close(gcrt_sink *sink)
{
    gcrt_spool_close(&sink->objects);
    gcrt_spool_close(&sink->roots);
}

void gcrt_sink_fail(gcrt_sink *sink, const char *reason)
{
    if (gcrt_sink_is_recording(sink))
        strncat(sink->reason, reason && *reason ? reason : "the host gave up", sizeof sink->reason - 1);
    sink->recording = false;
}

bool gcrt_sink_is_recording(const gcrt_sink *sink)
{
    return sink->recording && !sink->objects.failure && !sink->roots.failure;
}

void gcrt_sink_object(gcrt_sink *sink, const void *object, uintptr_t type, uint64_t size)
{
    if (!sink->recording)
        return;
    if (!object || !type) {
        gcrt_sink_fail(sink, "the host reported an object with no address or no type");
        return;
    }
    size_t place = gcrt_shape_place(type, size);
    gcrt_shape *shape = &sink->shapes[place];
    if (shape->type != type || shape->size != size) {
        *shape = (gcrt_shape){.type = type, .size = size};
        gcrt_spool_put(&sink->objects, GCRT_RECORD_SHAPE, type, size);
    }
    uint64_t distance = gcrt_distance(sink->last_object, (uintptr_t)object);
    sink->last_object = (uintptr_t)object;
    gcrt_spool_put(&sink->objects, GCRT_RECORD_OBJECT, distance, place);
}

void gcrt_sink_edge(gcrt_sink *sink, const void *target, uint32_t field)
{
    if (!sink->recording || !target)
        return;
    if (!sink->last_object) {
        gcrt_sink_fail(sink, "the host reported a reference before any object");
        return;
    }
    gcrt_spool_put(&sink->objects, GCRT_RECORD_EDGE, gcrt_distance(sink->last_object, (uintptr_t)target),
                   field);
}

void gcrt_sink_root(gcrt_sink *sink, const void *object, gcrt_root_kind kind, unsigned flags, uintptr_t token)
{
    if (!sink->recording || !object)
        return;
    if (kind != sink->root_kind || flags != sink->root_flags) {
        sink->root_kind = kind;
        sink->root_flags = flags;
        gcrt_spool_put(&sink->roots, GCRT_RECORD_TRAITS, kind, flags);
    }
    gcrt_spool_put(&sink->roots, GCRT_RECORD_ROOT, (uintptr_t)object, token);
}

void gcrt_sink_weak_table_entry(gcrt_sink *sink, const void *key, const void *value)
{
    if (sink->recording && key && value)
        gcrt_spool_put(&sink->roots, GCRT_RECORD_WEAK_TABLE, (uintptr_t)key, (uintptr_t)value);
}

void gcrt_sink_forget_roots(gcrt_sink *sink)
{
    gcrt_spool_restart(&sink->roots);
    sink->root_kind = GCRT_ROOT_OTHER;
    sink->root_flags = 0;
}
