/* The methods of a trace, and the names of its frames. */
#include "gcdump/sources/trace/methods.h"

#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "eventpipe/events/code_events.h"

static char *spell(const ep_method_name *parts)
{
    ep_text arguments = parts->signature;
    for (ep_text rest = arguments; rest.size > 0 && ep_text_next(&rest) != '(';)
        arguments = rest;
    ep_buffer name = {0};
    ep_buffer_utf8(&name, parts->type);
    if (name.size > 0)
        ep_buffer_u8(&name, '.');
    ep_buffer_utf8(&name, parts->name);
    ep_buffer_utf8(&name, arguments);
    return ep_buffer_take_string(&name);
}

/* A runtime gives a freed dynamic method's id to another, so a new name makes a new method. */
static gcd_method *method_of(gcd_traced_methods *table, uint64_t id, const ep_method_name *parts)
{
    char *name = parts ? spell(parts) : NULL;
    bool has_room = (name || !parts) &&
                    ep_array_reserve(&table->methods, &table->capacity, table->count + 1, sizeof(gcd_method));
    uint64_t *index = has_room ? ep_id_map_add(&table->by_id, id, table->count) : NULL;
    if (!index) {
        free(name);
        return NULL;
    }
    const char *known = *index < table->count ? table->methods[*index].name : NULL;
    if (*index == table->count || (known && name && strcmp(known, name) != 0)) {
        *index = table->count++;
        table->methods[*index] = (gcd_method){.id = id};
    }
    gcd_method *method = &table->methods[*index];
    if (method->name)
        free(name);
    else
        method->name = name;
    return method;
}

static bool note_code(gcd_traced_methods *table, ep_codec *payload, bool is_load)
{
    ep_method event = {0};
    ep_code_method(payload, &event);
    if (!ep_codec_ok(payload))
        return true;
    gcd_method *method = method_of(table, event.method_id, &event.name);
    uint64_t *owner = method ? ep_id_map_add(&table->by_start, event.start, UINT64_MAX) : NULL;
    if (!owner || !ep_array_reserve(&table->ranges, &table->range_capacity, table->range_count + 1,
                                    sizeof *table->ranges))
        return false;
    size_t index = (size_t)(method - table->methods);
    method->module_id = event.module_id;
    if (*owner == index && !is_load)
        return true; /* The rundown repeats what was loaded during the trace. */
    *owner = index;
    table->ranges[table->range_count++] = (gcd_code_range){event.start, event.size, index};
    table->sorted = false;
    if (event.flags & EP_METHOD_JITTED) {
        method->loads++;
        method->loaded_bytes += event.size;
    }
    return true;
}

static bool note_jit_start(gcd_traced_methods *table, ep_codec *payload)
{
    ep_jit_started event = {0};
    ep_code_jit_started(payload, &event);
    return !ep_codec_ok(payload) || method_of(table, event.method_id, &event.name);
}

static bool note_jit_memory(gcd_traced_methods *table, ep_codec *payload)
{
    ep_jit_memory event = {0};
    ep_code_jit_memory(payload, &event);
    if (!ep_codec_ok(payload))
        return true;
    gcd_method *method = method_of(table, event.method_id, NULL);
    if (!method)
        return false;
    method->allocations++;
    method->requested_bytes += event.code_size;
    method->data_bytes += event.data_size;
    method->allocated_bytes += event.allocated_size;
    return true;
}

bool gcd_methods_note(gcd_traced_methods *table, ep_trace_reader *reader, const ep_trace_event *event)
{
    static const ep_code_event about_methods[] = {EP_JIT_STARTED, EP_JIT_MEMORY, EP_METHOD_LOAD,
                                                  EP_METHOD_UNLOAD, EP_RUNDOWN_METHOD};
    for (size_t i = 0; i < EP_COUNT_OF(about_methods); i++) {
        ep_code_event which = about_methods[i];
        if (!ep_trace_event_is(event, &ep_code_events[which]))
            continue;
        ep_codec payload = ep_trace_payload(reader, event, SIZE_MAX);
        if (which == EP_JIT_STARTED)
            return note_jit_start(table, &payload);
        if (which == EP_JIT_MEMORY)
            return note_jit_memory(table, &payload);
        return note_code(table, &payload, which == EP_METHOD_LOAD);
    }
    return true;
}

