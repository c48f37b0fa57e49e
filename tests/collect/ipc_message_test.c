#include "eventpipe/ipc/message.h"

#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/ipc/socket.h"
#include "tests/support/support.h"

static const uint8_t FILTERED_IDS[] = {7, 0, 0, 0, 9, 0, 0, 0};

static ep_buffer encoded(uint16_t command)
{
    ep_ipc_provider provider = {.keywords = 0x1980001,
                                .level = 5,
                                .name = ep_text_of("P"),
                                .only_listed = true,
                                .listed_count = 2,
                                .listed_ids = FILTERED_IDS};
    ep_ipc_tracing request = {.buffer_mb = 256,
                              .format = EP_IPC_FORMAT_NETTRACE,
                              .rundown_keywords = 0x108,
                              .blocking = true,
                              .provider_count = 1,
                              .providers = &provider};
    ep_buffer message = ep_buffer_over(test_memory(256), 256);
    ep_ipc_encode_tracing(&message, command, &request);
    require(!message.failed);
    return message;
}

static uint32_t decode(uint16_t command, const ep_buffer *message, ep_ipc_tracing *request)
{
    uint32_t hresult = ep_ipc_decode_tracing(command, message->bytes + EP_IPC_HEADER_SIZE,
                                             message->size - EP_IPC_HEADER_SIZE, request);
    at_test_end(free, request->providers);
    return hresult;
}

TEST(a_request_for_blocking_mode_has_the_documented_bytes)
{
    static const char expected[] = "DOTNET_IPC_V1\0\x58\0\x02\x07\0\0"
                                   "\0\0\0\0"                     /* A streaming session. */
                                   "\0\1\0\0\1\0\0\0"             /* The buffer and the format. */
                                   "\x08\1\0\0\0\0\0\0\0"         /* Rundown and stacks. */
                                   "\1\0\0\0"                     /* One provider: */
                                   "\1\0\x98\1\0\0\0\0\5\0\0\0"   /* its keywords and level, */
                                   "\2\0\0\0P\0\0\0\1\0\0\0\0\0"  /* name and arguments, */
                                   "\1\2\0\0\0\7\0\0\0\x09\0\0\0" /* and filter. */
                                   "\1\0\0\0";
    ep_buffer message = encoded(EP_IPC_COLLECT_TRACING_6);
    assert_int_equal(message.size, sizeof expected - 1);
    assert_memory_equal(message.bytes, expected, message.size);
}

TEST(each_version_of_the_request_implies_what_it_cannot_say)
{
    for (uint16_t command = EP_IPC_COLLECT_TRACING; ep_ipc_is_tracing(command); command++) {
        ep_buffer message = encoded(command);
        ep_ipc_tracing request;
        require(decode(command, &message, &request) == 0);
        assert_int_equal(request.buffer_mb, 256);
        assert_int_equal(request.rundown_keywords,
                         command >= EP_IPC_COLLECT_TRACING_4 ? 0x108 : EP_IPC_DEFAULT_RUNDOWN);
        assert_int_equal(request.stacks, command < EP_IPC_COLLECT_TRACING_3);
        assert_int_equal(request.blocking, command == EP_IPC_COLLECT_TRACING_6);
        assert_true(ep_text_equals(request.providers[0].name, "P"));
        assert_true(ep_ipc_filter_passes(&request.providers[0], 9));
        assert_int_equal(ep_ipc_filter_passes(&request.providers[0], 8), command < EP_IPC_COLLECT_TRACING_5);
    }
}

TEST(a_request_cut_at_any_byte_is_bad_encoding)
{
    for (uint16_t command = EP_IPC_COLLECT_TRACING; ep_ipc_is_tracing(command); command++) {
        ep_buffer message = encoded(command);
        ep_ipc_tracing request;
        while (--message.size >= EP_IPC_HEADER_SIZE)
            assert_int_equal(decode(command, &message, &request), EP_HRESULT_BAD_ENCODING);
    }
}

