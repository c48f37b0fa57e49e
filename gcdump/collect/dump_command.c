#include "gcdump/collect/dump_command.h"

#include <stdlib.h>

enum {
    GENERATE_CORE_DUMP_3 = 0x0103, /* A path, a kind and flags. A refusal has a text after its code. */
    WITH_HEAP = 2,
    FULL = 4,
};

static void add_refusal(const ep_buffer *reply, ep_error *error)
{
    ep_cursor cursor = ep_cursor_over(reply->bytes, reply->size, 0);
    ep_cursor_u32(&cursor, "error code");
    ep_cursor_u32(&cursor, "length");
    ep_text text = ep_cursor_utf16z(&cursor, "message");
    char *message = ep_cursor_ok(&cursor) && text.size ? ep_text_copy(text) : NULL;
    if (message)
        ep_error_advise(error, "it says: %.*s", (int)strcspn(message, "\n"), message);
    free(message);
}

static bool request(ep_ipc_client *client, const char *path, uint32_t kind, ep_error *error)
{
    ep_buffer payload = {0}, message = {0}, reply = {0};
    ep_buffer_u32(&payload, (uint32_t)ep_text_utf16_units(ep_text_of(path)) + 1);
    ep_buffer_utf16(&payload, ep_text_of(path));
    ep_buffer_u16(&payload, 0);
    ep_buffer_u32(&payload, kind);
    ep_buffer_u32(&payload, 0);
    ep_ipc_encode_bytes(&message, GENERATE_CORE_DUMP_3, payload.bytes, payload.size);
    message.failed |= payload.failed;
    bool ok = ep_ipc_exchange(client, &message, &reply, error);
    if (!ok && reply.size)
        add_refusal(&reply, error);
    ep_buffer_free(&payload);
    ep_buffer_free(&reply);
    return ok;
}

/* A single-file app writes only full cores, and says so. */
bool gcd_request_core(ep_ipc_client *client, const char *path, ep_error *error)
{
    return request(client, path, WITH_HEAP, error) ||
           (strstr(error->message, "full dumps") && request(client, path, FULL, error));
}
