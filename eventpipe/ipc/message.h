/* The messages of .NET's diagnostics protocol, for its client and its server alike. A connection
 * carries one request and one reply; after a tracing request's reply comes the nettrace stream.
 * Decoded texts point into the payload that they came from. */
#ifndef EP_IPC_MESSAGE_H
#define EP_IPC_MESSAGE_H

#include "eventpipe/base/codec.h"

enum {
    EP_IPC_HEADER_SIZE = 20,
    EP_IPC_MAX_MESSAGE = 65535, /* Header included. */
    EP_IPC_MAX_PROVIDERS = 1000,
    EP_IPC_COOKIE_SIZE = 16,
    EP_IPC_ADVERTISE_SIZE = 34,
};

/* The command set in the high byte, the id in the low one. */
enum {
    EP_IPC_STOP_TRACING = 0x0201,      /* A u64 session id, in the request and in the reply. */
    EP_IPC_COLLECT_TRACING = 0x0202,   /* ep_ipc_tracing; the reply is a u64 session id. */
    EP_IPC_COLLECT_TRACING_2 = 0x0203, /* Adds a rundown switch. */
    EP_IPC_COLLECT_TRACING_3 = 0x0204, /* Adds a stacks switch. */
    EP_IPC_COLLECT_TRACING_4 = 0x0205, /* Adds rundown keywords. .NET 9 and later. */
    EP_IPC_COLLECT_TRACING_5 = 0x0206, /* Adds the session type and event filters. .NET 10. */
    EP_IPC_COLLECT_TRACING_6 = 0x0207, /* Adds blocking mode. .NET 11. */
    EP_IPC_PROCESS_INFO = 0x0400,      /* No payload; the reply is an ep_ipc_process_info. */
    EP_IPC_RESUME_RUNTIME = 0x0401,    /* No payload; the reply is a u32 0. */
    EP_IPC_PROCESS_ENVIRONMENT = 0x0402,
    EP_IPC_PROCESS_INFO_2 = 0x0404,
    EP_IPC_ENABLE_PERF_MAP = 0x0405, /* A u32 kind; the reply is a u32 0. */
    EP_IPC_DISABLE_PERF_MAP = 0x0406,
    EP_IPC_PROCESS_INFO_3 = 0x0408,
    EP_IPC_OK = 0xFF00,
    EP_IPC_ERROR = 0xFFFF, /* A u32 HRESULT. */
};

#define EP_HRESULT_FAIL 0x80004005U
#define EP_HRESULT_INVALID_ARGUMENT 0x80070057U
#define EP_HRESULT_NOT_YET_AVAILABLE 0x8013135BU
#define EP_HRESULT_RUNTIME_UNINITIALIZED 0x80131371U
#define EP_HRESULT_BAD_ENCODING 0x80131384U
#define EP_HRESULT_UNKNOWN_COMMAND 0x80131385U /* The only one on which stock clients fall back. */
#define EP_HRESULT_UNKNOWN_MAGIC 0x80131386U
#define EP_HRESULT_NOT_SUPPORTED 0x80131515U

/* What the code means, in a few words. Never NULL. */
const char *ep_ipc_hresult_text(uint32_t hresult);

typedef struct ep_ipc_header {
    uint16_t command;
    size_t payload_size;
} ep_ipc_header;

/* Returns 0, or the HRESULT that a server answers with. */
uint32_t ep_ipc_decode_header(const uint8_t bytes[EP_IPC_HEADER_SIZE], ep_ipc_header *header);

/* Each encoder appends one whole message, and fails the buffer if the message would be too long. */
void ep_ipc_encode_bytes(ep_buffer *out, uint16_t command, const void *payload, size_t size);
void ep_ipc_encode_empty(ep_buffer *out, uint16_t command);
void ep_ipc_encode_u32(ep_buffer *out, uint16_t command, uint32_t value);
void ep_ipc_encode_u64(ep_buffer *out, uint16_t command, uint64_t value);

/* What a rundown switch that is on stands for. */
#define EP_IPC_DEFAULT_RUNDOWN 0x80020139U

enum {
    EP_IPC_FORMAT_NETPERF = 0,
    EP_IPC_FORMAT_NETTRACE = 1,
};

typedef struct ep_ipc_provider {
    uint64_t keywords;
    uint32_t level; /* 0 means all. */
    ep_text name, arguments;
    /* The filter passes only the listed ids, or all but those. All zero passes everything. */
    bool only_listed;
    uint32_t listed_count;
    const uint8_t *listed_ids; /* 4 bytes each, unaligned. */
} ep_ipc_provider;

bool ep_ipc_filter_passes(const ep_ipc_provider *provider, uint32_t event_id);

/* Fields that a command's version lacks are decoded as what that version implies. */
typedef struct ep_ipc_tracing {
    uint32_t buffer_mb;
    uint32_t format;
    uint64_t rundown_keywords; /* 0: no rundown. */
    bool stacks;
    bool blocking; /* Writers wait for room, instead of dropping events. */
    uint32_t provider_count;
    ep_ipc_provider *providers;
} ep_ipc_tracing;

bool ep_ipc_is_tracing(uint16_t command);
void ep_ipc_encode_tracing(ep_buffer *out, uint16_t command, const ep_ipc_tracing *request);
/* Returns 0, after which the caller frees request->providers, or the HRESULT to answer with. It
 * accepts what CoreCLR accepts, except sessions that have no stream (user_events). */
uint32_t ep_ipc_decode_tracing(uint16_t command, const void *payload, size_t size, ep_ipc_tracing *request);

/* The runtime version of a host of this project starts with this. */
#define EP_IPC_OWN_HOST_PREFIX "gcdump-"

typedef struct ep_ipc_process_info {
    uint64_t pid; /* As the process sees itself. */
    uint8_t cookie[EP_IPC_COOKIE_SIZE];
    ep_text command_line, os, architecture;
    ep_text entry_assembly, runtime_version; /* From ProcessInfo2. */
    ep_text runtime_id;                      /* From ProcessInfo3. */
} ep_ipc_process_info;

/* The reply to `command`. Texts are cut so that it always fits a message. */
void ep_ipc_encode_process_info(ep_buffer *out, uint16_t command, const ep_ipc_process_info *info);
bool ep_ipc_decode_process_info(uint16_t command, const void *payload, size_t size, ep_ipc_process_info *info,
                                ep_error *error);

/* What a runtime sends first on a connection that it opened itself. It has no header. */
typedef struct ep_ipc_advertise {
    uint8_t cookie[EP_IPC_COOKIE_SIZE];
    uint64_t pid;
} ep_ipc_advertise;

void ep_ipc_encode_advertise(uint8_t bytes[EP_IPC_ADVERTISE_SIZE], const ep_ipc_advertise *advertise);
bool ep_ipc_decode_advertise(const uint8_t bytes[EP_IPC_ADVERTISE_SIZE], ep_ipc_advertise *advertise);

#endif
