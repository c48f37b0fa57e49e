#include "gcdump/report/html/data.h"

#include "eventpipe/base/version.h"

/* It comes last, when the other parts have added their names and steps. */
static json_t *shared_data(gcd_encoder *encoder)
{
    const gcd_name_pool *pool = &encoder->names;
    if (encoder->failed || pool->failed)
        return NULL;
    json_t *names = json_array();
    for (uint32_t i = 0; i < pool->texts.count; i++)
        gcd_encode_append(&names, json_string(pool->texts.types[i].name));
    return json_pack("{ss sO so sI}", "version", EP_VERSION, "steps", encoder->steps, "names", names,
                     "shortenedNames", gcd_encode_number(pool->shortened_count));
}

/* "</" would end the script element, and "<!" could keep it from ending. Either can only be in a string. */
static int put_for_script(const char *text, size_t size, void *context)
{
    ep_buffer *out = context;
    for (size_t i = 0; i < size; i++) {
        if ((text[i] == '/' || text[i] == '!') && out->size > 0 && out->bytes[out->size - 1] == '<')
            ep_buffer_printf(out, "\\u%04x", text[i]);
        else
            ep_buffer_u8(out, (uint8_t)text[i]);
    }
    return out->failed ? -1 : 0;
}

void gcd_data_write(const gcd_findings *findings, const gcd_data_limits *limits, ep_buffer *out)
{
    static json_t *(*const parts[])(gcd_encoder *) = {
        gcd_dump_data,    gcd_process_data, gcd_fleet_data, gcd_async_data,  gcd_string_data,
        gcd_suspect_data, gcd_type_data,    gcd_map_data,   gcd_change_data, shared_data,
    };
    gcd_encoder encoder;
    json_t *data = json_object();
    bool ok = gcd_encoder_start(&encoder, findings, limits);
    for (size_t i = 0; ok && i < EP_COUNT_OF(parts); i++)
        ok = json_object_update_new(data, parts[i](&encoder)) == 0;
    if (!ok || json_dump_callback(data, put_for_script, out, JSON_COMPACT) != 0)
        out->failed = true;
    json_decref(data);
    gcd_encoder_free(&encoder);
}
