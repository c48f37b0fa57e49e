/* Turns a host's reports into the CLR's events, for those who want them. */
#ifndef GCRT_CODE_EMITTER_H
#define GCRT_CODE_EMITTER_H

#include <gcdump/host.h>

#include "eventpipe/events/code_events.h"
#include "eventpipe/server/session.h"

/* The host's profiling hooks, which any thread may be about to call while the runtime stops. */

/* Copies the hooks. Only while none are set. */
void gcrt_hooks_set(const gcrt_profiling_hooks *hooks);
/* Waits until no thread is between enter and leave with the hooks that were set. */
void gcrt_hooks_clear(void);
/* In the child of a fork, where those threads do not exist. */
void gcrt_hooks_forget(void);

/* Never NULL: with none set, every hook is. Follow each enter with a leave. */
const gcrt_profiling_hooks *gcrt_hooks_enter(void);
void gcrt_hooks_leave(void);

/* Where the events of one report go: to every session that wants them, or to one session's rundown.
 *
 *     if (gcrt_emitter_begin(emitter, type)) {
 *         ep_code_module(&emitter->codec, &fields);
 *         gcrt_emitter_send(emitter);
 *     }
 */

/* Set `provider`, or `session`, and leave the rest zero. */
typedef struct gcrt_emitter {
    ep_provider *provider;
    bool with_stack; /* The events carry the calling thread's stack. */

    /* On this session's thread, at its client's pace. Without a provider, the keywords choose the events. */
    ep_session *session;
    uint64_t keywords;

    ep_codec codec;
    const ep_event_type *type;
    ep_buffer payload;
    uint64_t *frames; /* NULL until an event has needed them. */
    size_t frame_count;
    bool client_gone;
} gcrt_emitter;

/* False if nobody wants such an event. */
bool gcrt_emitter_begin(gcrt_emitter *emitter, const ep_event_type *type);
void gcrt_emitter_send(gcrt_emitter *emitter);
void gcrt_emitter_close(gcrt_emitter *emitter);

/* A host's text, cut so that any event's texts together fit its payload. */
ep_text gcrt_event_text(const char *text);

/* A host's report as the CLR's events. Each call sends one event, if the emitter wants it. */

/* A host has one application domain, and each module is an assembly with the same id. */
#define GCRT_APP_DOMAIN_ID 1U

ep_module gcrt_module_fields(const gcrt_module *module);
ep_method_name gcrt_method_name(const gcrt_method *method);

/* `event` is any of those that have the layout. */
void gcrt_send_module(gcrt_emitter *emitter, ep_code_event event, const gcrt_module *module);
void gcrt_send_method(gcrt_emitter *emitter, ep_code_event event, const gcrt_method *method);
/* Nothing for a method without positions. */
void gcrt_send_il_map(gcrt_emitter *emitter, ep_code_event event, const gcrt_method *method);

void gcrt_send_jit_started(gcrt_emitter *emitter, const gcrt_method *method);
void gcrt_send_jit_memory(gcrt_emitter *emitter, const gcrt_method *method);

#endif
