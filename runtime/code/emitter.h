/* Where the events of one report go: to every session that wants them, or to one session's rundown.
 *
 *     if (gcrt_emitter_begin(emitter, type)) {
 *         ep_code_module(&emitter->codec, &fields);
 *         gcrt_emitter_send(emitter);
 *     }
 */
#ifndef GCRT_CODE_EMITTER_H
#define GCRT_CODE_EMITTER_H

#include "eventpipe/server/session.h"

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

#endif
