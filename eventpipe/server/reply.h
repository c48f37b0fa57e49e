/* Replies on a non-blocking connection. A reply is smaller than a fresh socket's buffer, so none waits; a
 * client that has gone simply gets none. */
#ifndef EP_SERVER_REPLY_H
#define EP_SERVER_REPLY_H

#include <stdint.h>

/* OK for 0, and otherwise an error with this HRESULT. */
void ep_reply_result(int socket, uint32_t hresult);
void ep_reply_u64(int socket, uint64_t value);
void ep_reply_process_info(int socket, uint16_t command);

#endif
