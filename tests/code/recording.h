/* A session on a process of the test's own, or on the test itself, and its events as text. */
#ifndef TESTS_CODE_RECORDING_H
#define TESTS_CODE_RECORDING_H

#include "tests/producer/client.h"

typedef stream recording;

#define PROVIDER(provider, its_keywords, its_level) \
    ((ep_ipc_provider){.name = ep_text_of(provider), .keywords = (its_keywords), .level = (its_level)})

/* One provider, with stacks and no rundown. Change it as needed. */
ep_ipc_tracing request_for(ep_ipc_provider provider);

/* Nothing reads the stream before the recording is stopped, so a long one overflows its buffer. */
recording *recording_start(pid_t pid, ep_ipc_tracing request);
/* These two return the path of the trace. The second waits for the process to end the stream. */
const char *recording_stop(recording *session);
const char *recording_save(recording *session);

/* Sends a message, and returns 0 or the HRESULT of the error. */
uint32_t send_command(pid_t pid, ep_buffer message);

typedef struct recorded_event {
    const char *name;
    const char *fields; /* " Name=value Name=value ", with numbers in decimal. */
    uint64_t thread_id;
    const uint64_t *frames;
    size_t frame_count;
} recorded_event;

typedef struct recorded_trace {
    const recorded_event *events;
    size_t count;
    uint64_t lost;
} recorded_trace;

/* Keeps the code and profiler events, except ProcessInfo. The trace must have its end mark. */
recorded_trace read_trace(const char *path);
/* Separated by spaces. */
const char *event_names(recorded_trace trace);
/* Events of this name whose fields hold `part`. The first fails the test if there is none. */
const recorded_event *first_event(recorded_trace trace, const char *name, const char *part);
size_t count_events(recorded_trace trace, const char *name, const char *part);
uint64_t number_field(const recorded_event *event, const char *name);

#endif
