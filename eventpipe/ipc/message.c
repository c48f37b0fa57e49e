#include "eventpipe/ipc/message.h"

#include <stdlib.h>

static const char MESSAGE_MAGIC[14] = "DOTNET_IPC_V1";
static const char ADVERTISE_MAGIC[8] = "ADVR_V1";

enum {
    SESSION_STREAMING = 0,
    SESSION_USER_EVENTS = 1,
    HIGHEST_LEVEL = 5,
    /* With the five other texts at SHORT_TEXT_UNITS each, a ProcessInfo3 reply still fits. */
    COMMAND_LINE_UNITS = 27000,
    SHORT_TEXT_UNITS = 1024,
};

const char *ep_ipc_hresult_text(uint32_t hresult)
{
    switch (hresult) {
    case EP_HRESULT_FAIL:
        return "it failed";
    case EP_HRESULT_INVALID_ARGUMENT:
        return "invalid argument";
    case EP_HRESULT_NOT_YET_AVAILABLE:
    case EP_HRESULT_RUNTIME_UNINITIALIZED:
        return "the runtime has not started yet";
    case EP_HRESULT_BAD_ENCODING:
        return "bad encoding";
    case EP_HRESULT_UNKNOWN_COMMAND:
        return "unknown command";
    case EP_HRESULT_UNKNOWN_MAGIC:
        return "unknown protocol";
    case EP_HRESULT_NOT_SUPPORTED:
        return "not supported";
    default:
        return "unknown error";
    }
}

/* Fields. */

static ep_codec decoder_of(const void *bytes, size_t size)
{
    return ep_decoder(ep_cursor_over(bytes, size, 0), sizeof(void *), 0);
}

static void code_array(ep_codec *codec, const char *name, uint8_t *array, size_t size)
{
    const uint8_t *bytes = array;
    ep_code_bytes(codec, name, &bytes, size);
    if (!codec->encoding && bytes)
        memcpy(array, bytes, size);
}

/* False if other bytes stand there. */
static bool code_magic(ep_codec *codec, const char *magic, size_t size)
{
    const uint8_t *bytes = (const uint8_t *)magic;
    ep_code_bytes(codec, "magic", &bytes, size);
    return bytes && memcmp(bytes, magic, size) == 0;
}

static void code_switch(ep_codec *codec, const char *name, bool *value, size_t width)
{
    uint64_t number = *value;
    ep_code_uint(codec, name, EP_FIELD_NUMBER, &number, width);
    *value = number != 0;
}

/* The count takes in the final NUL. A count of 0 is read as empty but never written, because the
 * stock client throws on it. */
static void code_string(ep_codec *codec, const char *name, ep_text *text)
{
    uint32_t units = codec->encoding ? (uint32_t)ep_text_utf16_units(*text) + 1 : 0;
    ep_code_u32(codec, name, &units);
    if (codec->encoding) {
        ep_code_text(codec, name, text);
        return;
    }
    size_t size = (size_t)units * 2;
    const uint8_t *bytes = ep_cursor_take(&codec->in, size, name);
    *text = (ep_text){0};
    if (!bytes || units == 0)
        return;
    ep_cursor string = ep_cursor_over(bytes, size, 0);
    *text = ep_cursor_utf16z(&string, name);
    if (!ep_cursor_ok(&string))
        ep_cursor_reject(&codec->in, name);
}

/* The header. */

static bool code_header(ep_codec *codec, uint16_t *size, uint16_t *command)
{
    uint8_t set = (uint8_t)(*command >> 8);
    uint8_t id = (uint8_t)*command;
    uint16_t reserved = 0;
    bool known = code_magic(codec, MESSAGE_MAGIC, sizeof MESSAGE_MAGIC);
    ep_code_u16(codec, "size", size);
    ep_code_u8(codec, "command set", &set);
    ep_code_u8(codec, "command id", &id);
    ep_code_u16(codec, "reserved", &reserved);
    *command = (uint16_t)(set << 8 | id);
    return known;
}

uint32_t ep_ipc_decode_header(const uint8_t bytes[EP_IPC_HEADER_SIZE], ep_ipc_header *header)
{
    ep_codec codec = decoder_of(bytes, EP_IPC_HEADER_SIZE);
    uint16_t size = 0;
    *header = (ep_ipc_header){0};
    if (!code_header(&codec, &size, &header->command))
        return EP_HRESULT_UNKNOWN_MAGIC;
    if (size < EP_IPC_HEADER_SIZE)
        return EP_HRESULT_BAD_ENCODING;
    header->payload_size = (size_t)size - EP_IPC_HEADER_SIZE;
    return 0;
}

/* Leaves room for a header, and returns where. */
static size_t begin_message(ep_buffer *out)
{
    size_t start = out->size;
    (void)ep_buffer_extend(out, EP_IPC_HEADER_SIZE);
    return start;
}

