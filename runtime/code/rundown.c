#include "runtime/code/rundown.h"

#include <limits.h>
#include <unistd.h>

#include "eventpipe/server/server.h"
#include "runtime/code/clr_events.h"
#include "runtime/code/lock.h"
#include "runtime/code/methods.h"
#include "runtime/code/modules.h"

static uint16_t sku;
static const char *domain_name;

void gcrt_rundown_configure(const char *host_name, const char *program_name)
{
    sku = host_name && strcmp(host_name, "mono") == 0 ? EP_SKU_MONO : EP_SKU_CORECLR;
    domain_name = program_name;
}

static void send_runtime_info(gcrt_emitter *emitter)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_RUNTIME]))
        return;
    char executable[PATH_MAX] = "";
    if (readlink("/proc/self/exe", executable, sizeof executable - 1) < 0)
        executable[0] = '\0';
    ep_runtime_info fields = {.sku = sku,
                              .command_line = gcrt_event_text(ep_server_command_line()),
                              .runtime_path = ep_text_of(executable)};
    ep_code_runtime_info(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

static void send_marker(gcrt_emitter *emitter, ep_code_event event)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[event]))
        return;
    ep_code_clr_instance(&emitter->codec);
    gcrt_emitter_send(emitter);
}

static void list_method(void *list, gcrt_method_record *record)
{
    gcrt_record_list_add(list, record);
}

/* This and the next return whether they could list everything. */
static bool send_methods(gcrt_emitter *emitter)
{
    if (!(emitter->keywords &
          (ep_code_events[EP_RUNDOWN_METHOD].keywords | ep_code_events[EP_RUNDOWN_IL_MAP].keywords)))
        return true;
    gcrt_record_list list = {0};
    gcrt_code_lock();
    gcrt_methods_visit(list_method, &list);
    gcrt_code_unlock();
    for (size_t i = 0; i < list.count; i++) {
        const gcrt_method_record *record = list.records[i];
        gcrt_send_il_map(emitter, EP_RUNDOWN_IL_MAP, &record->method);
        gcrt_send_method(emitter, EP_RUNDOWN_METHOD, &record->method);
    }
    bool complete = !list.incomplete;
    gcrt_record_list_free(&list);
    return complete;
}

static void send_module(gcrt_emitter *emitter, const gcrt_module *module)
{
    gcrt_send_module(emitter, EP_RUNDOWN_MODULE, module);
    if (gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_DOMAIN_MODULE])) {
        ep_domain_module fields = {gcrt_module_fields(module), GCRT_APP_DOMAIN_ID};
        ep_code_domain_module(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
    if (gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_ASSEMBLY])) {
        ep_assembly fields = {.assembly_id = module->id,
                              .app_domain_id = GCRT_APP_DOMAIN_ID,
                              .flags = module->flags & GCRT_MODULE_DYNAMIC ? EP_ASSEMBLY_DYNAMIC : 0,
                              .name = gcrt_event_text(module->assembly_name)};
        ep_code_assembly(&emitter->codec, &fields);
        gcrt_emitter_send(emitter);
    }
}

static bool send_modules(gcrt_emitter *emitter)
{
    gcrt_record_list list = gcrt_modules_list();
    for (size_t i = 0; i < list.count; i++)
        send_module(emitter, &((const gcrt_module_record *)list.records[i])->module);
    bool complete = !list.incomplete;
    gcrt_record_list_free(&list);
    return complete;
}

static void send_app_domain(gcrt_emitter *emitter)
{
    if (!gcrt_emitter_begin(emitter, &ep_code_events[EP_RUNDOWN_APP_DOMAIN]))
        return;
    ep_app_domain fields = {.app_domain_id = GCRT_APP_DOMAIN_ID,
                            .flags = EP_DOMAIN_DEFAULT | EP_DOMAIN_EXECUTABLE,
                            .name = gcrt_event_text(domain_name),
                            .index = 1};
    ep_code_app_domain(&emitter->codec, &fields);
    gcrt_emitter_send(emitter);
}

static void send_rundown(ep_session *session, uint64_t keywords)
{
    gcrt_emitter emitter = {.session = session, .keywords = keywords};
    send_runtime_info(&emitter);
    send_marker(&emitter, EP_RUNDOWN_BEGIN);
    bool all_methods = send_methods(&emitter);
    bool all_modules = send_modules(&emitter);
    send_app_domain(&emitter);
    if (all_methods && all_modules)
        send_marker(&emitter, EP_RUNDOWN_END);
    gcrt_emitter_close(&emitter);
}

ep_provider gcrt_rundown_provider = {.name = EP_RUNDOWN_PROVIDER, .rundown = send_rundown};
