#include "tests/files/foreign_dump.h"

static void put_ascii(ep_buffer *out, const char *text)
{
    ep_buffer_u32(out, text ? (uint32_t)strlen(text) : UINT32_MAX);
    ep_buffer_string(out, text ? text : "");
}

/* Returns the label of the class. */
static uint32_t begin_object(ep_buffer *out, const char *name, uint32_t version, uint32_t least_reader)
{
    uint32_t label = (uint32_t)out->size + 1;
    ep_buffer_string(out, "\4\4\1");
    ep_buffer_u32(out, version);
    ep_buffer_u32(out, least_reader);
    put_ascii(out, name);
    ep_buffer_u8(out, 6);
    return label;
}

static void put_type(ep_buffer *out, const char *name, uint32_t size, const char *module)
{
    put_ascii(out, name);
    ep_buffer_u32(out, size);
    put_ascii(out, module);
}

static void put_module(ep_buffer *out, size_t size_width)
{
    const uint64_t size = 0x200000, guid[2] = {1, 2};
    begin_object(out, "Graphs.Module", 0, 0);
    put_ascii(out, "/app/native");
    ep_buffer_u64(out, 0x400000);
    ep_buffer_put(out, &size, size_width);
    ep_buffer_u64(out, 638000000000000000);
    put_ascii(out, "native.pdb");
    ep_buffer_put(out, guid, sizeof guid);
    ep_buffer_u32(out, 1);
    ep_buffer_u8(out, 6);
}

/* Returns the label of the region's end. */
static uint32_t put_deferred_types(ep_buffer *out, size_t size_width)
{
    ep_buffer_u32(out, 1);
    ep_buffer_u32(out, 4);
    uint32_t module = 0;
    for (uint32_t type = 0; type < 4; type++) {
        ep_buffer_u32(out, type < 2 ? 0 : 0xABC);
        if (type < 2) {
            ep_buffer_u8(out, 1);
        } else if (type == 2) {
            module = (uint32_t)out->size;
            put_module(out, size_width);
        } else {
            ep_buffer_u8(out, 2);
            ep_buffer_u32(out, module);
        }
        put_ascii(out, type == 3 ? " (Bytes > 1K)" : NULL);
    }
    ep_buffer_u8(out, 6);
    return (uint32_t)out->size;
}

static uint32_t put_graph(ep_buffer *out, const foreign_dump *dump)
{
    static const uint8_t records[] = {0,          0, /* 3: */ 6, 0, /* 0: */ 2, 2,  1, 3,
                                      /* 1: */ 4, 2, 1,          3, /* 2: */ 5, 32, 0};
    static const uint32_t offsets[] = {4, 8, 12, 2, 0};
    static const uint64_t addresses[] = {0, 0x1000, 0x1020, 0x9000, 0x7770};
    bool is_nameless = dump->module_size_width != 0;
    uint32_t node_count = 5 + dump->extra_nodes;
    begin_object(out, "Graphs.MemoryGraph", 1, is_nameless);
    ep_buffer_u64(out, 5056);
    ep_buffer_u32(out, 0);
    ep_buffer_u32(out, 4);
    put_type(out, "UNDEFINED", 0, NULL);
    put_type(out, "[.NET Roots]", 0, NULL);
    put_type(out, is_nameless ? NULL : "App.Item", 24, is_nameless ? NULL : "/app/App.dll");
    put_type(out, is_nameless ? NULL : "App.Item (Bytes > 1K)", 5000, NULL);

    ep_buffer_u32(out, node_count);
    ep_buffer_put(out, offsets, sizeof offsets);
    for (uint32_t i = 0; i < dump->extra_nodes; i++)
        ep_buffer_u32(out, 0);
    ep_buffer_u32(out, sizeof records);
    ep_buffer_put(out, records, sizeof records);
    uint32_t deferred_end = is_nameless ? put_deferred_types(out, dump->module_size_width) : 0;
    ep_buffer_u32(out, node_count);
    ep_buffer_put(out, addresses, sizeof addresses);
    for (uint32_t i = 0; i < dump->extra_nodes; i++)
        ep_buffer_u64(out, 0);
    if (!dump->is_32_bit)
        ep_buffer_string(out, "\10\1");
    if (dump->has_unknown_fields)
        ep_buffer_string(out, "\11ab\13abcdefgh\1");
    ep_buffer_u8(out, 6);
    return deferred_end;
}

static void put_segments(ep_buffer *out)
{
    const uint64_t bounds[7] = {0x1000, 0xA000};
    begin_object(out, "DotNetHeapInfo", 0, 0);
    ep_buffer_u64(out, 0x9000);
    ep_buffer_u32(out, 2);
    uint32_t segment_class = begin_object(out, "GCHeapDumpSegment", 1, 1);
    ep_buffer_put(out, bounds, sizeof bounds);
    ep_buffer_string(out, "\6\4\2");
    ep_buffer_u32(out, segment_class);
    ep_buffer_put(out, bounds, sizeof bounds);
    ep_buffer_string(out, "\6\6");
}

static void put_facts(ep_buffer *out, const foreign_dump *dump)
{
    static const float averages[] = {1, 1}, multipliers[] = {1, 1, 10, 1};
    ep_buffer_u8(out, !dump->is_32_bit);
    ep_buffer_put(out, averages, sizeof averages);
    ep_buffer_u8(out, 1);
    if (dump->has_segments)
        put_segments(out);
    else
        ep_buffer_u8(out, 1);
    put_ascii(out, "the log");
    ep_buffer_u64(out, 637134336000000000); /* The start of 2020. */
    put_ascii(out, "box");
    put_ascii(out, "app");
    ep_buffer_u32(out, 77);
    ep_buffer_u64(out, 0);
    ep_buffer_u64(out, (uint64_t)1 << 30);
    ep_buffer_u32(out, dump->is_sampled ? 4 : 0);
    ep_buffer_put(out, multipliers, dump->is_sampled ? sizeof multipliers : 0);
}

ep_buffer foreign_dump_bytes(const foreign_dump *dump)
{
    ep_buffer out = {0};
    put_ascii(&out, "!FastSerialization.1");
    begin_object(&out, "GCHeapDump", dump->version, dump->least_reader);
    uint32_t deferred_end = put_graph(&out, dump);
    put_facts(&out, dump);

    ep_buffer_u8(&out, 0xC);
    ep_buffer_u32(&out, 0);
    begin_object(&out, "InteropInfo", 0, 0);
    ep_buffer_u32(&out, 0);
    ep_buffer_u8(&out, 6);
    uint32_t region_end = (uint32_t)out.size;
    if (dump->writer) {
        ep_buffer_u8(&out, 0xD);
        put_ascii(&out, dump->writer);
    }
    if (dump->blob.size) {
        ep_buffer_u8(&out, 0xE);
        ep_buffer_u32(&out, (uint32_t)dump->blob.size);
        ep_buffer_put(&out, dump->blob.bytes, dump->blob.size);
    }
    ep_buffer_string(&out, "\6\6");
    uint32_t table = (uint32_t)out.size;
    const uint32_t trailer[] = {2, region_end, deferred_end, table, table + 12};
    ep_buffer_put(&out, trailer, sizeof trailer);
    return out;
}
