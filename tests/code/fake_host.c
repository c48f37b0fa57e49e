#include "tests/code/fake_host.h"

#include <unistd.h>

static uint8_t code[FAKE_METHOD_COUNT * FAKE_METHOD_SIZE];

static void stop_fake_host(__attribute__((unused)) void *nothing)
{
    gcrt_stop();
    gcrt_code_freed(code, sizeof code);
    gcrt_module_unloaded(FAKE_MODULE);
}

void start_fake_host(gcrt_options options)
{
    options.struct_size = sizeof options;
    at_test_end(stop_fake_host, NULL);
    if (gcrt_start(&options) != GCRT_OK)
        test_fail("gcrt_start: %s", gcrt_error_message());
}

uint8_t *fake_code(size_t index)
{
    return &code[index * FAKE_METHOD_SIZE];
}

gcrt_method fake_method(size_t index, const char *name)
{
    return (gcrt_method){.struct_size = sizeof(gcrt_method),
                         .id = index + 1,
                         .module = FAKE_MODULE,
                         .type_name = "Shop.Order",
                         .name = name,
                         .parameters = "(int)",
                         .code = fake_code(index),
                         .code_size = FAKE_METHOD_SIZE};
}

void load_fake_method(size_t index, const char *name)
{
    gcrt_method method = fake_method(index, name);
    require(gcrt_method_loaded(&method) == GCRT_OK);
}

void load_fake_module(void)
{
    gcrt_module module = {.struct_size = sizeof module,
                          .id = FAKE_MODULE,
                          .path = "/app/Shop.dll",
                          .assembly_name = "Shop, Version=1.0.0.0",
                          .build_id = "build-7"};
    require(gcrt_module_loaded(&module) == GCRT_OK);
}

recording *record_self(const char *provider, uint64_t keywords, uint32_t level)
{
    return recording_start(getpid(), request_for(PROVIDER(provider, keywords, level)));
}

recorded_trace stop_and_read(recording *session)
{
    return read_trace(recording_stop(session));
}
