/* The test's own process as a host whose methods are slices of an array. */
#ifndef TESTS_CODE_FAKE_HOST_H
#define TESTS_CODE_FAKE_HOST_H

#include <gcdump/host.h>

#include "tests/code/recording.h"

enum {
    FAKE_MODULE = 0x5000,
    FAKE_METHOD_SIZE = 32,
    FAKE_METHOD_COUNT = 40000,
};

/* Fills in struct_size. The end of the test stops the runtime and unloads everything. */
void start_fake_host(gcrt_options options);

uint8_t *fake_code(size_t index);
/* Shop.Order.<name>(int), with the id index + 1. */
gcrt_method fake_method(size_t index, const char *name);
void load_fake_method(size_t index, const char *name);
/* /app/Shop.dll */
void load_fake_module(void);

/* A session on this process. */
recording *record_self(const char *provider, uint64_t keywords, uint32_t level);
recorded_trace stop_and_read(recording *session);

#endif
