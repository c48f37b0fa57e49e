/* A delegate holds the address of code, which leads to its MethodDesc in one of three ways: a stub that loads
 * it, the header before compiled code, or a precompiled module's map of entry points. */
#include "gcdump/sources/coreclr/methods.h"

#include <elf.h>

#include "gcdump/sources/coreclr/internal.h"

enum {
    CHUNK_SIZE = 24,
    TOKEN_BITS = 12,
    KIND_MASK = 7,
    KIND_ARRAY = 4,
    KIND_DYNAMIC = 7,
    MAP_BUCKETS = 16,
    BUCKET_SLOTS = 4,
    MAX_BUCKETS = 1 << 20,
};

typedef struct method_desc {
    uint16_t token_remainder;
    uint8_t chunk_index, entry_flags;
    uint16_t slot, flags;
} method_desc;

typedef struct method_chunk {
    uint64_t method_table, next;
    uint8_t last_index, last_number; /* In units of 8 bytes, and of methods. */
    uint16_t token_range;
} method_chunk;

static bool write_defined(gcd_clr *clr, const gcd_clr_type *owner, uint32_t row, ep_buffer *name)
{
    const gcd_metadata *metadata = gcd_clr_metadata(clr, owner->module);
    const char *type_name = gcd_clr_type_name(clr, owner);
    uint32_t first, end;
    if (!metadata || !type_name)
        return false;
    gcd_metadata_members(metadata, owner->row, GCD_METHOD_DEF, &first, &end);
    ep_buffer_printf(name, "%s.", type_name);
    return (metadata->row_counts[GCD_METHOD_POINTER] || (row >= first && row < end)) &&
           gcd_metadata_text(metadata, GCD_METHOD_DEF, row, GCD_METHOD_NAME, name);
}

/* A dynamic method that has been collected still points at its freed name. The allocator has put an address
 * there, which reads as at most six characters, so only a longer text of printable ASCII is a name. */
static bool write_dynamic(gcd_clr *clr, uint64_t address, ep_buffer *name)
{
    const size_t address_bytes = 6;
    char text[1024];
    size_t length = 0;
    if (!gcd_space_string(clr->space, gcd_space_u64(clr->space, address + clr->profile.dynamic_method_name),
                          text, sizeof text))
        return false;
    while (text[length] >= ' ' && text[length] <= '~')
        length++;
    ep_buffer_put(name, text, length);
    return text[length] == '\0' && length > address_bytes;
}

static bool write_method(gcd_clr *clr, uint64_t address, ep_buffer *name)
{
    method_desc method;
    method_chunk chunk;
    if (address % 8 || !gcd_space_read(clr->space, address, &method, sizeof method) ||
        !gcd_space_read(clr->space, address - CHUNK_SIZE - (uint64_t)method.chunk_index * 8, &chunk,
                        sizeof chunk) ||
        method.chunk_index > chunk.last_index)
        return false;
    const gcd_clr_type *owner = gcd_clr_type_at(clr, chunk.method_table);
    if (!owner || (method.flags & KIND_MASK) == KIND_ARRAY)
        return false;
    if ((method.flags & KIND_MASK) == KIND_DYNAMIC)
        return write_dynamic(clr, address, name);
    const uint32_t mask = (1U << TOKEN_BITS) - 1;
    return write_defined(clr, owner,
                         (chunk.token_range & mask) << TOKEN_BITS | (method.token_remainder & mask), name);
}

const char *gcd_clr_method_name(gcd_clr *clr, uint64_t method_desc)
{
    const char *known;
    if (gcd_clr_recall(&clr->methods, method_desc, &known))
        return known;
    ep_buffer name = {0};
    known = gcd_clr_keep_text(clr, &name, write_method(clr, method_desc, &name));
    if (known)
        (void)gcd_clr_remember(clr, &clr->methods, method_desc, known);
    return known;
}

