/* perf's jitdump format, version 1: each method's name, code and source lines, dated on CLOCK_MONOTONIC.
 * Not thread-safe. */
#ifndef GCRT_CODE_JITDUMP_H
#define GCRT_CODE_JITDUMP_H

#include "runtime/code/methods.h"
#include "runtime/code/perf_file.h"

/* All zero is a jitdump that is not open. */
typedef struct gcrt_jitdump {
    gcrt_perf_file file;
    void *marker;
    uint64_t load_count;
} gcrt_jitdump;

bool gcrt_jitdump_open(gcrt_jitdump *dump, const char *folder, ep_error *error);
bool gcrt_jitdump_add(gcrt_jitdump *dump, const gcrt_method_record *record, const char *name);
void gcrt_jitdump_close(gcrt_jitdump *dump);

#endif
