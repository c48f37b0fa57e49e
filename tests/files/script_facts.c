/* Scripted dumps that say more than their graph. */
#include "eventpipe/events/gc_events.h"
#include "tests/files/script.h"

static void add_defined_type(script *trace, uint64_t id, uint32_t token, uint32_t flags, const char *name)
{
    SCRIPT_RECORD(trace, EP_BULK_TYPE, type, .type_id = id, .module_id = SCRIPT_MODULE, .token = token,
                  .flags = flags, .name = ep_text_of(name));
}

static void add_gc_figures(script *trace)
{
    static const ep_event_type stats = {
        .provider = EP_RUNTIME_PROVIDER, .id = EP_ID_GC_HEAP_STATS, .version = 2};
    static const ep_event_type history = {
        .provider = EP_RUNTIME_PROVIDER, .id = EP_ID_GC_PER_HEAP_HISTORY, .version = 3};
    static const ep_event_type dynamic = {.provider = EP_RUNTIME_PROVIDER, .id = EP_ID_GC_DYNAMIC};
    SCRIPT_EVENT(trace, dynamic, committed_usage, ep_text_of(EP_COMMITTED_USAGE), {9000, 100, 20, 3, 0});
    SCRIPT_EVENT(trace, dynamic, committed_usage, ep_text_of(EP_COMMITTED_USAGE), {5000});
    SCRIPT_EVENT(trace, stats, heap_stats, {100, 200, 3000, 4000, 50}, .handles = 77);
    for (int heap = 0; heap < 2; heap++) {
        ep_buffer *out = script_add(trace, &history).out;
        uint64_t generations[EP_CLR_GENERATIONS][10] = {[3] = {[4] = 1000, [5] = 24}};
        ep_buffer_put(out, (const uint8_t[2 + 7 * 8 + 6 * 4]){0}, 2 + 7 * 8 + 6 * 4);
        ep_buffer_u32(out, EP_CLR_GENERATIONS);
        ep_buffer_put(out, generations, sizeof generations);
    }
}

void script_coreclr_dump(script *trace)
{
    script_begin_dump(trace);
    add_defined_type(trace, 0x10, 0x2000000, EP_TYPE_ARRAY, "System.Object[]");
    add_defined_type(trace, 0x20, 0x2000005, 0, "Child");
    add_defined_type(trace, 0x30, 0x2000009, EP_TYPE_FINALIZABLE, "Child");
    add_defined_type(trace, 0x40, 0x2000011, 0, "System.Reflection.LoaderAllocator");
    add_defined_type(trace, 0x50, 0x2000012, EP_TYPE_DELEGATE, "System.Action");
    script_root(trace, 0x1000, EP_ROOT_HANDLE, EP_ROOT_PINNING);
    SCRIPT_RECORD(trace, EP_BULK_ROOT, root, .object = 0x4000, .kind = EP_ROOT_STACK, .root_id = 0x77);
    SCRIPT_RECORD(trace, EP_BULK_STATIC, static, 0x1010, 0x2000, 0x20, .field_name = ep_text_of("Items"));
    SCRIPT_RECORD(trace, EP_BULK_STATIC, static, 0x1018, 0x2100, 0x30, .field_name = ep_text_of("Items"));
    SCRIPT_RECORD(trace, EP_BULK_STATIC, static, 0x3110, 0x2200, 0x30, .field_name = ep_text_of("Table"));

    script_node(trace, 0x1000, 0x10, 56, 3);
    script_edge(trace, 0x2000, 0);
    script_edge(trace, 0x2100, 0);
    script_edge(trace, 0x2A00, 0);
    script_node(trace, 0x2000, 0x20, 24, 0);
    script_node(trace, 0x2100, 0x30, 40, 0);
    script_node(trace, 0x2200, 0x30, 2000, 0);
    script_node(trace, 0x2A00, 0x20, 24, 0);
    script_node(trace, 0x3000, 0x40, 48, 1);
    script_edge(trace, 0x3100, 0);
    script_node(trace, 0x3100, 0x10, 32, 1);
    script_edge(trace, 0x2200, 0);
    script_node(trace, 0x4000, 0x50, 64, 1);
    script_edge(trace, 0x3000, 0);
    add_gc_figures(trace);
    script_end_dump(trace);
}

void script_host_dump(script *trace)
{
    script_begin_dump(trace);
    add_defined_type(trace, 0x10, 0, 0, "<session>");
    add_defined_type(trace, 0x20, 0, 0, "dict");
    add_defined_type(trace, 0x30, 0, 0, "str");
    SCRIPT_RECORD(trace, EP_BULK_TYPE_ROLE, type_role, 0x20, EP_ROLE_COLLECTION);
    SCRIPT_RECORD(trace, EP_BULK_TYPE_ROLE, type_role, 0x30, EP_ROLE_DATA);
    SCRIPT_RECORD(trace, EP_BULK_ROOT_LABEL, root_label, 1, EP_LABEL_UNCERTAIN, 12,
                  .thread_name = ep_text_of("worker"));
    SCRIPT_RECORD(trace, EP_BULK_ROOT_LABEL, root_label, 2, .name = ep_text_of("interned strings"));
    SCRIPT_RECORD(trace, EP_BULK_ROOT, root, .object = 0x1040, .kind = EP_ROOT_STACK, .root_id = 1);
    SCRIPT_RECORD(trace, EP_BULK_ROOT, root, .object = 0x1080, .kind = EP_ROOT_OTHER, .root_id = 2);
    script_static(trace, 0x1000, 0, "sessions");
    SCRIPT_RECORD(trace, EP_BULK_FIELD_NAME, field_name, 1, ep_text_of("user"));

    script_node(trace, 0x1080, 0x30, 32, 0);
    script_node(trace, 0x1040, 0x10, 48, 1);
    script_edge(trace, 0x1080, 1 | EP_EDGE_INTERIOR);
    script_node(trace, 0x1000, 0x20, 64, 1);
    script_edge(trace, 0x1040, 0);
    SCRIPT_RECORD(trace, EP_BULK_TEXT, text, 0x1080, EP_TEXT_CUT, ep_text_of("größe"));
    SCRIPT_RECORD(trace, EP_BULK_GENERATION, generation, 0, 100, 32, ep_text_of("new"));
    SCRIPT_RECORD(trace, EP_BULK_GENERATION, generation, 2, .live_bytes = 112);
    SCRIPT_RECORD(trace, EP_BULK_GENERATION_RUN, generation_run, 0, 0);
    SCRIPT_RECORD(trace, EP_BULK_GENERATION_RUN, generation_run, 1, 2);
    SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_FACTS], dump_facts, .committed_bytes = 4096,
                 .free_bytes = 3000, .host = ep_text_of("guile"), .note = ep_text_of("walked in place"));
    SCRIPT_EVENT(trace, ep_heap_events[EP_DUMP_STATUS], dump_status, .gc_count = trace->gc_count, .nodes = 3,
                 .bytes = 144, .edges = 2, .roots = 2, .statics = 1);
    script_end_dump(trace);
}
