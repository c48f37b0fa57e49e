#include "tests/analysis/heaps.h"

#include "eventpipe/base/buffer.h"
#include "gcdump/sources/load.h"

sketch *sketch_new(void)
{
    sketch *heap = test_memory(sizeof *heap);
    gcd_builder *builder = &heap->builder;
    gcd_node root = gcd_builder_group(builder, GCD_NO_NODE, "[.NET Roots]");
    gcd_node others = gcd_builder_group(builder, root, "[other roots]");
    heap->locals = gcd_builder_group(builder, root, "[local vars]");
    heap->handles = gcd_builder_group(builder, others, "[strong Handles]");
    heap->finalizer = gcd_builder_group(builder, others, "[finalizer Handles]");
    heap->dependent = gcd_builder_group(builder, others, "[Dependent Handles]");
    heap->statics = gcd_builder_group(builder, root, "[static vars]");
    heap->next_address = 0x1000;
    return heap;
}

static const char *module_of(const char *type)
{
    static const char *const modules[][2] = {{"System.", "/lib/System.Private.CoreLib.dll"},
                                             {"Microsoft.", "/lib/Microsoft.dll"},
                                             {"Npgsql.", "/app/Npgsql.dll"},
                                             {"Newtonsoft.", "/app/Newtonsoft.dll"},
                                             {"Grpc.", "/app/Grpc.dll"},
                                             {"Castle.", "/app/Castle.dll"},
                                             {"StackExchange.", "/app/StackExchange.dll"},
                                             {"Pipelines.", "/app/Microsoft.Pipelines.dll"},
                                             {"SQLitePCL.", "/app/SQLitePCL.dll"}};
    for (size_t i = 0; i < EP_COUNT_OF(modules); i++)
        if (strncmp(type, modules[i][0], strlen(modules[i][0])) == 0)
            return modules[i][1];
    return "/app/App.dll";
}

gcd_node sketch_object(sketch *heap, gcd_node holder, const char *type, uint64_t size)
{
    const char *colon = strchr(type, ':');
    uint32_t field = GCD_FIELD_NONE;
    if (colon) {
        char name[64];
        (void)snprintf(name, sizeof name, "%.*s", (int)(colon - type), type);
        field = gcd_builder_field(&heap->builder, name);
        type = colon + 1;
    }
    const char *module = module_of(type);
    uint32_t index = gcd_builder_type(&heap->builder, type, module, GCD_TYPE_OBJECT);
    gcd_node node = gcd_builder_node(&heap->builder, index, size, heap->next_address);
    heap->next_address += (size + 7) / 8 * 8;
    if (holder != GCD_NO_NODE)
        gcd_builder_edge(&heap->builder, holder, node, field);
    return node;
}

void sketch_link(sketch *heap, gcd_node from, gcd_node to)
{
    gcd_builder_edge(&heap->builder, from, to, GCD_FIELD_NONE);
}

gcd_node sketch_static(sketch *heap, const char *name)
{
    return gcd_builder_group(&heap->builder, heap->statics, text_of("[static var %s]", name));
}

gcd_node sketch_list(sketch *heap, gcd_node holder, const char *item_type, size_t count)
{
    gcd_node list =
        sketch_object(heap, holder, text_of("System.Collections.Generic.List<%s>", item_type), 32);
    gcd_node array = sketch_object(heap, list, text_of("%s[]", item_type), 24 + 8 * count);
    for (size_t i = 0; i < count; i++)
        sketch_object(heap, array, item_type, 100);
    return array;
}

static void release_graph(void *graph)
{
    gcd_graph_free(graph);
}

const gcd_graph *sketch_graph(sketch *heap)
{
    ep_error error;
    gcd_graph *graph = test_memory(sizeof *graph);
    require_ok(gcd_builder_finish(&heap->builder, graph, &error), error);
    return at_test_end(release_graph, graph);
}

static const char *write_sketch(sketch *heap, gcd_completeness completeness)
{
    static unsigned files;
    ep_error error;
    heap->facts.verdict.completeness = completeness;
    const char *path = scratch(text_of("%u.gcdump", ++files));
    require_ok(gcd_write_graph(sketch_graph(heap), &heap->facts, path, &error), error);
    return path;
}

const char *sketch_file(sketch *heap)
{
    return write_sketch(heap, GCD_COMPLETE);
}

const char *sketch_incomplete_file(sketch *heap)
{
    return write_sketch(heap, GCD_INCOMPLETE);
}

const char *steps_text(const json_t *row)
{
    ep_buffer text = {0};
    const json_t *steps = member(row, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++) {
        const json_t *step = json_array_get(steps, i);
        const char *field = i > 0 ? json_string_value(member(step, "field")) : NULL;
        ep_buffer_printf(&text, "%s%s%s%s", i ? " > " : "", text_member(step, "type"), field ? "." : "",
                         field ? field : "");
    }
    return at_test_end(free, ep_buffer_take_string(&text));
}

void assert_fits(const char *text, size_t width)
{
    while (*text) {
        size_t length = strcspn(text, "\n");
        if (length > width)
            test_fail("a line is %zu columns wide: %.*s", length, (int)length, text);
        text += length + (text[length] == '\n');
    }
}
