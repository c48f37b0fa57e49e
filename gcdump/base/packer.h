/* msgpack-c's packer, writing into an ep_buffer, whose sticky failure stands for its results. */
#ifndef GCD_PACKER_H
#define GCD_PACKER_H

#include <msgpack.h>

#include "eventpipe/base/buffer.h"

/* The buffer is borrowed for as long as the packer is used. */
msgpack_packer gcd_packer_into(ep_buffer *out);
/* A string, always valid UTF-8; NULL gives nil. */
void gcd_pack_text(msgpack_packer *packer, const char *text);

#endif