static void end_message(ep_buffer *out, size_t start, uint16_t command)
{
    if (out->size - start > EP_IPC_MAX_MESSAGE)
        out->failed = true;
    if (out->failed)
        return;
    uint16_t size = (uint16_t)(out->size - start);
    ep_buffer header = ep_buffer_over(out->bytes + start, EP_IPC_HEADER_SIZE);
    ep_codec codec = ep_encoder(&header, 0);
    (void)code_header(&codec, &size, &command);
}

void ep_ipc_encode_bytes(ep_buffer *out, uint16_t command, const void *payload, size_t size)
{
    size_t start = begin_message(out);
    ep_buffer_put(out, payload, size);
    end_message(out, start, command);
}

void ep_ipc_encode_empty(ep_buffer *out, uint16_t command)
{
    ep_ipc_encode_bytes(out, command, "", 0);
}

void ep_ipc_encode_u32(ep_buffer *out, uint16_t command, uint32_t value)
{
    ep_ipc_encode_bytes(out, command, &value, sizeof value);
}

void ep_ipc_encode_u64(ep_buffer *out, uint16_t command, uint64_t value)
{
    ep_ipc_encode_bytes(out, command, &value, sizeof value);
}

/* Tracing. */

bool ep_ipc_is_tracing(uint16_t command)
{
    return command >= EP_IPC_COLLECT_TRACING && command <= EP_IPC_COLLECT_TRACING_6;
}

bool ep_ipc_filter_passes(const ep_ipc_provider *provider, uint32_t event_id)
{
    for (size_t i = 0; i < provider->listed_count; i++) {
        if (memcmp(provider->listed_ids + i * sizeof event_id, &event_id, sizeof event_id) == 0)
            return provider->only_listed;
    }
    return !provider->only_listed;
}

static void code_session_type(ep_codec *codec, uint16_t command, uint32_t *type)
{
    if (command >= EP_IPC_COLLECT_TRACING_5)
        ep_code_u32(codec, "session type", type);
}

static void code_settings(ep_codec *codec, uint16_t command, ep_ipc_tracing *request)
{
    ep_code_u32(codec, "buffer size", &request->buffer_mb);
    ep_code_u32(codec, "format", &request->format);
    if (command >= EP_IPC_COLLECT_TRACING_4) {
        ep_code_id(codec, "rundown keywords", &request->rundown_keywords);
    } else if (command >= EP_IPC_COLLECT_TRACING_2) {
        bool rundown = request->rundown_keywords != 0;
        code_switch(codec, "rundown", &rundown, 1);
        request->rundown_keywords = rundown ? EP_IPC_DEFAULT_RUNDOWN : 0;
    }
    if (command >= EP_IPC_COLLECT_TRACING_3)
        code_switch(codec, "stacks", &request->stacks, 1);
    ep_code_u32(codec, "provider count", &request->provider_count);
}

static void code_provider(ep_codec *codec, uint16_t command, ep_ipc_provider *provider)
{
    ep_code_id(codec, "keywords", &provider->keywords);
    ep_code_u32(codec, "level", &provider->level);
    code_string(codec, "provider name", &provider->name);
    code_string(codec, "provider arguments", &provider->arguments);
    if (command < EP_IPC_COLLECT_TRACING_5)
        return;
    code_switch(codec, "filter kind", &provider->only_listed, 1);
    ep_code_u32(codec, "filter size", &provider->listed_count);
    ep_code_bytes(codec, "filter", &provider->listed_ids, (size_t)provider->listed_count * sizeof(uint32_t));
}

static void code_buffer_mode(ep_codec *codec, uint16_t command, ep_ipc_tracing *request)
{
    if (command < EP_IPC_COLLECT_TRACING_6)
        return;
    uint32_t mode = request->blocking;
    ep_code_u32(codec, "buffer mode", &mode);
    if (mode > 1)
        ep_cursor_reject(&codec->in, "buffer mode");
    request->blocking = mode == 1;
}

void ep_ipc_encode_tracing(ep_buffer *out, uint16_t command, const ep_ipc_tracing *request)
{
    size_t start = begin_message(out);
    ep_codec codec = ep_encoder(out, 0);
    ep_ipc_tracing copy = *request;
    uint32_t type = SESSION_STREAMING;
    code_session_type(&codec, command, &type);
    code_settings(&codec, command, &copy);
    for (size_t i = 0; i < request->provider_count; i++) {
        ep_ipc_provider provider = request->providers[i];
        code_provider(&codec, command, &provider);
    }
    code_buffer_mode(&codec, command, &copy);
    end_message(out, start, command);
}

static bool settings_make_sense(const ep_ipc_tracing *request)
{
    return request->buffer_mb > 0 && request->format <= EP_IPC_FORMAT_NETTRACE &&
           request->provider_count > 0 && request->provider_count <= EP_IPC_MAX_PROVIDERS;
}

