/* A host's report as the CLR's events. Each call sends one event, if the emitter wants it. */
#ifndef GCRT_CODE_CLR_EVENTS_H
#define GCRT_CODE_CLR_EVENTS_H

#include <gcdump/host.h>

#include "eventpipe/events/code_events.h"
#include "runtime/code/emitter.h"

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
