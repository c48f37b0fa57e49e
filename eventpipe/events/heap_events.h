/* The events of a heap dump: the CLR's, and those of our own provider, which stock tools ignore. */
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

/* Of EP_GCDUMP_PROVIDER. A session that receives a dump gets the objects' texts only with this keyword. */
enum {
    EP_KEYWORD_VALUES = 0x1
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
    /* The rest are ours. */
    EP_BULK_FIELD_NAME,     /* Counted head, ep_field_name_record */
    EP_DUMP_STATUS,         /* ep_dump_status */
    EP_BULK_TYPE_ROLE,      /* Counted head, ep_type_role_record */
    EP_BULK_ROOT_LABEL,     /* Counted head, ep_root_label_record */
    EP_BULK_WEAK_EDGE,      /* Counted head, ep_weak_edge_record */
    EP_BULK_GENERATION,     /* Counted head, ep_generation_record */
    EP_BULK_GENERATION_RUN, /* Counted head, ep_generation_run_record */
    EP_BULK_TEXT,           /* Counted head, ep_text_record */
    EP_DUMP_FACTS,          /* ep_dump_facts */
    EP_DUMP_PROGRESS,       /* ep_dump_progress */
    EP_HEAP_EVENT_COUNT,
} ep_heap_event;

extern const ep_event_type ep_heap_events[EP_HEAP_EVENT_COUNT];

EP_INLINE bool ep_heap_event_is_ours(ep_heap_event event)
{
    return event >= EP_BULK_FIELD_NAME && event < EP_HEAP_EVENT_COUNT;
}

EP_INLINE bool ep_heap_event_is_bulk(ep_heap_event event)
{
    return event >= EP_BULK_TYPE && event <= EP_BULK_TEXT && event != EP_DUMP_STATUS;
}

