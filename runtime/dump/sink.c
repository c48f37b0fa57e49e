/* The calls that a host makes run while the world is stopped: no malloc, no lock, no waiting for a thread,
 * and no stdio. */
#include "runtime/dump/sink.h"

#include <sys/mman.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/text.h"

/* The library's side */

gcrt_sink *gcrt_sink_new(void)
{
    gcrt_sink *sink = mmap(NULL, sizeof *sink, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (sink == MAP_FAILED)
        return NULL;
    sink->access =
        mmap(NULL, sizeof *sink->access, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (sink->access == MAP_FAILED) {
        munmap(sink, sizeof *sink);
        return NULL;
    }
    /* Before Linux 4.14 this fails, and a child that the host forked is not noticed. */
    (void)madvise(sink->access, sizeof *sink->access, MADV_WIPEONFORK);
    gcrt_sink_reset(sink);
    return sink;
}

void gcrt_sink_free(gcrt_sink *sink)
{
    if (!sink)
        return;
    munmap(sink->access, sizeof *sink->access);
    munmap(sink, sizeof *sink);
}

void gcrt_sink_reset(gcrt_sink *sink)
{
    *sink->access = GCRT_SINK_OWNED;
    sink->walk = (struct gcrt_walk){.objects = GCRT_CLOSED_SPOOL, .roots = GCRT_CLOSED_SPOOL};
}

bool gcrt_sink_open(gcrt_sink *sink, const char *folder, ep_error *error)
{
    struct gcrt_walk *walk = &sink->walk;
    gcrt_memory_limits_find(&sink->memory_limits, "/proc");
    walk->recording =
        gcrt_spool_open(&walk->objects, folder, sink->object_buffer, &sink->memory_limits, error) &&
        gcrt_spool_open(&walk->roots, folder, sink->root_buffer, &sink->memory_limits, error);
    return walk->recording;
}

void gcrt_sink_end(gcrt_sink *sink)
{
    if (sink->walk.recording)
        gcrt_spool_put(&sink->walk.objects, GCRT_RECORD_NOTE, GCRT_NOTE_END, sink->walk.object_count);
}

bool gcrt_sink_seal(gcrt_sink *sink, const char *folder, ep_error *error)
{
    struct gcrt_walk *walk = &sink->walk;
    walk->recording = false;
    if (walk->reason[0])
        return ep_fail(error, EP_E_CANCELLED, "%s", walk->reason);
    return gcrt_spool_seal(&walk->objects, folder, error) && gcrt_spool_seal(&walk->roots, folder, error);
}

void gcrt_sink_close(gcrt_sink *sink)
{
    sink->walk.recording = false;
    gcrt_spool_close(&sink->walk.objects);
    gcrt_spool_close(&sink->walk.roots);
}

/* The host's side */

static bool is_intact(const struct gcrt_walk *walk)
{
    return walk->recording && !walk->objects.failure && !walk->roots.failure;
}

void gcrt_sink_fail(gcrt_sink *sink, const char *reason)
{
    struct gcrt_walk *walk = &sink->walk;
    if (is_intact(walk))
        strncat(walk->reason, reason && *reason ? reason : "the host gave up", sizeof walk->reason - 1);
    walk->recording = false;
}

__attribute__((cold)) static bool refuse_process(gcrt_sink *sink)
{
    gcrt_sink_fail(sink,
                   *sink->access == GCRT_SINK_FOREIGN
                       ? "the host walked in a child process of its own, but the sink belongs to one "
                         "process; the host should call gcrt_sink_fork"
                       : "the host reported to the sink after gcrt_sink_fork had handed it to the child");
    return false;
}

static inline bool may_report(gcrt_sink *sink)
{
    return sink->walk.recording && (*sink->access == GCRT_SINK_OWNED || refuse_process(sink));
}

bool gcrt_sink_is_recording(const gcrt_sink *sink)
{
    /* Otherwise a child that asks first would skip its walk, and leave an empty dump. */
    if (*sink->access == GCRT_SINK_FOREIGN)
        return refuse_process((gcrt_sink *)sink);
    return is_intact(&sink->walk);
}

void gcrt_sink_object(gcrt_sink *sink, const void *object, uintptr_t type, uint64_t size)
{
    struct gcrt_walk *walk = &sink->walk;
    if (!may_report(sink))
        return;
    if (!object || !type) {
        gcrt_sink_fail(sink, "the host reported an object with no address or no type");
        return;
    }
    size_t place = gcrt_shape_place(type, size);
    gcrt_shape *shape = &walk->shapes[place];
    if (shape->type != type || shape->size != size) {
        *shape = (gcrt_shape){.type = type, .size = size};
        gcrt_spool_put(&walk->objects, GCRT_RECORD_SHAPE, type, size);
    }
    uint64_t distance = gcrt_distance(walk->last_object, (uintptr_t)object);
    walk->last_object = (uintptr_t)object;
    walk->object_count++;
    gcrt_spool_put(&walk->objects, GCRT_RECORD_OBJECT, distance, place);
}

static inline void put_edge(gcrt_sink *sink, const void *target, uint64_t field_and_flags)
{
    struct gcrt_walk *walk = &sink->walk;
    if (!target || !may_report(sink))
        return;
    if (!walk->last_object) {
        gcrt_sink_fail(sink, "the host reported a reference before any object");
        return;
    }
    gcrt_spool_put(&walk->objects, GCRT_RECORD_EDGE, gcrt_distance(walk->last_object, (uintptr_t)target),
                   field_and_flags);
}

void gcrt_sink_edge(gcrt_sink *sink, const void *target, uint32_t field)
{
    put_edge(sink, target, field);
}

void gcrt_sink_reference(gcrt_sink *sink, const void *target, uint32_t field, unsigned flags)
{
    sink->walk.has_unresolved_edges |= (flags & GCRT_NEEDS_RESOLVING) != 0;
    put_edge(sink, target, (uint64_t)flags << GCRT_EDGE_FLAGS_SHIFT | field);
}

void gcrt_sink_generation(gcrt_sink *sink, unsigned generation)
{
    if (generation >= GCRT_MAX_GENERATIONS) {
        gcrt_sink_fail(sink, "the host reported a generation past GCRT_MAX_GENERATIONS");
    } else if (sink->walk.generation != generation + 1 && may_report(sink)) {
        sink->walk.generation = generation + 1;
        gcrt_spool_put(&sink->walk.objects, GCRT_RECORD_NOTE, GCRT_NOTE_GENERATION, generation);
    }
}

bool gcrt_sink_wants_texts(const gcrt_sink *sink)
{
    return sink->walk.wants_texts;
}

static void put_text(gcrt_sink *sink, ep_text whole)
{
    struct gcrt_walk *walk = &sink->walk;
    if (!walk->wants_texts || !whole.bytes || !may_report(sink) || walk->last_with_text == walk->object_count)
        return;
    walk->last_with_text = walk->object_count;
    ep_text start = ep_text_limit(whole, GCRT_MAX_TEXT_UNITS);
    unsigned note = GCRT_NOTE_TEXT | (whole.utf16 ? GCRT_NOTE_UTF16 : 0U) |
                    (start.size < whole.size ? GCRT_NOTE_CUT : 0U);
    gcrt_spool_put(&walk->objects, GCRT_RECORD_NOTE, note, start.size);
    gcrt_spool_put_bytes(&walk->objects, start.bytes, start.size);
}

void gcrt_sink_text(gcrt_sink *sink, const char *utf8, size_t size)
{
    put_text(sink, (ep_text){.bytes = (const uint8_t *)utf8, .size = size});
}

void gcrt_sink_text_utf16(gcrt_sink *sink, const uint16_t *units, size_t count)
{
    put_text(sink, (ep_text){.bytes = (const uint8_t *)units, .size = count * sizeof *units, .utf16 = true});
}

void gcrt_sink_root(gcrt_sink *sink, const void *object, gcrt_root_kind kind, unsigned flags, uintptr_t token)
{
    struct gcrt_walk *walk = &sink->walk;
    if (!object || !may_report(sink))
        return;
    if (kind != walk->root_kind || flags != walk->root_flags) {
        walk->root_kind = kind;
        walk->root_flags = flags;
        gcrt_spool_put(&walk->roots, GCRT_RECORD_TRAITS, kind, flags);
    }
    gcrt_spool_put(&walk->roots, GCRT_RECORD_ROOT, (uintptr_t)object, token);
}

void gcrt_sink_weak_table_entry(gcrt_sink *sink, const void *key, const void *value)
{
    if (key && value && may_report(sink))
        gcrt_spool_put(&sink->walk.roots, GCRT_RECORD_WEAK_TABLE, (uintptr_t)key, (uintptr_t)value);
}

void gcrt_sink_forget_roots(gcrt_sink *sink)
{
    if (!may_report(sink))
        return;
    gcrt_spool_restart(&sink->walk.roots);
    sink->walk.root_kind = GCRT_ROOT_OTHER;
    sink->walk.root_flags = 0;
}

void gcrt_sink_world_stopping(gcrt_sink *sink)
{
    sink->walk.stopped_at_ns = ep_now_ns();
}

void gcrt_sink_world_restarted(gcrt_sink *sink)
{
    if (sink->walk.stopped_at_ns)
        sink->walk.pause_ns += ep_now_ns() - sink->walk.stopped_at_ns;
    sink->walk.stopped_at_ns = 0;
}
