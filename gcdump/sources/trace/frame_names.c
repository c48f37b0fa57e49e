#include "gcdump/sources/trace/frame_names.h"

#include <stdlib.h>

#include "eventpipe/events/code_events.h"

/* The runtime's stubs and compiled expressions, which are in nobody's source. */
#define DYNAMIC_METHODS "dynamicClass."

/* How much deeper in type arguments a character leads. A generated name starts with a '<' too. */
static int depth_change(const char *start, const char *at, long depth)
{
    if (*at == '[' || (*at == '<' && (depth > 0 || (at > start && !strchr(".+<", at[-1])))))
        return 1;
    return depth > 0 && (*at == ']' || *at == '>') ? -1 : 0;
}

void gcd_put_without_generics(ep_buffer *out, const char *text, size_t size)
{
    long depth = 0;
    for (const char *at = text; at < text + size; at++) {
        int change = depth_change(text, at, depth);
        depth += change;
        if (*at == '`')
            at += strspn(at + 1, "0123456789");
        else if (depth == 0 && change == 0)
            ep_buffer_u8(out, (uint8_t)*at);
    }
}

/* The next "+<" or ".<" outside type arguments, or `end`. */
static const char *next_generated_name(const char *text, const char *end)
{
    const char *at = text;
    for (long depth = 0; at < end; at++) {
        depth += depth_change(text, at, depth);
        if (depth == 0 && (*at == '+' || *at == '.') && at[1] == '<')
            break;
    }
    return at;
}

/* "Shop.Cart+<>c__DisplayClass2_0.<Add>b__0" and "Shop.Cart+<Add>d__2.MoveNext" are both Shop.Cart.Add, and
 * "Shop.Cart.<Add>g__Check|2_0" is Shop.Cart.Add.Check. */
bool gcd_put_source_method(ep_buffer *out, const char *runtime_name)
{
    const char *end = runtime_name + strcspn(runtime_name, "(");
    const char *type_end = next_generated_name(runtime_name, end);
    for (const char *at = type_end; at < end; at = next_generated_name(at + 1, end)) {
        const char *method = at + 1 + strspn(at + 1, "<");
        size_t length = strcspn(method, ">(");
        if (length == 0)
            continue;
        gcd_put_without_generics(out, runtime_name, (size_t)(type_end - runtime_name));
        ep_buffer_u8(out, '.');
        ep_buffer_put(out, method, length);
        const char *kind = method + length + strspn(method + length, ">$");
        if (ep_starts_with(kind, "g__"))
            ep_buffer_printf(out, ".%.*s", (int)strcspn(kind + 3, "|("), kind + 3);
        return ep_starts_with(kind, "b__");
    }
    gcd_put_without_generics(out, runtime_name, (size_t)(end - runtime_name));
    return false;
}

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
