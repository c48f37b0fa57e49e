#include "runtime/code/outlet.h"

#include <stdlib.h>

#include "runtime/code/hooks.h"

_Static_assert(GCRT_MAX_FRAMES == EP_MAX_FRAMES, "the public header repeats the limit");

enum {
    MAX_TEXT_UNITS = 10000 /* An event has at most three texts. */
};

static bool is_wanted(const gcrt_outlet *outlet, const ep_event_type *type)
{
    if (!outlet->session)
        return ep_event_wanted(outlet->provider, type);
    if (outlet->client_gone)
        return false;
    if (outlet->provider)
        return ep_session_wants(outlet->session, outlet->provider, type);
    return !type->keywords || (type->keywords & outlet->keywords);
}

bool gcrt_outlet_begin(gcrt_outlet *outlet, const ep_event_type *type)
{
    if (!is_wanted(outlet, type))
        return false;
    outlet->type = type;
    ep_buffer_rewind(&outlet->payload, 0);
    outlet->codec = ep_encoder(&outlet->payload, type->version);
    return true;
}

static void walk_stack(gcrt_outlet *outlet)
{
    const gcrt_profiling_hooks *hooks = gcrt_hooks_enter();
    if (hooks->walk_stack && (outlet->frames = malloc(GCRT_MAX_FRAMES * sizeof *outlet->frames)))
        outlet->frame_count = hooks->walk_stack(hooks->context, outlet->frames, GCRT_MAX_FRAMES);
    gcrt_hooks_leave();
}

void gcrt_outlet_send(gcrt_outlet *outlet)
{
    if (outlet->payload.failed)
        return;
    if (outlet->with_stack && !outlet->frames)
        walk_stack(outlet);
    ep_outgoing_event event = ep_outgoing(outlet->type, &outlet->payload);
    event.frames = outlet->frames;
    event.frame_count = outlet->frame_count;
    if (outlet->session)
        outlet->client_gone = !ep_session_write(outlet->session, &event);
    else
        ep_emit(outlet->provider, &event);
}

void gcrt_outlet_close(gcrt_outlet *outlet)
{
    ep_buffer_free(&outlet->payload);
    free(outlet->frames);
}

ep_text gcrt_event_text(const char *text)
{
    return ep_text_limit(ep_text_of(text), MAX_TEXT_UNITS);
}
