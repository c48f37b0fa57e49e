/* A delegate holds the address of code, which leads to its MethodDesc in one of three ways: a stub that loads
 * it, the header before compiled code, or a precompiled module's map of entry points. */
#include "gcdump/sources/coreclr/methods.h"

#include <elf.h>

#include "gcdump/sources/coreclr/code.h"
#include "gcdump/sources/coreclr/internal.h"

enum {
    CHUNK_SIZE = 24,
    TOKEN_BITS = 12,
    KIND_MASK = 7,
    KIND_ARRAY = 4,
    KIND_GENERIC = 5,
    KIND_DYNAMIC = 7,
    /* A generic method has these where a dynamic one has its name. */
    ARGUMENTS_BEFORE_NAME = 8,
    ARGUMENT_COUNT_AFTER_NAME = 2,
    /* A suspended method's state, and the record that it shares with all that wait at the same place. */
    CONTINUATION_RESUME_INFO = 16,
    RESUME_ADDRESS = 8,
};

/* Marks a callee's key that is the address of such a record, and not of code. */
#define IS_RESUME_INFO (UINT64_C(1) << 63)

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

static bool read_method(gcd_clr *clr, uint64_t address, gcd_clr_method *method)
{
    const uint32_t mask = (1U << TOKEN_BITS) - 1;
    method_desc desc;
    method_chunk chunk;
    if (address % 8 || !gcd_space_read(clr->space, address, &desc, sizeof desc) ||
        !gcd_space_read(clr->space, address - CHUNK_SIZE - (uint64_t)desc.chunk_index * 8, &chunk,
                        sizeof chunk) ||
        desc.chunk_index > chunk.last_index)
        return false;
    unsigned kind = desc.flags & KIND_MASK;
    *method = (gcd_clr_method){.address = address,
                               .owner = gcd_clr_type_at(clr, chunk.method_table),
                               .is_generic = kind == KIND_GENERIC};
    if (!method->owner || kind == KIND_ARRAY)
        return false;
    if (kind != KIND_DYNAMIC)
        method->row = (chunk.token_range & mask) << TOKEN_BITS | (desc.token_remainder & mask);
    ep_buffer name = {0};
    method->name =
        gcd_clr_keep_text(clr, &name,
                          kind == KIND_DYNAMIC ? write_dynamic(clr, address, &name)
                                               : write_defined(clr, method->owner, method->row, &name));
    return true;
}

const gcd_clr_method *gcd_clr_method_at(gcd_clr *clr, uint64_t method_desc)
{
    gcd_clr_method *known, found;
    if (gcd_clr_recall(&clr->methods, method_desc, &known) || !read_method(clr, method_desc, &found))
        return known;
    known = gcd_clr_keep(clr, 1, sizeof found);
    if (!known || !gcd_clr_remember(clr, &clr->methods, method_desc, known))
        return NULL;
    *known = found;
    return known;
}

const char *gcd_clr_method_name(gcd_clr *clr, uint64_t method_desc)
{
    const gcd_clr_method *method = gcd_clr_method_at(clr, method_desc);
    return method ? method->name : NULL;
}

const gcd_clr_type *gcd_clr_method_argument(gcd_clr *clr, const gcd_clr_method *method, uint32_t index)
{
    uint64_t fields = method->address + clr->profile.dynamic_method_name;
    if (!method->is_generic || index >= gcd_space_u16(clr->space, fields + ARGUMENT_COUNT_AFTER_NAME))
        return NULL;
    uint64_t arguments = gcd_space_u64(clr->space, fields - ARGUMENTS_BEFORE_NAME);
    return gcd_clr_type_at(clr, gcd_space_u64(clr->space, arguments + (uint64_t)index * 8));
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

/* A list of delegates has the MethodDesc of Invoke in place of code. */
static const gcd_clr_method *method_entered_at(gcd_clr *clr, uint64_t code)
{
    if (gcd_clr_method_name(clr, code))
        return NULL;
    uint64_t loaded =
        clr->runtime.machine == EM_X86_64 ? loaded_by_x64_stub(clr, code) : loaded_by_arm64_stub(clr, code);
    if (loaded)
        return gcd_clr_method_at(clr, loaded);
    uint64_t header = gcd_space_u64(clr->space, code - 8);
    const gcd_clr_method *method =
        gcd_clr_method_at(clr, gcd_space_u64(clr->space, header + clr->profile.code_header_method));
    return method && method->name ? method : gcd_clr_method_at(clr, gcd_clr_precompiled_method(clr, code));
}

static uint64_t word_of(const uint8_t *object, uint32_t offset)
{
    uint64_t word = 0;
    if (offset <= GCD_CLR_DELEGATE_SIZE - sizeof word)
        memcpy(&word, object + offset, sizeof word);
    return word;
}

/* A static or open method's code is in a delegate's second field, and the first holds a thunk. */
uint64_t gcd_clr_callee_key(const gcd_clr *clr, const gcd_clr_type *type,
                            const uint8_t object[GCD_CLR_DELEGATE_SIZE])
{
    if (type->is_continuation)
        return word_of(object, CONTINUATION_RESUME_INFO) | IS_RESUME_INFO;
    uint64_t other = word_of(object, clr->profile.delegate_other_code);
    return (other ? other : word_of(object, clr->profile.delegate_code)) & ~IS_RESUME_INFO;
}

uint64_t gcd_clr_resume_address(gcd_clr *clr, uint64_t key)
{
    return key & IS_RESUME_INFO ? gcd_space_u64(clr->space, (key & ~IS_RESUME_INFO) + RESUME_ADDRESS) : 0;
}

const gcd_clr_method *gcd_clr_callee(gcd_clr *clr, uint64_t key)
{
    const gcd_clr_method *method;
    if (!gcd_clr_recall(&clr->callees, key, &method)) {
        method = key & IS_RESUME_INFO ? gcd_clr_method_around(clr, gcd_clr_resume_address(clr, key))
                                      : method_entered_at(clr, key);
        (void)gcd_clr_remember(clr, &clr->callees, key, method);
    }
    return method;
}

const char *gcd_clr_delegate_method(gcd_clr *clr, const uint8_t object[GCD_CLR_DELEGATE_SIZE])
{
    const gcd_clr_type *type = gcd_clr_type_at(clr, word_of(object, 0) & ~(uint64_t)7);
    const gcd_clr_method *method = type ? gcd_clr_callee(clr, gcd_clr_callee_key(clr, type, object)) : NULL;
    return method ? method->name : NULL;
}
