/* A client of the diagnostics socket that does one step at a time, so that a test can stop, stall or
 * misbehave between any two. Every wait is for a condition, and fails the test after two minutes. */
#ifndef TESTS_PRODUCER_CLIENT_H
#define TESTS_PRODUCER_CLIENT_H

#include "eventpipe/ipc/message.h"
#include "eventpipe/nettrace/reader.h"
#include "tests/support/support.h"

#define await_that(condition)                \
    for (uint64_t began_ = 0; !(condition);) \
    keep_waiting(&began_, #condition, __FILE__, __LINE__)
void keep_waiting(uint64_t *began, const char *condition, const char *file, int line);

/* A descriptor that is closed at the test's end, unless wire_close comes first. */
typedef struct wire {
    int fd;
} wire;

const char *socket_path_of(pid_t pid);
wire *wire_adopt(int fd);
wire *wire_dial(pid_t pid);
void wire_close(wire *wire);
/* Frees the buffer. */
void wire_send(wire *wire, ep_buffer *message);
/* Fewer bytes than asked for mean that the other side has closed. */
size_t wire_receive(wire *wire, void *bytes, size_t size);

typedef struct reply {
    bool arrived;
    uint32_t error; /* The HRESULT, or 0 for OK. */
    ep_cursor payload;
} reply;

reply wire_reply(wire *wire);
/* One command with no payload, on a connection of its own. */
reply ask(pid_t pid, uint16_t command);

typedef struct stream {
    pid_t pid;
    wire *wire;
    uint32_t refusal; /* Not 0 if the session did not start. */
    uint64_t id;

    /* What has been read so far. */
    const char *path;
    bool closed, ended; /* By the server; with the end tag. */
    size_t events, seen[EP_HEAP_EVENT_COUNT];
    uint64_t records[EP_HEAP_EVENT_COUNT]; /* In bulk events. */
    ep_dump_status status;                 /* The last one, without its reason. */
    const char *reason;
    ep_dump_facts facts; /* The last ones, without their texts. */
    const char *note;
    /* Optional. Sees each event as it is read. */
    void (*observe)(struct stream *stream, const ep_trace_event *event);
    void *context;

    wire *file;
    ep_trace_reader *reader;
} stream;

/* A request for one provider, with dotnet-gcdump's other settings. */
ep_ipc_tracing *tracing_of(const char *provider, uint64_t keywords, uint32_t level);
/* Sends the request and reads its reply, but nothing of the stream. */
stream *stream_request(wire *wire, uint16_t command, const ep_ipc_tracing *request);
stream *stream_open(pid_t pid, const ep_ipc_tracing *request);
/* A session on the runtime provider. */
stream *stream_with(pid_t pid, uint64_t keywords);
stream *stream_asking_for_dump(pid_t pid);
stream *stream_asking_for_values(pid_t pid);

/* Reads what has already arrived. */
void stream_catch_up(stream *stream);
/* These read until so many such events have come, or the server closes; and return whether they came. */
bool stream_await(stream *stream, ep_heap_event event, size_t count);
bool stream_await_events(stream *stream, size_t count);
void stream_await_close(stream *stream);
wire *stream_ask_stop(stream *stream);
/* Asks for the stop, reads to the end and checks the reply. */
void stream_stop(stream *stream);
/* Frees the descriptors that the stream holds. */
void stream_abandon(stream *stream);

/* Whether the dumps that it began all ended, with the records that their status promised. */
bool stream_is_whole(const stream *stream);
/* Asks for a dump, reads it, stops, and requires that it is whole. */
stream *whole_dump_of(pid_t pid);
/* A line for each heap event that has been read: its name, then " Field=value" for each field. */
const char *stream_listing(const stream *stream);

#endif
