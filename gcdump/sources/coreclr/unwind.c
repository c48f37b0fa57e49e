/* CoreCLR describes frames in Windows's formats on Linux too. Both are a list of codes that undo the
 * prologue, last instruction first. */
#include "gcdump/sources/coreclr/unwind.h"

#include <elf.h>

#include "eventpipe/base/cursor.h"

#define MAX_FRAME_SIZE (1 << 30)

typedef struct undoing {
    ep_cursor codes;
    bool is_from_frame_pointer;
    int64_t height; /* Of the stack pointer so far, above its own or the frame pointer's value in the body. */
    uint32_t saved_mask;
    int64_t saved[GCD_FRAME_REGISTERS]; /* Heights. */
} undoing;

static void note_saved(undoing *undo, unsigned number, int64_t height)
{
    if (number >= GCD_FRAME_REGISTERS) {
        ep_cursor_reject(&undo->codes, "register");
        return;
    }
    undo->saved_mask |= 1U << number;
    undo->saved[number] = height;
}

/* What was allocated after the frame pointer was set no longer matters. */
static void go_by_frame_pointer(undoing *undo, int64_t its_height)
{
    for (size_t i = 0; i < GCD_FRAME_REGISTERS; i++)
        undo->saved[i] -= undo->height + its_height;
    undo->is_from_frame_pointer = true;
    undo->height = -its_height;
}

static int64_t operand(undoing *undo, size_t size)
{
    return (int64_t)ep_cursor_uint(&undo->codes, size, "operand");
}

static void undo_x64_code(undoing *undo, unsigned frame_offset)
{
    enum {
        PUSH = 0,
        ALLOCATE = 1,
        ALLOCATE_SMALL = 2,
        SET_FRAME_POINTER = 3,
        SAVE = 4,
        SAVE_FAR = 5,
        SAVE_VECTOR = 8,
        SAVE_VECTOR_FAR = 9,
        SET_FRAME_POINTER_FAR = 11,
    };
    unsigned code = ep_cursor_u16(&undo->codes, "code") >> 8, argument = code >> 4;
    switch (code & 15) {
    case PUSH:
        note_saved(undo, argument, undo->height);
        undo->height += 8;
        break;
    case ALLOCATE:
        undo->height += argument ? operand(undo, 4) : operand(undo, 2) * 8;
        break;
    case ALLOCATE_SMALL:
        undo->height += argument * 8 + 8;
        break;
    case SET_FRAME_POINTER:
    case SET_FRAME_POINTER_FAR:
        go_by_frame_pointer(undo, ((code & 15) == SET_FRAME_POINTER ? frame_offset : operand(undo, 4)) * 16);
        break;
    case SAVE:
    case SAVE_FAR:
        note_saved(undo, argument,
                   undo->height + ((code & 15) == SAVE ? operand(undo, 2) * 8 : operand(undo, 4)));
        break;
    case SAVE_VECTOR:
    case SAVE_VECTOR_FAR:
        (void)operand(undo, (code & 15) == SAVE_VECTOR ? 2 : 4);
        break;
    default:
        ep_cursor_reject(&undo->codes, "code");
    }
}

static bool undo_x64(gcd_address_space *space, uint64_t address, undoing *undo)
{
    uint8_t header[4], codes[2 * UINT8_MAX];
    if (!gcd_space_read(space, address, header, sizeof header) || (header[0] & 7) != 1 ||
        !gcd_space_read(space, address + sizeof header, codes, (size_t)header[2] * 2))
        return false;
    for (undo->codes = ep_cursor_over(codes, (size_t)header[2] * 2, 0); ep_cursor_left(&undo->codes);)
        undo_x64_code(undo, header[3] >> 4U);
    note_saved(undo, GCD_RETURN_ADDRESS, undo->height);
    undo->height += 8;
    return ep_cursor_ok(&undo->codes);
}

/* The codes of arm64 that save registers or move the stack pointer. Their bytes come highest first. A code is
 * its pattern, then a register's number, then an amount in units of 8 or 16 bytes. */
typedef enum arm64_effect {
    STORES,    /* At the amount above the stack pointer. */
    PUSHES,    /* Moves the stack pointer by the amount, and stores there. */
    ALLOCATES, /* Only moves it. */
} arm64_effect;

static const struct arm64_code {
    uint8_t pattern, pattern_bits, size, amount_bits, bias;
    arm64_effect effect;
    uint8_t first, step, count; /* Of the general registers that it saves. */
    bool with_return_address;
} arm64_codes[] = {
    {0x00, 3, 1, 5, 0, ALLOCATES, 0, 0, 0, false},  {0x20, 3, 1, 5, 0, PUSHES, 19, 0, 2, false},
    {0x40, 2, 1, 6, 0, STORES, 29, 0, 2, false},    {0x80, 2, 1, 6, 1, PUSHES, 29, 0, 2, false},
    {0xC0, 5, 2, 11, 0, ALLOCATES, 0, 0, 0, false}, {0xC8, 6, 2, 6, 0, STORES, 19, 1, 2, false},
    {0xCC, 6, 2, 6, 1, PUSHES, 19, 1, 2, false},    {0xD0, 6, 2, 6, 0, STORES, 19, 1, 1, false},
    {0xD4, 7, 2, 5, 1, PUSHES, 19, 1, 1, false},    {0xD6, 7, 2, 6, 0, STORES, 19, 2, 1, true},
    {0xD8, 7, 2, 6, 0, STORES, 0, 0, 0, false},     {0xDA, 7, 2, 6, 1, PUSHES, 0, 0, 0, false},
    {0xDC, 7, 2, 6, 0, STORES, 0, 0, 0, false},     {0xDE, 8, 2, 5, 1, PUSHES, 0, 0, 0, false},
    {0xE0, 8, 4, 24, 0, ALLOCATES, 0, 0, 0, false},
};

