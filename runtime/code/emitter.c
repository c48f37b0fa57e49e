#include "runtime/code/emitter.h"

#include <stdlib.h>

#include "runtime/code/hooks.h"

_Static_assert(GCRT_MAX_FRAMES == EP_MAX_FRAMES, "the public header repeats the limit");

enum {
    MAX_TEXT_UNITS = 10000 /* An event has at most three texts. */
};

static bool is_wanted(const gcrt_emitter *emitter, const ep_event_type *type)
{
    if (!emitter->session)
        return ep_event_wanted(emitter->provider, type);
    if (emitter->client_gone)
        return false;
    if (emitter->provider)
        return ep_session_wants(emitter->session, emitter->provider, type);
    return !type->keywords || (type->keywords & emitter->keywords);
}

bool gcrt_emitter_begin(gcrt_emitter *emitter, const ep_event_type *type)
{
    if (!is_wanted(emitter, type))
        return false;
    emitter->type = type;
    ep_buffer_rewind(&emitter->payload, 0);
    emitter->codec = ep_encoder(&emitter->payload, type->version);
    return true;
}

static void walk_stack(gcrt_emitter *emitter)
{
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    if (hooks->walk_stack && (emitter->frames = malloc(GCRT_MAX_FRAMES * sizeof *emitter->frames)))
        emitter->frame_count = hooks->walk_stack(hooks->context, emitter->frames, GCRT_MAX_FRAMES);
    gcrt_hooks_leave();
}

void gcrt_emitter_send(gcrt_emitter *emitter)
{
    if (emitter->payload.failed)
        return;
    if (emitter->with_stack && !emitter->frames)
        walk_stack(emitter);
    ep_outgoing_event event = ep_outgoing(emitter->type, &emitter->payload);
    event.frames = emitter->frames;
    event.frame_count = emitter->frame_count;
    if (emitter->session)
        emitter->client_gone = !ep_session_write(emitter->session, &event);
    else
        ep_emit(emitter->provider, &event);
}

void gcrt_emitter_close(gcrt_emitter *emitter)
{
    ep_buffer_free(&emitter->payload);
    free(emitter->frames);
}

ep_text gcrt_event_text(const char *text)
{
    return ep_text_limit(ep_text_of(text), MAX_TEXT_UNITS);
}
