/* The events of a heap dump: the CLR's, and the two of our own provider. */
#ifndef EP_HEAP_EVENTS_H
#define EP_HEAP_EVENTS_H

#include "eventpipe/events/event_type.h"

enum {
    EP_KEYWORD_GC = 0x1,
    EP_KEYWORD_TYPE = 0x80000,
    EP_KEYWORD_HEAP_DUMP = 0x100000,    /* Receives dumps. */
    EP_KEYWORD_HEAP_COLLECT = 0x800000, /* Starting a session with it asks for a dump. */
    EP_KEYWORD_TYPE_NAMES = 0x1000000,
    EP_KEYWORDS_HEAP_SNAPSHOT = EP_KEYWORD_GC | EP_KEYWORD_TYPE | EP_KEYWORD_HEAP_DUMP |
                                EP_KEYWORD_HEAP_COLLECT | EP_KEYWORD_TYPE_NAMES,
};

typedef enum ep_heap_event {
    EP_GC_START,      /* ep_gc_start */
    EP_GC_END,        /* ep_gc_end */
    EP_SUSPEND_BEGIN, /* ep_suspend_begin */
    EP_SUSPEND_END,   /* The CLR instance alone, as are the next two. */
    EP_RESTART_BEGIN,
    EP_RESTART_END,
    EP_GEN_AWARE_BEGIN, /* ep_gen_aware */
    EP_GEN_AWARE_END,   /* ep_gen_aware */
    EP_BULK_TYPE,       /* Counted head, ep_type_record */
    EP_BULK_ROOT,       /* Indexed head, ep_root_record */
    EP_BULK_WEAK_TABLE, /* Indexed head, ep_weak_table_record */
    EP_BULK_NODE,       /* Indexed head, ep_node_record */
    EP_BULK_EDGE,       /* Indexed head, ep_edge_record */
    EP_BULK_CCW,        /* Counted head, ep_ccw_record */
    EP_BULK_RCW,        /* Counted head, ep_rcw_record */
    EP_BULK_STATIC,     /* Static head, ep_static_record */
    EP_BULK_FIELD_NAME, /* Ours: counted head, ep_field_name_record */
    EP_DUMP_STATUS,     /* Ours: ep_dump_status */
    EP_HEAP_EVENT_COUNT,
} ep_heap_event;

extern const ep_event_type ep_heap_events[EP_HEAP_EVENT_COUNT];

/* A dump's GC is an induced, blocking one of the oldest generation. */
enum {
    EP_GC_DEPTH_FULL = 2,
    EP_GC_REASON_ALLOCATION = 0,
    EP_GC_REASON_INDUCED = 1,
    EP_GC_TYPE_BLOCKING = 0,
};

typedef struct ep_gc_start {
    uint32_t count, depth, reason, type;
    uint64_t client_sequence;
} ep_gc_start;

EP_INLINE void ep_code_gc_start(ep_codec *codec, ep_gc_start *event)
{
    ep_code_u32(codec, "Count", &event->count);
    if (codec->version == 0) {
        ep_code_u32(codec, "Reason", &event->reason);
        return;
    }
    ep_code_u32(codec, "Depth", &event->depth);
    ep_code_u32(codec, "Reason", &event->reason);
    ep_code_u32(codec, "Type", &event->type);
    ep_code_clr_instance(codec);
    if (codec->version >= 2)
        ep_code_u64(codec, "ClientSequenceNumber", &event->client_sequence);
}

typedef struct ep_gc_end {
    uint32_t count, depth;
} ep_gc_end;

EP_INLINE void ep_code_gc_end(ep_codec *codec, ep_gc_end *event)
{
    ep_code_u32(codec, "Count", &event->count);
    if (codec->version == 0)
        return;
    ep_code_u32(codec, "Depth", &event->depth);
    ep_code_clr_instance(codec);
}

typedef struct ep_suspend_begin {
    uint32_t reason, count;
} ep_suspend_begin;

EP_INLINE void ep_code_suspend_begin(ep_codec *codec, ep_suspend_begin *event)
{
    if (codec->version == 0)
        return;
    ep_code_u32(codec, "Reason", &event->reason);
    ep_code_u32(codec, "Count", &event->count);
    ep_code_clr_instance(codec);
}

typedef struct ep_gen_aware {
    uint32_t count;
} ep_gen_aware;

