#include "eventpipe/events/heap_events.h"

#define DEFINE_BULK_LISTER(event, record)                                 \
    static void list_##record##s(ep_codec *codec)                         \
    {                                                                     \
        ep_bulk_head head = {0};                                          \
        ep_code_bulk_head(codec, event, &head);                           \
        for (uint32_t i = 0; i < head.count && ep_codec_ok(codec); i++) { \
            ep_##record fields = {0};                                     \
            ep_code_##record(codec, &fields);                             \
        }                                                                 \
    }

EP_DEFINE_FIELD_LISTER(gc_start)
EP_DEFINE_FIELD_LISTER(gc_end)
EP_DEFINE_FIELD_LISTER(suspend_begin)
EP_DEFINE_FIELD_LISTER(gen_aware)
EP_DEFINE_FIELD_LISTER(dump_status)
EP_DEFINE_FIELD_LISTER(dump_facts)
EP_DEFINE_FIELD_LISTER(dump_progress)
DEFINE_BULK_LISTER(EP_BULK_TYPE, type_record)
DEFINE_BULK_LISTER(EP_BULK_ROOT, root_record)
DEFINE_BULK_LISTER(EP_BULK_WEAK_TABLE, weak_table_record)
DEFINE_BULK_LISTER(EP_BULK_NODE, node_record)
DEFINE_BULK_LISTER(EP_BULK_EDGE, edge_record)
DEFINE_BULK_LISTER(EP_BULK_CCW, ccw_record)
DEFINE_BULK_LISTER(EP_BULK_RCW, rcw_record)
DEFINE_BULK_LISTER(EP_BULK_STATIC, static_record)
DEFINE_BULK_LISTER(EP_BULK_FIELD_NAME, field_name_record)
DEFINE_BULK_LISTER(EP_BULK_TYPE_ROLE, type_role_record)
DEFINE_BULK_LISTER(EP_BULK_ROOT_LABEL, root_label_record)
DEFINE_BULK_LISTER(EP_BULK_WEAK_EDGE, weak_edge_record)
DEFINE_BULK_LISTER(EP_BULK_GENERATION, generation_record)
DEFINE_BULK_LISTER(EP_BULK_GENERATION_RUN, generation_run_record)
DEFINE_BULK_LISTER(EP_BULK_TEXT, text_record)

static void list_instance(ep_codec *codec)
{
    ep_code_clr_instance(codec);
}

#define EVENT(provider, name, id, version, keywords, lister)                  \
    {                                                                         \
        provider, name, id, version, EP_LEVEL_INFORMATIONAL, keywords, lister \
    }
#define GC_EVENT(name, id, version, lister) \
    EVENT(EP_RUNTIME_PROVIDER, name, id, version, EP_KEYWORD_GC, lister)
#define DUMP_EVENT(name, id, lister) EVENT(EP_RUNTIME_PROVIDER, name, id, 0, EP_KEYWORD_HEAP_DUMP, lister)
#define OWN_EVENT(name, id, lister) EVENT(EP_GCDUMP_PROVIDER, name, id, 0, 0, lister)

const ep_event_type ep_heap_events[EP_HEAP_EVENT_COUNT] = {
    [EP_GC_START] = GC_EVENT("GCStart", 1, 2, list_gc_start),
    [EP_GC_END] = GC_EVENT("GCEnd", 2, 1, list_gc_end),
    [EP_SUSPEND_BEGIN] = GC_EVENT("GCSuspendEEBegin", 9, 1, list_suspend_begin),
    [EP_SUSPEND_END] = GC_EVENT("GCSuspendEEEnd", 8, 1, list_instance),
    [EP_RESTART_BEGIN] = GC_EVENT("GCRestartEEBegin", 7, 1, list_instance),
    [EP_RESTART_END] = GC_EVENT("GCRestartEEEnd", 3, 1, list_instance),
    [EP_GEN_AWARE_BEGIN] = DUMP_EVENT("GenAwareBegin", 206, list_gen_aware),
    [EP_GEN_AWARE_END] = DUMP_EVENT("GenAwareEnd", 207, list_gen_aware),
    [EP_BULK_TYPE] = EVENT(EP_RUNTIME_PROVIDER, "BulkType", 15, 0, EP_KEYWORD_TYPE, list_type_records),
    [EP_BULK_ROOT] = DUMP_EVENT("GCBulkRootEdge", 16, list_root_records),
    [EP_BULK_WEAK_TABLE] =
        DUMP_EVENT("GCBulkRootConditionalWeakTableElementEdge", 17, list_weak_table_records),
    [EP_BULK_NODE] = DUMP_EVENT("GCBulkNode", 18, list_node_records),
    [EP_BULK_EDGE] = DUMP_EVENT("GCBulkEdge", 19, list_edge_records),
    [EP_BULK_CCW] = DUMP_EVENT("GCBulkRootCCW", 36, list_ccw_records),
    [EP_BULK_RCW] = DUMP_EVENT("GCBulkRCW", 37, list_rcw_records),
    [EP_BULK_STATIC] = DUMP_EVENT("GCBulkRootStaticVar", 38, list_static_records),
    [EP_BULK_FIELD_NAME] = OWN_EVENT("BulkFieldName", 1, list_field_name_records),
    [EP_DUMP_STATUS] = OWN_EVENT("DumpStatus", 2, list_dump_status),
    [EP_BULK_TYPE_ROLE] = OWN_EVENT("BulkTypeRole", 3, list_type_role_records),
    [EP_BULK_ROOT_LABEL] = OWN_EVENT("BulkRootLabel", 4, list_root_label_records),
    [EP_BULK_WEAK_EDGE] = OWN_EVENT("BulkWeakEdge", 5, list_weak_edge_records),
    [EP_BULK_GENERATION] = OWN_EVENT("BulkGeneration", 6, list_generation_records),
    [EP_BULK_GENERATION_RUN] = OWN_EVENT("BulkGenerationRun", 7, list_generation_run_records),
    [EP_BULK_TEXT] = OWN_EVENT("BulkText", 8, list_text_records),
    [EP_DUMP_FACTS] = OWN_EVENT("DumpFacts", 9, list_dump_facts),
    [EP_DUMP_PROGRESS] = OWN_EVENT("DumpProgress", 10, list_dump_progress),
};