/* A stub starts with "mov r10, [rip + n]", perhaps after "jmp [rip + n]". */
static uint64_t loaded_by_x64_stub(gcd_clr *clr, uint64_t code)
{
    code += gcd_space_u16(clr->space, code) == 0x25FF ? 6 : 0;
    if ((gcd_space_u32(clr->space, code) & 0xFFFFFF) != 0x158B4C)
        return 0;
    return gcd_space_u64(clr->space,
                         code + 7 + (uint64_t)(int64_t)(int32_t)gcd_space_u32(clr->space, code + 3));
}

/* A stub starts with a load from a label, and has "ldr x12, label" among its first four instructions. */
static uint64_t loaded_by_arm64_stub(gcd_clr *clr, uint64_t code)
{
    for (uint64_t at = code; gcd_space_u32(clr->space, code) >> 24 == 0x58 && at < code + 16; at += 4) {
        uint32_t instruction = gcd_space_u32(clr->space, at);
        if ((instruction & 0xFF80001F) == 0x5800000C)
            return gcd_space_u64(clr->space, at + (uint64_t)(instruction >> 5 & 0x3FFFF) * 4);
    }
    return 0;
}

/* A bucket has four keys, then their values, which are stored halved and whose top bits are flags. */
static bool index_entry_points(void *context, uint64_t module)
{
    gcd_clr *clr = context;
    uint64_t info = gcd_space_u64(clr->space, module + clr->profile.module_ready_to_run);
    uint64_t buckets =
        info ? gcd_space_u64(clr->space, info + clr->profile.entry_point_map + MAP_BUCKETS) : 0;
    uint64_t count = gcd_space_u64(clr->space, buckets), bucket[2][BUCKET_SLOTS];
    for (uint64_t i = 1; i <= count && clr->buckets_read < MAX_BUCKETS &&
                         gcd_space_read(clr->space, buckets + i * sizeof bucket, bucket, sizeof bucket);
         i++, clr->buckets_read++)
        for (size_t k = 0; k < BUCKET_SLOTS; k++)
            if (bucket[0][k] > 1 && !gcd_clr_remember(clr, &clr->entry_points, bucket[0][k],
                                                      (void *)(uintptr_t)(bucket[1][k] << 1)))
                return false;
    return true;
}

static uint64_t precompiled_method(gcd_clr *clr, uint64_t code)
{
    if (clr->profile.entry_point_map && clr->buckets_read == 0) {
        clr->buckets_read = 1;
        gcd_clr_visit_modules(clr, index_entry_points, clr);
    }
    const uint64_t *method = ep_id_map_find(&clr->entry_points, code);
    return method ? *method : 0;
}

static const char *method_at(gcd_clr *clr, uint64_t code)
{
    uint64_t loaded =
        clr->runtime.machine == EM_X86_64 ? loaded_by_x64_stub(clr, code) : loaded_by_arm64_stub(clr, code);
    if (loaded)
        return gcd_clr_method_name(clr, loaded);
    uint64_t header = gcd_space_u64(clr->space, code - 8);
    const char *name =
        gcd_clr_method_name(clr, gcd_space_u64(clr->space, header + clr->profile.code_header_method));
    return name ? name : gcd_clr_method_name(clr, precompiled_method(clr, code));
}

static uint64_t word_of(const uint8_t *object, uint32_t offset)
{
    uint64_t word = 0;
    if (offset <= GCD_CLR_DELEGATE_SIZE - sizeof word)
        memcpy(&word, object + offset, sizeof word);
    return word;
}

/* A static or open method's code is in the second field, and the first holds a thunk. A list has there the
 * MethodDesc of Invoke, which is no code and so leads to no name. */
uint64_t gcd_clr_delegate_code(const gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE])
{
    uint64_t other = word_of(object, clr->profile.delegate_other_code);
    return other ? other : word_of(object, clr->profile.delegate_code);
}

const char *gcd_clr_code_name(gcd_clr *clr, uint64_t code)
{
    const char *name;
    if (!gcd_clr_recall(&clr->code_names, code, &name)) {
        name = gcd_clr_method_name(clr, code) ? NULL : method_at(clr, code);
        (void)gcd_clr_remember(clr, &clr->code_names, code, name);
    }
    return name;
}

const char *gcd_clr_delegate_method(gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE])
{
    return gcd_clr_code_name(clr, gcd_clr_delegate_code(clr, object));
}