EP_INLINE void ep_code_gen_aware(ep_codec *codec, ep_gen_aware *event)
{
    ep_code_u32(codec, "Count", &event->count);
    ep_code_clr_instance(codec);
}

/* A bulk event is a head followed by `count` records. */
typedef struct ep_bulk_head {
    uint32_t index; /* Numbers the events of one kind within a dump. Only the indexed heads have it. */
    uint32_t count;
    uint64_t app_domain; /* Only the static head has it. */
} ep_bulk_head;

EP_INLINE bool ep_bulk_is_indexed(ep_heap_event event)
{
    return event == EP_BULK_ROOT || event == EP_BULK_WEAK_TABLE || event == EP_BULK_NODE ||
           event == EP_BULK_EDGE;
}

EP_INLINE void ep_code_bulk_head(ep_codec *codec, ep_heap_event event, ep_bulk_head *head)
{
    if (ep_bulk_is_indexed(event))
        ep_code_u32(codec, "Index", &head->index);
    ep_code_u32(codec, "Count", &head->count);
    if (event == EP_BULK_STATIC)
        ep_code_id(codec, "AppDomainID", &head->app_domain);
    ep_code_clr_instance(codec);
}

enum {
    EP_TYPE_DELEGATE = 0x1,
    EP_TYPE_FINALIZABLE = 0x2,
    EP_TYPE_COM_WRAPPER = 0x4,
    EP_TYPE_ARRAY = 0x8,
    EP_TYPE_NAME_IN_SYMBOLS = 0x10, /* NativeAOT: the module id is an image base, and there is no name. */
};

enum {
    EP_ELEMENT_STRING = 0x0E,
    EP_ELEMENT_CLASS = 0x12,
    EP_ELEMENT_VECTOR = 0x1D,
};

typedef struct ep_type_record {
    uint64_t type_id, module_id;
    uint32_t token, flags;
    uint8_t element_type;
    ep_text name;
    uint32_t argument_count;
    const uint8_t *arguments; /* Type ids, 8 bytes each. */
} ep_type_record;

EP_INLINE void ep_code_type_record(ep_codec *codec, ep_type_record *record)
{
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_id(codec, "ModuleID", &record->module_id);
    ep_code_flags(codec, "TypeNameID", &record->token);
    ep_code_flags(codec, "Flags", &record->flags);
    ep_code_u8(codec, "CorElementType", &record->element_type);
    ep_code_text(codec, "Name", &record->name);
    ep_code_u32(codec, "TypeParameterCount", &record->argument_count);
    ep_code_bytes(codec, "TypeParameters", &record->arguments, (size_t)record->argument_count * 8);
}

enum {
    EP_ROOT_STACK = 0,
    EP_ROOT_FINALIZER = 1,
    EP_ROOT_HANDLE = 2,
    EP_ROOT_OTHER = 3,
};

enum {
    EP_ROOT_PINNING = 0x1,
    EP_ROOT_WEAK = 0x2,
    EP_ROOT_INTERIOR = 0x4,
    EP_ROOT_REF_COUNTED = 0x8,
};

typedef struct ep_root_record {
    uint64_t object;
    uint8_t kind;
    uint32_t flags;
    uint64_t root_id;
} ep_root_record;

EP_INLINE void ep_code_root_record(ep_codec *codec, ep_root_record *record)
{
    ep_code_pointer(codec, "RootedNodeAddress", &record->object);
    ep_code_u8(codec, "GCRootKind", &record->kind);
    ep_code_flags(codec, "GCRootFlag", &record->flags);
    ep_code_pointer(codec, "GCRootID", &record->root_id);
}

typedef struct ep_weak_table_record {
    uint64_t key, value, root_id;
} ep_weak_table_record;

EP_INLINE void ep_code_weak_table_record(ep_codec *codec, ep_weak_table_record *record)
{
    ep_code_pointer(codec, "GCKeyNodeID", &record->key);
    ep_code_pointer(codec, "GCValueNodeID", &record->value);
    ep_code_pointer(codec, "GCRootID", &record->root_id);
}

/* Edges name no source: over the whole dump, each node takes the next edge_count edge records. */
typedef struct ep_node_record {
    uint64_t address, size, type_id, edge_count;
} ep_node_record;

