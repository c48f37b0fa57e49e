/* make-trace SHAPE N FILE writes a trace with a heap dump of N objects, as CoreCLR would. */
#include <stdlib.h>

#include "eventpipe/base/io.h"
#include "eventpipe/events/code_events.h"
#include "eventpipe/nettrace/writer.h"
#include "gcdump/base/files.h"
#include "gcdump/base/units.h"
#include "runtime/dump/describe.h"
#include "tools/bench/shapes.h"

#define MODULE_ID 0x7F0000001000U
#define SLOT_SIZE 48U
#define NAME_UNITS 64U

typedef struct maker {
    const shape *heap;
    uint64_t count;
    ep_nettrace_writer *writer;
    gcrt_batch batch, edges;
} maker;

/* Object 0 may be a huge array, so it lies below the rest with room to spare. */
static uint64_t address_of(uint64_t object)
{
    return object == 0 ? 0x7D0000000000U : 0x7E0000000000U + object * SLOT_SIZE;
}

static uint64_t type_id_of(uint32_t type)
{
    return 0x7F0000100000U + (uint64_t)type * 0x98;
}

static bool write_bytes(void *file, const void *bytes, size_t size)
{
    return ep_write_whole(((gcd_output_file *)file)->fd, bytes, size);
}

/* The writer's failure sticks, and the finish reports it. */
static void write_event(maker *trace, const ep_event_type *type, const ep_buffer *payload)
{
    ep_outgoing_event event = ep_outgoing(type, payload);
    event.thread_id = 1;
    ep_nettrace_write(trace->writer, &event);
}

static void write_batch(void *trace, ep_heap_event event, const ep_buffer *payload)
{
    write_event(trace, &ep_heap_events[event], payload);
}

#define WRITE_EVENT(trace, type, record, ...)                    \
    do {                                                         \
        uint8_t bytes[512];                                      \
        ep_buffer payload = ep_buffer_over(bytes, sizeof bytes); \
        ep_codec codec = ep_encoder(&payload, (type).version);   \
        ep_code_##record(&codec, &(ep_##record){__VA_ARGS__});   \
        write_event(trace, &(type), &payload);                   \
    } while (0)

static void write_types(maker *trace)
{
    gcrt_batch_init(&trace->batch, EP_BULK_TYPE, write_batch, trace);
    for (uint32_t type = 0; type < trace->heap->type_count; type++) {
        char name[NAME_UNITS];
        shape_type_name(type, name, sizeof name);
        ep_type_record record = {.type_id = type_id_of(type),
                                 .module_id = MODULE_ID,
                                 .element_type = EP_ELEMENT_CLASS,
                                 .name = ep_text_of(name)};
        GCRT_BATCH_ADD(&trace->batch, type, &record, NAME_UNITS);
    }
    gcrt_batch_flush(&trace->batch);
}

static void write_statics(maker *trace)
{
    gcrt_batch_init(&trace->batch, EP_BULK_STATIC, write_batch, trace);
    for (uint32_t object = 0; object < trace->heap->root_count && object < trace->count; object++) {
        char name[NAME_UNITS];
        (void)snprintf(name, sizeof name, "Held%u", object);
        ep_static_record record = {.root_id = object + 1,
                                   .object = address_of(object),
                                   .field_name = ep_text_of(name),
                                   .type_id = type_id_of(trace->heap->describe(object, trace->count).type)};
        GCRT_BATCH_ADD(&trace->batch, static, &record, NAME_UNITS);
    }
    gcrt_batch_flush(&trace->batch);
}

static void write_objects(maker *trace)
{
    gcrt_batch_init(&trace->batch, EP_BULK_NODE, write_batch, trace);
    gcrt_batch_init(&trace->edges, EP_BULK_EDGE, write_batch, trace);
    for (uint64_t turn = 0; turn < trace->count; turn++) {
        uint64_t number = shape_reported(trace->heap, turn, trace->count);
        shaped_object object = trace->heap->describe(number, trace->count);
        ep_node_record node = {address_of(number), object.size, type_id_of(object.type), object.edge_count};
        GCRT_BATCH_ADD(&trace->batch, node, &node, 0);
        for (uint64_t i = 0; i < object.edge_count; i++) {
            uint64_t target = i < EP_COUNT_OF(object.targets) ? object.targets[i]
                                                              : trace->heap->array_target(i, trace->count);
            ep_edge_record edge = {.target = address_of(target)};
            GCRT_BATCH_ADD(&trace->edges, edge, &edge, 0);
        }
    }
    gcrt_batch_flush(&trace->batch);
    gcrt_batch_flush(&trace->edges);
}

static bool write_trace(maker *trace, const char *path, ep_error *error)
{
    gcd_output_file file;
    if (!gcd_output_open(&file, path, error))
        return false;
    trace->writer = ep_nettrace_writer_new(
        &(ep_nettrace_writer_options){.output = write_bytes, .context = &file, .pid = 1000});
    bool ok = trace->writer || ep_fail_memory(error, "the writer");
    if (ok) {
        WRITE_EVENT(trace, ep_heap_events[EP_GC_START], gc_start, .count = 1, .depth = EP_GC_DEPTH_FULL,
                    .reason = EP_GC_REASON_INDUCED);
        write_types(trace);
        write_statics(trace);
        write_objects(trace);
        WRITE_EVENT(trace, ep_heap_events[EP_GC_END], gc_end, .count = 1, .depth = EP_GC_DEPTH_FULL);
        WRITE_EVENT(trace, ep_code_events[EP_RUNDOWN_MODULE], module, .module_id = MODULE_ID,
                    .path = ep_text_of("/app/Bench.dll"));
        ok = ep_nettrace_finish(trace->writer) || ep_fail_errno(error, "cannot write %s", path);
    }
    ok = ok && gcd_output_commit(&file, error);
    gcd_output_abandon(&file);
    ep_nettrace_writer_free(trace->writer);
    return ok;
}

int main(int argc, char **argv)
{
    static maker trace;
    for (size_t i = 0; argc == 4 && shape_at(i); i++)
        if (strcmp(argv[1], shape_at(i)->name) == 0)
            trace.heap = shape_at(i);
    if (!trace.heap || !gcd_parse_count(argv[2], &trace.count, NULL) || trace.count == 0) {
        (void)fputs("usage: make-trace SHAPE OBJECTS FILE\nshapes:", stderr);
        for (size_t i = 0; shape_at(i); i++)
            (void)fprintf(stderr, " %s", shape_at(i)->name);
        (void)fputs("\n", stderr);
        return 2;
    }
    ep_error error;
    if (write_trace(&trace, argv[3], &error))
        return EXIT_SUCCESS;
    (void)fprintf(stderr, "make-trace: %s\n", error.message);
    return EXIT_FAILURE;
}
