#include "tests/fleet/pods.h"

#include "gcdump/heap/code.h"
#include "gcdump/heap/parts.h"
#include "tests/viewer/viewer.h"

#define ITEM_BYTES (UINT64_C(100) * 1024)
#define MEGABYTES(count) ((uint64_t)(count) << 20)

static gcd_node add_list(gcd_builder *builder, const char *root, const char *type, size_t count)
{
    gcd_node array = viewer_object(builder, viewer_static_root(builder, root), NULL, text_of("%s[]", type),
                                   8 * count + 24);
    for (size_t i = 0; i < count; i++)
        viewer_object(builder, array, NULL, type, ITEM_BYTES - 8);
    return array;
}

static void attach_native_leak(gcd_graph *graph, const pod_dump *pod, uint64_t rss)
{
    uint64_t bytes = pod->leaked_native_bytes;
    gcd_parts *parts = test_memory(sizeof *parts);
    gcd_parts_put(parts, GCD_PART_RSS, NULL, rss);
    gcd_parts_put(parts, GCD_PART_MALLOC, GCD_PART_RSS, bytes);
    gcd_parts_put(parts, GCD_PART_OTHER, GCD_PART_RSS, rss - bytes);
    gcd_native_group leak = {.kind = GCD_NATIVE_OF_NOBODY,
                             .name = "text",
                             .blocks = bytes / 65536,
                             .bytes = bytes,
                             .resident_bytes = bytes,
                             .least_size = 65536,
                             .largest_size = 65536,
                             .sample = pod->value ? pod->value : ""};
    gcd_native native = {
        .detail = GCD_NATIVE_UNREFERENCED,
        .remark = "",
        .totals = {.arenas = 1, .used_bytes = bytes, .has_residency = true, .resident_used_bytes = bytes},
        .groups = &leak,
        .group_count = 1};
    require(gcd_parts_attach(parts, &graph->columns, GCD_PARTS_ATTACHMENT));
    ep_buffer *packed = gcd_add_attachment(&graph->columns, GCD_NATIVE_ATTACHMENT);
    require(packed);
    gcd_native_pack(&native, packed);
}

static void attach_version(gcd_graph *graph, const char *version)
{
    ep_buffer *packed = gcd_add_attachment(&graph->columns, GCD_CODE_ATTACHMENT);
    require(packed);
    gcd_module_pack(&(gcd_module){.name = "Shop",
                                  .path = "/app/Shop.dll",
                                  .version = version,
                                  .flags = GCD_MODULE_OWN | GCD_MODULE_ENTRY},
                    packed);
}

const char *save_pod_dump(const char *name, pod_dump pod)
{
    gcd_builder builder = {0};
    add_list(&builder, "Shop.Catalog.Products", "Shop.Product", 40);
    add_list(&builder, "Shop.Inbox.Uploads", "Shop.Upload", pod.uploads);
    gcd_node orders =
        add_list(&builder, "Shop.Archive.Orders", pod.order_type ? pod.order_type : "Shop.Order", pod.orders);
    ep_error error;
    gcd_graph graph;
    require_ok(gcd_builder_finish(&builder, &graph, &error), error);
    gcd_text_column *values = pod.value ? gcd_add_text_column(&graph.columns, GCD_COLUMN_VALUE) : NULL;
    require(!pod.value || (values && gcd_text_column_set(values, orders + 1, pod.value)));
    uint64_t heap = MEGABYTES(8) + (pod.orders + pod.uploads) * ITEM_BYTES;
    gcd_facts facts = {.verdict.completeness = pod.is_incomplete ? GCD_INCOMPLETE : GCD_COMPLETE,
                       .process = {.name = "Shop",
                                   .command_line = "dotnet Shop.dll --password hunter2",
                                   .runtime = ".NET 10.0.1",
                                   .pid = 1,
                                   .runtime_pid = 1,
                                   .start_ticks = pod.start + 1,
                                   .rss_bytes = MEGABYTES(50) + heap + pod.leaked_native_bytes,
                                   .memory_limit_bytes = MEGABYTES(512),
                                   .time_unix_ms = 1767225600000 + pod.minute * MINUTE_MS,
                                   .age_ms = pod.age_minutes * MINUTE_MS},
                       .gc.committed_bytes = heap};
    GCD_SET_TEXT(facts.process.machine, ep_text_of(pod.host));
    if (pod.version)
        attach_version(&graph, pod.version);
    if (pod.leaked_native_bytes)
        attach_native_leak(&graph, &pod, facts.process.rss_bytes);
    plant_file(name, "");
    return viewer_save_graph(&graph, name, &facts);
}

void save_pod_series(const char *folder, pod_dump pod, size_t gain)
{
    uint64_t native_gain = pod.leaked_native_bytes;
    for (int i = 0; i < 3; i++) {
        save_pod_dump(text_of("%s/%s/%d.gcdump", folder, pod.host, (int)pod.minute), pod);
        pod.minute += 15;
        pod.orders += gain;
        pod.leaked_native_bytes += native_gain;
    }
}

void save_leaky_series(size_t leak_count)
{
    for (size_t dump = 1; dump <= 3; dump++) {
        gcd_builder builder = {0};
        for (size_t leak = 0; leak < leak_count; leak++)
            add_list(&builder, text_of("Shop.Feature%zu.Items", leak), text_of("Shop.Item%zu", leak),
                     (50 + leak) * dump);
        gcd_node ring = viewer_object(&builder, viewer_static_root(&builder, "Shop.Ring.Slots"), NULL,
                                      "Shop.Slot[]", 8192);
        for (size_t i = 0; i < 100 * dump; i++)
            viewer_object(&builder, ring, NULL, "Shop.Slot", 10000);
        viewer_save(&builder, text_of("%zu.gcdump", dump), NULL);
    }
}
