/* Constants of the .nettrace format, versions 4 and 5, for its writer and its reader. */
#ifndef EP_NETTRACE_H
#define EP_NETTRACE_H

#define EP_NETTRACE_MAGIC "Nettrace"
/* Follows the magic, after its length as a u32. From version 6 on that u32 is 0. */
#define EP_NETTRACE_SERIALIZER "!FastSerialization.1"

#define EP_NETTRACE_TRACE "Trace"
#define EP_NETTRACE_METADATA_BLOCK "MetadataBlock"
#define EP_NETTRACE_STACK_BLOCK "StackBlock"
#define EP_NETTRACE_EVENT_BLOCK "EventBlock"
#define EP_NETTRACE_SEQUENCE_BLOCK "SPBlock"

enum {
    EP_NETTRACE_TRACE_VERSION = 4, /* Version 5 has this number too. */
    EP_NETTRACE_BLOCK_VERSION = 2,
    EP_NETTRACE_BLOCK_ALIGNMENT = 4,    /* Of a block's content, counted from the start of the stream. */
    EP_NETTRACE_BLOCK_HEADER_SIZE = 20, /* Of event and metadata blocks, at least. */
    EP_NETTRACE_BLOCK_COMPRESSED = 0x1, /* In that header's flags. */
};

enum {
    EP_NETTRACE_TAG_NULL = 1, /* In place of an object, it ends the stream. */
    EP_NETTRACE_TAG_BEGIN_OBJECT = 5,
    EP_NETTRACE_TAG_END_OBJECT = 6,
};

/* The first byte of a compressed record says which fields differ from those of the record before. */
enum {
    EP_RECORD_METADATA_ID = 0x01,
    EP_RECORD_CAPTURE = 0x02, /* Sequence number, capture thread and processor. */
    EP_RECORD_THREAD = 0x04,
    EP_RECORD_STACK = 0x08,
    EP_RECORD_ACTIVITY = 0x10,
    EP_RECORD_RELATED_ACTIVITY = 0x20,
    EP_RECORD_SORTED = 0x40, /* Not a field: no later event is older than this one. */
    EP_RECORD_PAYLOAD_SIZE = 0x80,
};

#define EP_NETTRACE_UNKNOWN_PROCESSOR 0xFFFFFFFFU
/* In a metadata record's field list: UTF-16 that ends in a NUL. */
#define EP_NETTRACE_TYPE_STRING 18U

#endif