static int by_start(const void *left, const void *right)
{
    const gcd_code_range *a = left;
    const gcd_code_range *b = right;
    if (a->start != b->start)
        return a->start < b->start ? -1 : 1;
    return (a->method > b->method) - (a->method < b->method);
}

const gcd_method *gcd_method_at(gcd_traced_methods *table, uint64_t address)
{
    if (!table->sorted && table->range_count > 0)
        qsort(table->ranges, table->range_count, sizeof *table->ranges, by_start);
    table->sorted = true;
    size_t low = EP_FIRST_ABOVE(table->ranges, table->range_count, start, address);
    const gcd_code_range *range = low > 0 ? &table->ranges[low - 1] : NULL;
    return range && address - range->start < range->size ? &table->methods[range->method] : NULL;
}

void gcd_methods_free(gcd_traced_methods *table)
{
    for (size_t i = 0; i < table->count; i++)
        free(table->methods[i].name);
    free(table->methods);
    free(table->ranges);
    ep_id_map_free(&table->by_id);
    ep_id_map_free(&table->by_start);
    *table = (gcd_traced_methods){0};
}

/* Names the addresses in a trace's stacks as a programmer would: "Shop.Warehouse.Reserve". */

/* The runtime's stubs and compiled expressions, which are in nobody's source. */
#define DYNAMIC_METHODS "dynamicClass."

static bool note_module(gcd_frame_names *names, ep_codec payload)
{
    ep_module module = {0};
    ep_code_module(&payload, &module);
    char *path = ep_text_copy(module.path);
    uint32_t index =
        path ? gcd_type_table_add(&names->module_paths, path, NULL, GCD_TYPE_MADE_UP) : GCD_NO_TYPE;
    free(path);
    return index != GCD_NO_TYPE && ep_id_map_add(&names->module_by_id, module.module_id, index);
}

bool gcd_frame_names_note(gcd_frame_names *names, ep_trace_reader *reader, const ep_trace_event *event)
{
    if (ep_trace_event_is(event, &ep_code_events[EP_RUNDOWN_MODULE]))
        return note_module(names, ep_trace_payload(reader, event, SIZE_MAX));
    return gcd_methods_note(&names->methods, reader, event);
}

static uint32_t add_frame(gcd_frame_names *names, const gcd_method *method)
{
    ep_buffer text = {0};
    (void)gcd_put_source_method(&text, method->name);
    char *name = ep_buffer_take_string(&text);
    const uint64_t *module = ep_id_map_find(&names->module_by_id, method->module_id);
    const char *path = module ? names->module_paths.types[*module].name : NULL;
    uint32_t frame = name ? gcd_type_table_add(&names->frames, name, path, GCD_TYPE_MADE_UP) : GCD_NO_FRAME;
    free(name);
    return frame;
}

bool gcd_frame_at(gcd_frame_names *names, uint64_t address, uint32_t *frame)
{
    const uint64_t *known = ep_id_map_find(&names->frame_by_address, address);
    if (known) {
        *frame = (uint32_t)*known;
        return true;
    }
    const gcd_method *method = gcd_method_at(&names->methods, address);
    if (method && ep_starts_with(method->name, DYNAMIC_METHODS))
        method = NULL;
    *frame = method ? add_frame(names, method) : GCD_NO_FRAME;
    return (!method || *frame != GCD_NO_FRAME) && ep_id_map_add(&names->frame_by_address, address, *frame);
}

void gcd_frame_names_free(gcd_frame_names *names)
{
    gcd_type_table_free(&names->frames);
    gcd_type_table_free(&names->module_paths);
    gcd_methods_free(&names->methods);
    ep_id_map_free(&names->module_by_id);
    ep_id_map_free(&names->frame_by_address);
}
