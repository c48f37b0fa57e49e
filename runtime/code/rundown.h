/* The rundown: what a session is told, as it ends, about the code that is loaded. */
#ifndef GCRT_CODE_RUNDOWN_H
#define GCRT_CODE_RUNDOWN_H

#include "eventpipe/server/provider.h"

extern ep_provider gcrt_rundown_provider;

/* Before the server starts. The program's name is borrowed until it has stopped. */
void gcrt_rundown_configure(const char *host_name, const char *program_name);

#endif
