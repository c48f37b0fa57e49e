/* A dump that the process writes to a file itself. */
#ifndef GCRT_DUMP_TRACE_FILE_H
#define GCRT_DUMP_TRACE_FILE_H

#include "runtime/dump/snapshot.h"

/* On the dump's thread. Takes the dump, with its dump_done, from the setup's reserve. A failure leaves no
 * file, and any that had the name stays as it was. */
bool gcrt_write_trace_file(const gcrt_dump_setup *setup, const char *path, bool with_values, ep_error *error);

#endif