TEST(values_that_coreclr_turns_down_are_turned_down)
{
    static const struct {
        size_t offset;
        uint8_t value;
    } faults[] = {{0, 2},     {5, 0},  {8, 2},    {21, 0},    {23, 1}, {33, 6},
                  {40, 0x7F}, {41, 0}, {43, 'Q'}, {55, 0x7F}, {64, 2}};
    for (size_t i = 0; i < EP_COUNT_OF(faults); i++) {
        ep_buffer message = encoded(EP_IPC_COLLECT_TRACING_6);
        message.bytes[EP_IPC_HEADER_SIZE + faults[i].offset] = faults[i].value;
        ep_ipc_tracing request;
        assert_int_equal(decode(EP_IPC_COLLECT_TRACING_6, &message, &request), EP_HRESULT_BAD_ENCODING);
    }
}

TEST(a_header_needs_the_magic_and_a_size_that_covers_it)
{
    ep_ipc_header header;
    assert_int_equal(ep_ipc_decode_header((const uint8_t *)"DOTNET_IPC_V2\0\x14\0\4\0\0", &header),
                     EP_HRESULT_UNKNOWN_MAGIC);
    assert_int_equal(ep_ipc_decode_header((const uint8_t *)"DOTNET_IPC_V1\0\x13\0\4\0\0", &header),
                     EP_HRESULT_BAD_ENCODING);
    assert_int_equal(ep_ipc_decode_header((const uint8_t *)"DOTNET_IPC_V1\0\x1c\0\2\1\0", &header), 0);
    assert_int_equal(header.command, EP_IPC_STOP_TRACING);
    assert_int_equal(header.payload_size, 8);
}

TEST(process_information_fits_a_message_however_long_its_texts)
{
    char *huge = memset(test_memory(100001), 'x', 100000);
    ep_text text = ep_text_of(huge);
    ep_ipc_process_info info = {42, {1, 2, 3}, text, text, text, text, text, text};
    ep_buffer message = ep_buffer_over(test_memory(EP_IPC_MAX_MESSAGE), EP_IPC_MAX_MESSAGE);
    ep_ipc_encode_process_info(&message, EP_IPC_PROCESS_INFO_3, &info);
    require(!message.failed);
    ep_error error;
    require_ok(ep_ipc_decode_process_info(EP_IPC_PROCESS_INFO_3, message.bytes + EP_IPC_HEADER_SIZE,
                                          message.size - EP_IPC_HEADER_SIZE, &info, &error),
               error);
    assert_int_equal(info.pid, 42);
    assert_int_equal(info.cookie[2], 3);
    assert_int_equal(ep_text_utf16_units(info.runtime_id), 1024);
}

TEST(only_a_whole_socket_name_is_recognised)
{
    uint64_t pid = 0;
    uint64_t key = 0;
    assert_true(ep_ipc_parse_socket_name("dotnet-diagnostic-12-345-socket", &pid, &key));
    assert_int_equal(pid, 12);
    assert_int_equal(key, 345);
    static const char *const others[] = {"dotnet-diagnostic-12-345-socket~", "dotnet-diagnostic-12-socket",
                                         "dotnet-diagnostic-dsrouter-12-345-socket", "dotnet-diagnostic-"};
    for (size_t i = 0; i < EP_COUNT_OF(others); i++)
        assert_false(ep_ipc_parse_socket_name(others[i], &pid, &key));
}

TEST(a_socket_is_private_and_reachable_at_a_path_too_long_for_sun_path)
{
    const char *folder = scratch(text_of("%0200d", 0));
    const char *path = text_of("%s/socket", folder);
    require(mkdir(folder, 0700) == 0);
    int listener = ep_ipc_listen(path, 0);
    int connection = ep_ipc_dial(path, 0);
    struct stat status;
    require(listener >= 0 && connection >= 0 && stat(path, &status) == 0);
    assert_int_equal(status.st_mode & 0777, 0600);
    close(connection);
    close(listener);
}

TEST_MAIN(CASE(a_request_for_blocking_mode_has_the_documented_bytes),
          CASE(each_version_of_the_request_implies_what_it_cannot_say),
          CASE(a_request_cut_at_any_byte_is_bad_encoding),
          CASE(values_that_coreclr_turns_down_are_turned_down),
          CASE(a_header_needs_the_magic_and_a_size_that_covers_it),
          CASE(process_information_fits_a_message_however_long_its_texts),
          CASE(only_a_whole_socket_name_is_recognised),
          CASE(a_socket_is_private_and_reachable_at_a_path_too_long_for_sun_path))
