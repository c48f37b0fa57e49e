/* How this process describes itself to clients. */
#ifndef EP_SERVER_IDENTITY_H
#define EP_SERVER_IDENTITY_H

#include "eventpipe/ipc/message.h"
#include "eventpipe/nettrace/writer.h"

/* Reads the command line and draws a new cookie. The strings are borrowed. */
void ep_identity_establish(const char *program_name, const char *runtime_version);

const ep_ipc_process_info *ep_identity(void);
/* What a trace gets of the command line: the program and its entry assembly. */
const char *ep_identity_program(void);

/* Writes the ProcessInfo event, once in a stream. */
bool ep_identity_write(ep_nettrace_writer *writer);

#endif
