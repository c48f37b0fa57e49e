/* The walk of a forked copy, from the parent's side. The child's start is gcrt_sink_fork. */
#ifndef GCRT_DUMP_FORK_H
#define GCRT_DUMP_FORK_H

#include "runtime/dump/sink.h"

/* Told a few times a second how many objects have been walked. False abandons the walk. */
typedef struct gcrt_progress {
    bool (*report)(void *context, uint64_t objects);
    void *context;
} gcrt_progress;

/* Before the walk: lets gcrt_sink_fork fork, if there is memory for a copy of the process. */
void gcrt_fork_allow(gcrt_sink *sink);

/* After a walk_heap that forked: waits for the child, or kills it, and reaps it. Whatever went wrong is left
 * in the sink. */
void gcrt_fork_await(gcrt_sink *sink, uint32_t timeout_ms, const gcrt_progress *progress);

/* After a walk_heap that was allowed to fork and did not: the reason, for the user. */
void gcrt_fork_explain(const gcrt_sink *sink, char *note, size_t size);

#endif
