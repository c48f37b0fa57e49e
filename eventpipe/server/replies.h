/* What this process says to its clients. */
#ifndef EP_SERVER_REPLIES_H
#define EP_SERVER_REPLIES_H

#include <stdint.h>

#include "eventpipe/ipc/message.h"
#include "eventpipe/nettrace/writer.h"

/* Reads the command line and draws a new cookie. The strings are borrowed. */
void ep_identity_establish(const char *program_name, const char *runtime_version);

const ep_ipc_process_info *ep_identity(void);
/* What a trace gets of the command line: the program and its entry assembly. */
const char *ep_identity_program(void);

/* Writes the ProcessInfo event, once in a stream. */
bool ep_identity_write(ep_nettrace_writer *writer);

/* Replies on a non-blocking connection. A reply is smaller than a fresh socket's buffer, so none waits; a
 * client that has gone simply gets none. */

/* OK for 0, and otherwise an error with this HRESULT. */
void ep_reply_result(int socket, uint32_t hresult);
void ep_reply_u64(int socket, uint64_t value);
void ep_reply_process_info(int socket, uint16_t command);

#endif
