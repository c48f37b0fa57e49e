/* Names the host's code to Linux perf, through a perf map, a jitdump or both. */
#ifndef GCRT_CODE_PERF_H
#define GCRT_CODE_PERF_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/cursor.h"
#include "eventpipe/base/error.h"
#include "runtime/code/registry.h"

/* Applies the host's options and the environment. */
bool gcrt_perf_start(const gcrt_options *options, ep_error *error);
void gcrt_perf_stop(void);
/* In the child of a fork: the files are the parent's. Takes no lock. */
void gcrt_perf_forget(void);

/* The features whose files are being written. */
uint64_t gcrt_perf_features(void);

/* Under the code lock. */
void gcrt_perf_add(gcrt_method_record *record);

/* EnablePerfMap and DisablePerfMap, as ep_server_options.other_command. */
bool gcrt_perf_command(uint8_t command_set, uint8_t command_id, ep_cursor payload, uint32_t *result);

#endif
