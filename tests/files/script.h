/* A trace as a list of events, which a test can edit and then have written in any version's form.
 * It shares no code with the product's writer, and needs no cmocka, so that fuzz seeds can use it. */
#ifndef TESTS_FILES_SCRIPT_H
#define TESTS_FILES_SCRIPT_H

#include "eventpipe/events/code_events.h"
#include "eventpipe/events/heap_events.h"

typedef struct script_event {
    const ep_event_type *type;
    ep_buffer payload;
    uint64_t timestamp;
    uint32_t thread;      /* From 0, below SCRIPT_THREADS. */
    uint32_t frame_count; /* Frame i is SCRIPT_FRAME + i. */
    bool is_lost;         /* It uses up a sequence number, but is not written. */
} script_event;

#define SCRIPT_THREADS 4U
#define SCRIPT_FIRST_THREAD_ID 700U
#define SCRIPT_FRAME 0x4000U
#define SCRIPT_MODULE 0x9000U
#define SCRIPT_MODULE_PATH "/app/App.dll"

typedef struct script {
    uint32_t version; /* 4 or 6. */
    uint32_t pid;
    uint8_t pointer_size;
    bool plain_headers;
    uint32_t batch_size; /* Records in one bulk event. */
    /* Given to every event whose type has a provider that starts with "Described". For version 4 this is
     * all that follows the level; for version 6 it is the field list. */
    ep_buffer description;

    script_event *events;
    size_t event_count, event_capacity;
    size_t open_batches[EP_HEAP_EVENT_COUNT]; /* An index plus 1. */
    uint32_t next_index[EP_HEAP_EVENT_COUNT], gc_count;
} script;

/* Version 4, 64-bit, pid 42 and batches of 1,000. */
script *script_new(void);
void script_free(void *trace);

/* Adds an event, and gives an encoder for its payload that is valid until the next is added. */
ep_codec script_add(script *trace, const ep_event_type *type);
/* The same for one more record of a bulk event. */
ep_codec script_record(script *trace, ep_heap_event event);
#define SCRIPT_EVENT(trace, type, record, ...)                  \
    do {                                                        \
        ep_codec codec_ = script_add(trace, &(type));           \
        ep_code_##record(&codec_, &(ep_##record){__VA_ARGS__}); \
    } while (0)
#define SCRIPT_RECORD(trace, event, kind, ...)                                \
    do {                                                                      \
        ep_codec codec_ = script_record(trace, event);                        \
        ep_code_##kind##_record(&codec_, &(ep_##kind##_record){__VA_ARGS__}); \
    } while (0)

void script_begin_dump(script *trace);
/* Also names SCRIPT_MODULE. */
void script_end_dump(script *trace);
void script_type(script *trace, uint64_t id, const char *name);
void script_node(script *trace, uint64_t address, uint64_t type_id, uint64_t size, uint64_t edge_count);
void script_edge(script *trace, uint64_t target, uint32_t field_id);
void script_static(script *trace, uint64_t object, uint64_t type_id, const char *field);
void script_root(script *trace, uint64_t object, uint8_t kind, uint32_t flags);
/* The event number `ordinal` of that kind, from 0; or NULL. */
script_event *script_find(script *trace, ep_heap_event event, size_t ordinal);

/* A small dump with every kind of record, and every correction of dotnet-gcdump's graph if asked. */
void script_sample_dump(script *trace, bool with_corrections);
/* With two types of one name, a collectible static, and the collector's figures. */
void script_coreclr_dump(script *trace);
/* With all that only our hosts send. */
void script_host_dump(script *trace);

/* The caller frees the buffer. */
ep_buffer script_bytes(const script *trace);

#endif