uint32_t ep_ipc_decode_tracing(uint16_t command, const void *payload, size_t size, ep_ipc_tracing *request)
{
    ep_codec codec = decoder_of(payload, size);
    *request = (ep_ipc_tracing){.rundown_keywords = EP_IPC_DEFAULT_RUNDOWN, .stacks = true};
    uint32_t type = SESSION_STREAMING;
    code_session_type(&codec, command, &type);
    if (type == SESSION_USER_EVENTS)
        return EP_HRESULT_NOT_SUPPORTED;
    code_settings(&codec, command, request);
    if (!ep_codec_ok(&codec) || type != SESSION_STREAMING || !settings_make_sense(request))
        return EP_HRESULT_BAD_ENCODING;

    ep_ipc_provider *providers = calloc(request->provider_count, sizeof *providers);
    if (!providers)
        return EP_HRESULT_FAIL;
    for (size_t i = 0; i < request->provider_count; i++) {
        code_provider(&codec, command, &providers[i]);
        if (providers[i].name.size == 0 || providers[i].level > HIGHEST_LEVEL)
            ep_cursor_reject(&codec.in, "provider");
    }
    code_buffer_mode(&codec, command, request);
    if (!ep_codec_ok(&codec)) {
        free(providers);
        return EP_HRESULT_BAD_ENCODING;
    }
    request->providers = providers;
    return 0;
}

/* Process information. */

static void code_process_info(ep_codec *codec, uint16_t command, ep_ipc_process_info *info)
{
    uint32_t version = 1; /* Later ones only append. */
    if (command == EP_IPC_PROCESS_INFO_3)
        ep_code_u32(codec, "version", &version);
    ep_code_u64(codec, "pid", &info->pid);
    code_array(codec, "cookie", info->cookie, sizeof info->cookie);
    code_string(codec, "command line", &info->command_line);
    code_string(codec, "operating system", &info->os);
    code_string(codec, "architecture", &info->architecture);
    if (command == EP_IPC_PROCESS_INFO)
        return;
    code_string(codec, "entry assembly", &info->entry_assembly);
    code_string(codec, "runtime version", &info->runtime_version);
    if (command == EP_IPC_PROCESS_INFO_3)
        code_string(codec, "runtime id", &info->runtime_id);
}

void ep_ipc_encode_process_info(ep_buffer *out, uint16_t command, const ep_ipc_process_info *info)
{
    ep_ipc_process_info cut = *info;
    cut.command_line = ep_text_limit(cut.command_line, COMMAND_LINE_UNITS);
    ep_text *others[] = {&cut.os, &cut.architecture, &cut.entry_assembly, &cut.runtime_version,
                         &cut.runtime_id};
    for (size_t i = 0; i < EP_COUNT_OF(others); i++)
        *others[i] = ep_text_limit(*others[i], SHORT_TEXT_UNITS);

    size_t start = begin_message(out);
    ep_codec codec = ep_encoder(out, 0);
    code_process_info(&codec, command, &cut);
    end_message(out, start, EP_IPC_OK);
}

bool ep_ipc_decode_process_info(uint16_t command, const void *payload, size_t size, ep_ipc_process_info *info,
                                ep_error *error)
{
    ep_codec codec = decoder_of(payload, size);
    *info = (ep_ipc_process_info){0};
    code_process_info(&codec, command, info);
    return ep_cursor_check(&codec.in, "the process's description of itself", error);
}

/* Advertise. */

static bool code_advertise(ep_codec *codec, ep_ipc_advertise *advertise)
{
    uint16_t reserved = 0;
    bool known = code_magic(codec, ADVERTISE_MAGIC, sizeof ADVERTISE_MAGIC);
    code_array(codec, "cookie", advertise->cookie, sizeof advertise->cookie);
    ep_code_u64(codec, "pid", &advertise->pid);
    ep_code_u16(codec, "reserved", &reserved);
    return known;
}

void ep_ipc_encode_advertise(uint8_t bytes[EP_IPC_ADVERTISE_SIZE], const ep_ipc_advertise *advertise)
{
    ep_buffer out = ep_buffer_over(bytes, EP_IPC_ADVERTISE_SIZE);
    ep_codec codec = ep_encoder(&out, 0);
    ep_ipc_advertise copy = *advertise;
    (void)code_advertise(&codec, &copy);
}

bool ep_ipc_decode_advertise(const uint8_t bytes[EP_IPC_ADVERTISE_SIZE], ep_ipc_advertise *advertise)
{
    ep_codec codec = decoder_of(bytes, EP_IPC_ADVERTISE_SIZE);
    *advertise = (ep_ipc_advertise){0};
    return code_advertise(&codec, advertise);
}