EP_INLINE void ep_code_node_record(ep_codec *codec, ep_node_record *record)
{
    ep_code_pointer(codec, "Address", &record->address);
    ep_code_u64(codec, "Size", &record->size);
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_u64(codec, "EdgeCount", &record->edge_count);
}

typedef struct ep_edge_record {
    uint64_t target;
    uint32_t field_id; /* 0, or the id of an ep_field_name_record in the same dump. */
} ep_edge_record;

EP_INLINE void ep_code_edge_record(ep_codec *codec, ep_edge_record *record)
{
    ep_code_pointer(codec, "Value", &record->target);
    ep_code_u32(codec, "ReferencingFieldID", &record->field_id);
}

EP_INLINE size_t ep_node_record_size(uint8_t pointer_size)
{
    return pointer_size + 3 * sizeof(uint64_t);
}

EP_INLINE size_t ep_edge_record_size(uint8_t pointer_size)
{
    return pointer_size + sizeof(uint32_t);
}

typedef struct ep_ccw_record {
    uint64_t root_id, object, type_id, unknown;
    uint32_t ref_count, pegged_ref_count, flags;
} ep_ccw_record;

EP_INLINE void ep_code_ccw_record(ep_codec *codec, ep_ccw_record *record)
{
    ep_code_id(codec, "GCRootID", &record->root_id);
    ep_code_id(codec, "ObjectID", &record->object);
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_id(codec, "IUnknown", &record->unknown);
    ep_code_u32(codec, "RefCount", &record->ref_count);
    ep_code_u32(codec, "PeggedRefCount", &record->pegged_ref_count);
    ep_code_flags(codec, "Flags", &record->flags);
}

typedef struct ep_rcw_record {
    uint64_t object, type_id, unknown, vtable;
    uint32_t ref_count, flags;
} ep_rcw_record;

EP_INLINE void ep_code_rcw_record(ep_codec *codec, ep_rcw_record *record)
{
    ep_code_id(codec, "ObjectID", &record->object);
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_id(codec, "IUnknown", &record->unknown);
    ep_code_id(codec, "VTable", &record->vtable);
    ep_code_u32(codec, "RefCount", &record->ref_count);
    ep_code_flags(codec, "Flags", &record->flags);
}

enum {
    EP_STATIC_THREAD_LOCAL = 0x1
};

/* CoreCLR gives the type of the object; our hosts give the type that declares the field. */
typedef struct ep_static_record {
    uint64_t root_id, object, type_id;
    uint32_t flags;
    ep_text field_name;
} ep_static_record;

EP_INLINE void ep_code_static_record(ep_codec *codec, ep_static_record *record)
{
    ep_code_id(codec, "GCRootID", &record->root_id);
    ep_code_id(codec, "ObjectID", &record->object);
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_flags(codec, "Flags", &record->flags);
    ep_code_text(codec, "FieldName", &record->field_name);
}

/* Ids count up from 1 within a dump. The name is bare ("Tick"), without its type. */
typedef struct ep_field_name_record {
    uint32_t field_id;
    ep_text name;
} ep_field_name_record;

EP_INLINE void ep_code_field_name_record(ep_codec *codec, ep_field_name_record *record)
{
    ep_code_u32(codec, "FieldID", &record->field_id);
    ep_code_text(codec, "Name", &record->name);
}

/* The last event before a whole dump's GCEnd. A failed dump has a reason here, and no GCEnd. */
typedef struct ep_dump_status {
    uint32_t gc_count; /* As in GCStart. */
    uint32_t failed;
    uint64_t nodes, bytes, edges, roots, statics, weak_table_entries; /* The records that were sent. */
    uint64_t pause_ns;
    ep_text reason;
} ep_dump_status;

EP_INLINE void ep_code_dump_status(ep_codec *codec, ep_dump_status *event)
{
    ep_code_u32(codec, "Count", &event->gc_count);
    ep_code_u32(codec, "Failed", &event->failed);
    ep_code_u64(codec, "Nodes", &event->nodes);
    ep_code_u64(codec, "Bytes", &event->bytes);
    ep_code_u64(codec, "Edges", &event->edges);
    ep_code_u64(codec, "Roots", &event->roots);
    ep_code_u64(codec, "Statics", &event->statics);
    ep_code_u64(codec, "WeakTableEntries", &event->weak_table_entries);
    ep_code_u64(codec, "PauseNanoseconds", &event->pause_ns);
    ep_code_text(codec, "Reason", &event->reason);
}

#endif