/* `more_pairs` of the following registers are saved after those that the code names. */
static void undo_arm64_code(undoing *undo, uint8_t first_byte, unsigned more_pairs)
{
    const struct arm64_code *code = arm64_codes;
    while (code < arm64_codes + EP_COUNT_OF(arm64_codes) &&
           (first_byte ^ code->pattern) >> (8 - code->pattern_bits))
        code++;
    if (code == arm64_codes + EP_COUNT_OF(arm64_codes)) {
        ep_cursor_reject(&undo->codes, "code");
        return;
    }
    uint32_t bits = first_byte ^ code->pattern;
    for (unsigned i = 1; i < code->size; i++)
        bits = bits << 8 | ep_cursor_u8(&undo->codes, "code");
    int64_t amount =
        ((bits & ((1U << code->amount_bits) - 1)) + code->bias) * (code->effect == ALLOCATES ? 16LL : 8);
    int64_t at = undo->height + (code->effect == STORES ? amount : 0);
    unsigned first = code->first + code->step * (bits >> code->amount_bits);
    /* Past x28 the pairs go on into the vector registers. */
    for (unsigned i = 0;
         code->count && i < code->count + 2 * more_pairs && (i < code->count || first + i < 29); i++)
        note_saved(undo, first + i, at + 8LL * i);
    if (code->with_return_address)
        note_saved(undo, GCD_RETURN_ADDRESS, at + 8);
    undo->height += code->effect == STORES ? 0 : amount;
}

static bool undo_arm64(gcd_address_space *space, uint64_t address, undoing *undo)
{
    enum {
        SET_FRAME_POINTER = 0xE1,
        ADD_FRAME_POINTER = 0xE2,
        NOTHING = 0xE3,
        END = 0xE4,
        END_OF_FRAGMENT = 0xE5,
        SAVE_NEXT = 0xE6,
        SIGN_RETURN_ADDRESS = 0xFC,
        HAS_ONE_EPILOGUE = 1 << 21,
    };
    uint32_t header = gcd_space_u32(space, address), extended = gcd_space_u32(space, address + 4);
    bool is_extended = header >> 22 == 0;
    uint64_t epilogues = is_extended ? extended & 0xFFFF : header >> 22 & 31;
    size_t size = (size_t)(is_extended ? extended >> 16 & 0xFF : header >> 27) * 4;
    uint8_t codes[4 * UINT8_MAX];
    if (!gcd_space_read(space,
                        address + (is_extended ? 8 : 4) + (header & HAS_ONE_EPILOGUE ? 0 : epilogues * 4),
                        codes, size))
        return false;
    undo->codes = ep_cursor_over(codes, size, 0);
    for (unsigned more_pairs = 0;;) {
        uint8_t code = ep_cursor_u8(&undo->codes, "code");
        if (code == END || !ep_cursor_ok(&undo->codes))
            return ep_cursor_ok(&undo->codes);
        if (code == SET_FRAME_POINTER || code == ADD_FRAME_POINTER)
            go_by_frame_pointer(undo, code == ADD_FRAME_POINTER ? operand(undo, 1) * 8 : 0);
        else if (code != SAVE_NEXT && code != NOTHING && code != END_OF_FRAGMENT &&
                 code != SIGN_RETURN_ADDRESS)
            undo_arm64_code(undo, code, more_pairs);
        more_pairs = code == SAVE_NEXT ? more_pairs + 1 : 0;
    }
}

bool gcd_clr_frame_layout(gcd_clr *clr, const gcd_clr_function *function, gcd_frame_layout *layout)
{
    undoing undo = {0};
    bool is_x64 = gcd_clr_runtime_of(clr)->machine == EM_X86_64;
    if (!(is_x64 ? undo_x64 : undo_arm64)(gcd_clr_space(clr), function->unwind_info, &undo) ||
        undo.height <= 0 || undo.height > MAX_FRAME_SIZE)
        return false;
    *layout = (gcd_frame_layout){.is_from_frame_pointer = undo.is_from_frame_pointer,
                                 .size = (uint32_t)undo.height};
    for (unsigned i = 0; i < GCD_FRAME_REGISTERS; i++) {
        int64_t depth = undo.height - undo.saved[i];
        if (undo.saved_mask >> i & 1 && depth > 0 && depth <= MAX_FRAME_SIZE)
            layout->saved[i] = (uint32_t)depth;
    }
    return layout->saved[GCD_RETURN_ADDRESS] != 0;
}

bool gcd_native_frame_layout(gcd_address_space *space, uint64_t start, gcd_frame_layout *layout)
{
    const uint8_t push = 0x50, high_register = 0x41;
    uint8_t code[16];
    (void)gcd_space_read(space, start, code, sizeof code);
    ep_cursor in = ep_cursor_over(code, sizeof code, 0);
    ep_cursor_expect(&in, "\x55\x48\x89\xE5", "push rbp; mov rbp, rsp");
    *layout = (gcd_frame_layout){.size = 16};
    while (ep_cursor_ok(&in)) {
        uint8_t first = ep_cursor_u8(&in, "instruction");
        uint8_t last = first == high_register ? ep_cursor_u8(&in, "instruction") : first;
        if ((last & ~7) != push)
            return true;
        layout->size += 8;
        layout->saved[(first == high_register ? 8 : 0) + (last & 7)] = layout->size;
    }
    return false;
}