/* A dump's GC is an induced, blocking one of the oldest generation. */
enum {
    EP_GC_DEPTH_FULL = 2,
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

/* The top bits of an edge's field id, from our hosts. The target is always the start of an object. */
#define EP_EDGE_UNCERTAIN 0x80000000U /* A raw word, which may only look like a reference. */
#define EP_EDGE_INTERIOR 0x40000000U  /* It pointed past the target's start. */
#define EP_EDGE_FIELD_MASK 0x3FFFFFFFU

typedef struct ep_edge_record {
    uint64_t target;
    uint32_t field_id; /* Under the mask: 0, or the id of an ep_field_name_record in the same dump. */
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

/* CoreCLR gives the type of the object; our hosts give the type that declares the field, or 0 for a
 * variable that belongs to no type. */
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
    uint64_t pause_ns;                                                /* How long the world was stopped. */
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

typedef enum ep_type_role {
    EP_ROLE_UNSTATED = 0,    /* Never sent. */
    EP_ROLE_PROGRAM = 1,     /* The program's own, however it is spelled. */
    EP_ROLE_BUILT_IN = 2,    /* The language's or its standard library's. */
    EP_ROLE_COLLECTION = 3,  /* A built-in container, or a part of one such as its table or its nodes. */
    EP_ROLE_DATA = 4,        /* A built-in value, such as a string, a number or a buffer. */
    EP_ROLE_BOOKKEEPING = 5, /* The collector's own. */
} ep_type_role;

typedef struct ep_type_role_record {
    uint64_t type_id;
    uint32_t role; /* An ep_type_role. Readers take one that they do not know as unstated. */
} ep_type_role_record;

EP_INLINE void ep_code_type_role_record(ep_codec *codec, ep_type_role_record *record)
{
    ep_code_id(codec, "TypeID", &record->type_id);
    ep_code_u32(codec, "Role", &record->role);
}

enum {
    EP_LABEL_UNCERTAIN = 0x1 /* A raw word, as from a conservative scan. */
};

/* Says more of all the root and static records that have this root_id. Labels count up from 1 within a dump,
 * and two may be alike. A root with no label has the root_id 0. */
typedef struct ep_root_label_record {
    uint64_t root_id;
    uint32_t flags;
    uint64_t thread_id;  /* The kernel's, or 0. */
    ep_text thread_name; /* May be empty. */
    ep_text name;        /* Of a root that is no static, such as "interned strings". May be empty. */
} ep_root_label_record;

EP_INLINE void ep_code_root_label_record(ep_codec *codec, ep_root_label_record *record)
{
    ep_code_id(codec, "GCRootID", &record->root_id);
    ep_code_flags(codec, "Flags", &record->flags);
    ep_code_u64(codec, "ThreadID", &record->thread_id);
    ep_code_text(codec, "ThreadName", &record->thread_name);
    ep_code_text(codec, "Name", &record->name);
}

/* A reference that keeps nothing alive, and so is in no GCBulkEdge. Its target may be missing from the dump.
 */
typedef struct ep_weak_edge_record {
    uint64_t source, target;
    uint32_t field_id; /* As in ep_edge_record. */
} ep_weak_edge_record;

EP_INLINE void ep_code_weak_edge_record(ep_codec *codec, ep_weak_edge_record *record)
{
    ep_code_pointer(codec, "Source", &record->source);
    ep_code_pointer(codec, "Target", &record->target);
    ep_code_u32(codec, "ReferencingFieldID", &record->field_id);
}

#define EP_MAX_GENERATIONS 8

typedef struct ep_generation_record {
    uint8_t generation;  /* Below EP_MAX_GENERATIONS. 0 is the youngest. */
    uint64_t bytes;      /* With its free space; 0 if the host does not know. */
    uint64_t live_bytes; /* Of its objects in this dump. */
    ep_text name;        /* May be empty. */
} ep_generation_record;

EP_INLINE void ep_code_generation_record(ep_codec *codec, ep_generation_record *record)
{
    ep_code_u8(codec, "Generation", &record->generation);
    ep_code_u64(codec, "Bytes", &record->bytes);
    ep_code_u64(codec, "LiveBytes", &record->live_bytes);
    ep_code_text(codec, "Name", &record->name);
}

/* The generation of the node records from this ordinal up to the next run's, or to the end. The ordinals
 * ascend. Nodes before the first run have no generation. */
typedef struct ep_generation_run_record {
    uint64_t first_node;
    uint8_t generation;
} ep_generation_run_record;

EP_INLINE void ep_code_generation_run_record(ep_codec *codec, ep_generation_run_record *record)
{
    ep_code_u64(codec, "FirstNode", &record->first_node);
    ep_code_u8(codec, "Generation", &record->generation);
}

enum {
    EP_TEXT_CUT = 0x1 /* Only its start is here. */
};

/* A short text for an object, such as a string's start. They come in the order of the nodes, at most one
 * each.
 */
typedef struct ep_text_record {
    uint64_t object;
    uint8_t flags;
    ep_text text;
} ep_text_record;

EP_INLINE void ep_code_text_record(ep_codec *codec, ep_text_record *record)
{
    ep_code_pointer(codec, "Address", &record->object);
    ep_code_u8(codec, "Flags", &record->flags);
    ep_code_text(codec, "Text", &record->text);
}

enum {
    EP_DUMP_FORKED = 0x1,      /* A forked copy of the process was walked. */
    EP_DUMP_FROM_INSIDE = 0x2, /* The process wrote the trace itself, with no client. */
    EP_DUMP_HAS_VALUES = 0x4,  /* Texts were asked for. */
};

/* Once in each whole dump, before DumpStatus. */
typedef struct ep_dump_facts {
    uint32_t gc_count; /* As in GCStart. */
    uint32_t flags;
    uint64_t
        committed_bytes; /* What the collector holds of the system's memory; 0 if the host does not say. */
    uint64_t free_bytes; /* The part of that which holds no object. */
    uint64_t walk_ns;    /* Longer than the pause if a copy was walked. */
    ep_text host;        /* As the host names itself: "mono". */
    ep_text note;        /* For the user, or empty: "walked in place, because ...". */
} ep_dump_facts;

EP_INLINE void ep_code_dump_facts(ep_codec *codec, ep_dump_facts *event)
{
    ep_code_u32(codec, "Count", &event->gc_count);
    ep_code_flags(codec, "Flags", &event->flags);
    ep_code_u64(codec, "CommittedBytes", &event->committed_bytes);
    ep_code_u64(codec, "FreeBytes", &event->free_bytes);
    ep_code_u64(codec, "WalkNanoseconds", &event->walk_ns);
    ep_code_text(codec, "Host", &event->host);
    ep_code_text(codec, "Note", &event->note);
}

/* A few times a second while a forked copy is walked, and the process runs on. */
typedef struct ep_dump_progress {
    uint32_t gc_count; /* As in GCStart. */
    uint64_t objects;  /* Walked so far. */
} ep_dump_progress;

EP_INLINE void ep_code_dump_progress(ep_codec *codec, ep_dump_progress *event)
{
    ep_code_u32(codec, "Count", &event->gc_count);
    ep_code_u64(codec, "Objects", &event->objects);
}

#endif
