#include "gcdump/base/packer.h"

#include "eventpipe/base/text.h"

static int append(void *out, const char *bytes, size_t size)
{
    ep_buffer_put(out, bytes, size);
    return 0;
}

msgpack_packer gcd_packer_into(ep_buffer *out)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    return packer;
}

void gcd_pack_text(msgpack_packer *packer, const char *text)
{
    if (!text) {
        msgpack_pack_nil(packer);
        return;
    }
    ep_buffer valid = {0};
    ep_buffer_utf8(&valid, ep_text_of(text));
    msgpack_pack_str(packer, valid.size);
    ep_buffer *out = packer->data;
    ep_buffer_put(out, valid.bytes, valid.size);
    out->failed |= valid.failed;
    ep_buffer_free(&valid);
}
