#include "tests/files/seeds.h"

#include <stdio.h>
#include <unistd.h>

#include "tests/files/builder.h"
#include "tests/files/foreign_dump.h"
#include "tests/files/graphs.h"

/* Version 4 lists arrays only in a tag, with wider numbers than version 6. Frees `inner`. */
static void put_field(ep_buffer *out, bool is_6, const char *name, uint32_t code, ep_buffer *inner)
{
    ep_buffer field = {0};
    if (is_6) {
        ep_buffer_varint(&field, strlen(name));
        ep_buffer_string(&field, name);
    } else {
        ep_buffer_utf16(&field, ep_text_of(name));
        ep_buffer_u16(&field, 0);
    }
    ep_buffer_put(&field, &code, is_6 ? 1 : 4);
    ep_buffer_put(&field, inner->bytes, inner->size);
    ep_buffer_put(out, &(uint32_t){(uint32_t)field.size + (is_6 ? 0 : 4)}, is_6 ? 2 : 4);
    ep_buffer_put(out, field.bytes, field.size);
    ep_buffer_free(&field);
    ep_buffer_free(inner);
}

void script_described_event(script *trace)
{
    static const ep_event_type type = {.provider = "Described-Source", .name = "Sample", .id = 9, .level = 4};
    bool is_6 = trace->version == 6;
    ep_buffer list = {0}, inner = {0}, none = {0};
    ep_buffer_put(&list, &(uint32_t){4}, is_6 ? 2 : 4);
    put_field(&list, is_6, "Count", 9, &none);
    ep_buffer_put(&inner, &(uint32_t){2}, is_6 ? 2 : 4);
    put_field(&inner, is_6, "X", 8, &none);
    put_field(&inner, is_6, "Y", 14, &none);
    put_field(&list, is_6, "Point", 1, &inner);
    ep_buffer_put(&inner, &(uint32_t){10}, is_6 ? 1 : 4);
    put_field(&list, is_6, "Items", 19, &inner);
    put_field(&list, is_6, "Name", 18, &none);
    if (!is_6) {
        ep_buffer_u32(&trace->description, 0);
        ep_buffer_u32(&trace->description, (uint32_t)list.size);
        ep_buffer_u8(&trace->description, 2);
    }
    ep_buffer_put(&trace->description, list.bytes, list.size);
    ep_buffer_free(&list);

    ep_buffer *payload = script_add(trace, &type).out;
    ep_buffer_u32(payload, (uint32_t)-5);
    ep_buffer_u16(payload, 1);
    ep_buffer_put(payload, &(double){2.5}, sizeof(double));
    ep_buffer_u16(payload, 2);
    ep_buffer_put(payload, (const uint32_t[]){7, 8}, 2 * sizeof(uint32_t));
    ep_buffer_utf16(payload, ep_text_of("héllo"));
    ep_buffer_u16(payload, 0);
    trace->events[trace->event_count - 1].frame_count = 3;
}

typedef struct seed_path {
    char text[4096];
} seed_path;

static seed_path path_of(const char *folder, size_t number)
{
    seed_path path;
    (void)snprintf(path.text, sizeof path.text, "%s/seed-%zu", folder, number);
    return path;
}

/* Frees the bytes. */
static bool save(const char *folder, size_t number, ep_buffer bytes)
{
    FILE *file = fopen(path_of(folder, number).text, "wb");
    bool ok = file && fwrite(bytes.bytes, 1, bytes.size, file) == bytes.size;
    ep_buffer_free(&bytes);
    return file && fclose(file) == 0 && ok;
}

static ep_buffer trace_seed(size_t number)
{
    script *trace = script_new();
    trace->version = number % 2 ? 6 : 4;
    trace->pointer_size = number / 2 == 1 ? 4 : 8;
    trace->plain_headers = number / 2 == 2;
    trace->batch_size = number < 2 ? 100 : 3;
    script_described_event(trace);
    if (number < 8)
        script_sample_dump(trace, true);
    else
        (number % 2 ? script_host_dump : script_coreclr_dump)(trace);
    if (number / 2 == 3) {
        script_begin_dump(trace);
        script_node(trace, 0x1003, 0x99, 24, 1);
        script_edge(trace, 0x5000, 0);
        SCRIPT_RECORD(trace, EP_BULK_CCW, ccw, .object = 0x1003, .unknown = 0x77);
        SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .gc_count = 2, .nodes = 1,
                     .bytes = 24, .edges = 1);
        script_end_dump(trace);
        script_find(trace, EP_BULK_EDGE, 0)->is_lost = true;
    }
    ep_buffer bytes = script_bytes(trace);
    script_free(trace);
    return bytes;
}

size_t write_trace_seeds(const char *folder)
{
    const size_t count = 10;
    for (size_t i = 0; i < count; i++)
        if (!save(folder, i, trace_seed(i)))
            return 0;
    return count;
}

static bool write_converted_seed(const char *path, size_t number)
{
    ep_buffer trace = trace_seed(number);
    int fd = memory_file(trace.bytes, trace.size);
    gcd_conversion conversion;
    bool ok = gcd_convert_descriptor(fd, path, NULL, &conversion, NULL);
    close(fd);
    ep_buffer_free(&trace);
    return ok;
}

/* A static event with a chain of handlers, for the analysis to find. */
static bool write_leaking_seed(const char *path)
{
    gcd_builder builder = {0};
    gcd_node statics = gcd_builder_group(&builder, gcd_builder_group(&builder, GCD_NO_NODE, "[.NET Roots]"),
                                         "[static vars]");
    gcd_node last = gcd_builder_group(&builder, statics, "[static var App.Clock.Tick]");
    gcd_node array = gcd_builder_node(
        &builder, gcd_builder_type(&builder, "System.Object[]", NULL, GCD_TYPE_OBJECT), 400, 8);
    gcd_builder_edge(&builder, last, array, GCD_FIELD_NONE);
    for (uint64_t i = 0; i < 48; i++) {
        uint32_t type = gcd_builder_type(&builder, i % 2 ? "App.Page" : "System.EventHandler", "App.dll",
                                         GCD_TYPE_OBJECT);
        gcd_node node = gcd_builder_node(&builder, type, i % 2 ? 200000 : 64, 16 + 8 * i);
        gcd_builder_edge(&builder, last, node, gcd_builder_field(&builder, i % 2 ? "target" : "next"));
        if (i % 2 == 0)
            gcd_builder_edge(&builder, array, node, GCD_FIELD_NONE);
        last = node;
    }
    gcd_graph graph;
    bool ok = gcd_builder_finish(&builder, &graph, NULL) && gcd_write_graph(&graph, NULL, path, NULL);
    gcd_graph_free(&graph);
    return ok;
}

size_t write_gcdump_seeds(const char *folder)
{
    static const foreign_dump others[] = {
        {.version = 10, .least_reader = 8, .writer = "dotnet-gcdump"},
        {.version = 9,
         .is_32_bit = true,
         .is_sampled = true,
         .has_segments = true,
         .has_unknown_fields = true},
        {.version = 10, .module_size_width = 4},
        {.version = 10, .module_size_width = 8},
    };
    bool ok = write_converted_seed(path_of(folder, 0).text, 0) &&
              write_converted_seed(path_of(folder, 2).text, 8) &&
              write_converted_seed(path_of(folder, 3).text, 9) && write_leaking_seed(path_of(folder, 1).text);
    for (size_t i = 0; i < EP_COUNT_OF(others) && ok; i++)
        ok = save(folder, 4 + i, foreign_dump_bytes(&others[i]));
    return ok ? 4 + EP_COUNT_OF(others) : 0;
}
