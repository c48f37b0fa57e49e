/* A method from its MethodDesc, from an address in its code, and from a delegate. */
#include "gcdump/sources/coreclr/methods.h"

#include <elf.h>
#include <stdlib.h>

#include "eventpipe/base/search.h"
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

/* From an address to its method and IL offset. The runtime lists its sections of code in a tree. In a section
 * of the JIT's, a map of nibbles leads to a method's start, before which its header is. A ReadyToRun image
 * has a sorted table of functions, and the runtime notes the method of each that it has used. */

enum {
    /* The tree. The lowest bit of a pointer in it is a flag. */
    TREE_LEVELS = 5,
    TREE_WIDTH = 256,
    MAX_TREE_STEPS = 1 << 20,
    FRAGMENT_SECTION = 24,
    SECTION_IS_CODE_HEAP = 2,

    /* A code heap, and the header of a method in it. */
    HEAP_MAP_BASE = 32,
    HEAP_MAP = 40,
    BYTES_PER_NIBBLE = 32,
    BYTES_PER_UNIT = 8 * BYTES_PER_NIBBLE,
    MAX_UNITS = 1 << 26, /* Read in all, between two listings of the sections. */
    HEADER_FUNCTION_COUNT = 32,
    HEADER_FUNCTIONS = 36,

    /* The runtime's record of a ReadyToRun image, and the image's own header. */
    INFO_HEADER = 16,
    INFO_COMPOSITE = 40, /* That of the image which has the code. */
    MAP_BUCKETS = 16,
    BUCKET_SLOTS = 4,
    MAX_BUCKETS = 1 << 20,
    IMAGE_SECTION_COUNT = 12,
    IMAGE_SECTIONS = 16,
    MAX_IMAGE_SECTIONS = 64,
    IMAGE_FUNCTIONS = 102,
    IMAGE_DEBUG_INFO = 105,
    MAX_HANDLERS = 1024,

    /* Debug information. */
    HAS_PATCHPOINTS = 1,
    HAS_INLINE_TREE = 2,
    IL_BIAS = 3, /* The values below it mark an epilogue, a prologue and code that has no source. */
    IL_PROLOGUE = 1,
    MAX_BOUNDS = 1 << 20,
};

typedef struct gcd_code_section {
    uint64_t start, end;
    uint64_t flags, manager, module, heap;
} section;

/* A method's table of functions, or an image's. An entry starts with its code's offset in the section. */
typedef struct function_table {
    uint64_t address;
    uint32_t count;
} function_table;

typedef struct code_place {
    gcd_clr_function function;
    const section *section;
    uint64_t header;     /* Of the method, or else of its image. */
    uint32_t body_index; /* In an image's table of functions. */
} code_place;

typedef struct listing {
    gcd_clr *clr;
    ep_id_map seen;
    uint32_t steps_left;
} listing;

static void add_sections(listing *list, uint64_t fragment)
{
    gcd_clr *clr = list->clr;
    for (gcd_chain chain = {0}; gcd_chain_goes_on(&chain, fragment) && list->steps_left;
         fragment = gcd_space_u64(clr->space, fragment) & ~(uint64_t)1, list->steps_left--) {
        uint64_t address = gcd_space_u64(clr->space, fragment + FRAGMENT_SECTION);
        section found;
        if (ep_id_map_find(&list->seen, address) || !gcd_clr_remember(clr, &list->seen, address, NULL) ||
            !gcd_space_read(clr->space, address, &found, sizeof found) ||
            !(found.flags & SECTION_IS_CODE_HEAP || found.module))
            continue;
        if (ep_array_reserve(&clr->sections, &clr->section_capacity, clr->section_count + 1, sizeof found))
            clr->sections[clr->section_count++] = found;
        else
            clr->out_of_memory = true;
    }
}

static void add_subtree(listing *list, uint64_t node, unsigned levels)
{
    uint64_t children[TREE_WIDTH];
    (void)gcd_space_read(list->clr->space, node, children, sizeof children);
    for (size_t i = 0; i < TREE_WIDTH && list->steps_left; i++) {
        if (!children[i] || --list->steps_left == 0)
            continue;
        if (levels > 1)
            add_subtree(list, children[i] & ~(uint64_t)1, levels - 1);
        else
            add_sections(list, children[i] & ~(uint64_t)1);
    }
}

static int by_start(const void *left, const void *right)
{
    const section *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

bool gcd_clr_has_code_map(gcd_clr *clr)
{
    if (clr->sections_epoch != gcd_space_epoch(clr->space) + 1) {
        listing list = {.clr = clr, .steps_left = MAX_TREE_STEPS};
        clr->sections_epoch = gcd_space_epoch(clr->space) + 1;
        clr->section_count = clr->buckets_read = clr->units_read = 0;
        add_subtree(&list, clr->code_map, TREE_LEVELS);
        ep_id_map_free(&list.seen);
        if (clr->sections)
            qsort(clr->sections, clr->section_count, sizeof(section), by_start);
    }
    return clr->section_count > 0;
}

static int against_section(const void *address, const void *item)
{
    const section *around = item;
    return (*(const uint64_t *)address >= around->end) - (*(const uint64_t *)address < around->start);
}

static uint64_t function_entry(const gcd_clr *clr, function_table table, uint32_t index)
{
    return table.address + (uint64_t)index * (clr->runtime.machine == EM_X86_64 ? 12 : 8);
}

/* Fills in the function that holds the address, and returns its index; or the count. */
static uint32_t find_function(gcd_clr *clr, function_table table, uint64_t address, code_place *place)
{
    uint64_t base = place->section->start;
    uint32_t low = EP_PARTITION_POINT(
        i, table.count, base + gcd_space_u32(clr->space, function_entry(clr, table, i)) <= address);
    if (low == 0)
        return table.count;
    /* An entry ends with its unwind information. On arm64 that starts with the length. */
    uint64_t entry = function_entry(clr, table, low - 1);
    gcd_clr_function *function = &place->function;
    function->start = base + gcd_space_u32(clr->space, entry);
    function->unwind_info = base + gcd_space_u32(clr->space, function_entry(clr, table, low) - 4);
    uint64_t end =
        clr->runtime.machine == EM_X86_64
            ? base + gcd_space_u32(clr->space, entry + 4)
            : function->start + (gcd_space_u32(clr->space, function->unwind_info) & 0x3FFFFULL) * 4;
    return address < end ? low - 1 : table.count;
}

/* Each 32 bytes of a code heap have a nibble, eight to a unit and the highest first: 0, or 1 plus the number
 * of the word where a method starts. From .NET 10 on, a unit that lies wholly inside a method has the offset
 * of its start instead, which a lowest nibble above 8 marks. */
static uint64_t start_of_jitted(gcd_clr *clr, uint64_t heap, uint64_t address)
{
    uint64_t base = gcd_space_u64(clr->space, heap + HEAP_MAP_BASE),
             map = gcd_space_u64(clr->space, heap + HEAP_MAP), offset = address - base;
    for (uint64_t unit = offset / BYTES_PER_UNIT + 1;
         address >= base && unit-- > 0 && clr->units_read++ < MAX_UNITS;) {
        uint32_t nibbles;
        if (!gcd_space_read(clr->space, map + unit * 4, &nibbles, sizeof nibbles))
            break;
        if ((nibbles & 15) > 8)
            return base + (nibbles & ~15U) + ((nibbles & 15) - 9ULL) * 4;
        for (uint64_t part = (unit + 1) * BYTES_PER_UNIT; nibbles; nibbles >>= 4) {
            part -= BYTES_PER_NIBBLE;
            uint64_t start = part + ((nibbles & 15) - 1ULL) * 4;
            if (nibbles & 15 && start <= offset)
                return base + start;
        }
    }
    return 0;
}

/* A stub has a small number in place of a header. */
static uint64_t find_jitted(gcd_clr *clr, uint64_t address, code_place *place)
{
    place->function.method_start = start_of_jitted(clr, place->section->heap, address);
    place->header = gcd_space_u64(clr->space, place->function.method_start - 8);
    function_table table = {place->header + HEADER_FUNCTIONS,
                            gcd_space_u32(clr->space, place->header + HEADER_FUNCTION_COUNT)};
    return find_function(clr, table, address, place) < table.count
               ? gcd_space_u64(clr->space, place->header + clr->profile.code_header_method)
               : 0;
}

static uint64_t image_info(gcd_clr *clr, uint64_t module)
{
    uint64_t info = gcd_space_u64(clr->space, module + clr->profile.module_ready_to_run);
    return gcd_space_u64(clr->space, info + INFO_COMPOSITE);
}

/* A bucket has four keys, then their values, which are stored halved and whose top bits are flags. */
static void index_entry_points(gcd_clr *clr, uint64_t info)
{
    uint64_t buckets = gcd_space_u64(clr->space, info + clr->profile.entry_point_map + MAP_BUCKETS);
    uint64_t count = gcd_space_u64(clr->space, buckets), bucket[2][BUCKET_SLOTS];
    for (uint64_t i = 1; i <= count && clr->buckets_read < MAX_BUCKETS && !clr->out_of_memory &&
                         gcd_space_read(clr->space, buckets + i * sizeof bucket, bucket, sizeof bucket);
         i++, clr->buckets_read++)
        for (size_t k = 0; k < BUCKET_SLOTS; k++)
            if (bucket[0][k] > 1)
                (void)gcd_clr_remember(clr, &clr->entry_points, bucket[0][k],
                                       (void *)(uintptr_t)(bucket[1][k] << 1));
}

static uint64_t method_of_entry_point(gcd_clr *clr, const section *image, uint64_t address)
{
    /* An image's start is no entry point, so its entry notes when the image was indexed. */
    const uint64_t *known = ep_id_map_find(&clr->entry_points, image->start);
    if (!known || *known != clr->sections_epoch) {
        (void)gcd_clr_remember(clr, &clr->entry_points, image->start, (void *)(uintptr_t)clr->sections_epoch);
        index_entry_points(clr, image_info(clr, image->module));
    }
    known = address != image->start ? ep_id_map_find(&clr->entry_points, address) : NULL;
    return known ? *known : 0;
}

/* The address of one of an image's sections, or 0. */
static uint64_t image_section(gcd_clr *clr, const code_place *place, uint32_t kind, uint32_t *size)
{
    uint32_t count = gcd_space_u32(clr->space, place->header + IMAGE_SECTION_COUNT), entry[3];
    for (uint32_t i = 0; i < count && i < MAX_IMAGE_SECTIONS; i++) {
        (void)gcd_space_read(clr->space, place->header + IMAGE_SECTIONS + i * sizeof entry, entry,
                             sizeof entry);
        *size = entry[2];
        if (entry[0] == kind)
            return place->section->start + entry[1];
    }
    *size = 0;
    return 0;
}

/* A method's handlers follow its body. */
static uint64_t find_precompiled(gcd_clr *clr, uint64_t address, code_place *place)
{
    uint32_t size;
    place->header = gcd_space_u64(clr->space, image_info(clr, place->section->module) + INFO_HEADER);
    function_table table = {.address = image_section(clr, place, IMAGE_FUNCTIONS, &size)};
    table.count = (uint32_t)(size / (function_entry(clr, table, 1) - table.address));
    uint32_t index = find_function(clr, table, address, place);
    for (uint32_t back = 0; index < table.count && back <= index && back < MAX_HANDLERS; back++) {
        place->body_index = index - back;
        place->function.method_start =
            place->section->start + gcd_space_u32(clr->space, function_entry(clr, table, index - back));
        uint64_t method = method_of_entry_point(clr, place->section, place->function.method_start);
        if (method)
            return method;
    }
    return 0;
}

static const section *section_at(gcd_clr *clr, uint64_t address)
{
    return gcd_clr_has_code_map(clr)
               ? bsearch(&address, clr->sections, clr->section_count, sizeof(section), against_section)
               : NULL;
}

static bool find_place(gcd_clr *clr, uint64_t address, code_place *place)
{
    *place = (code_place){.section = section_at(clr, address)};
    if (place->section)
        place->function.method = gcd_clr_method_at(clr, (place->section->flags & SECTION_IS_CODE_HEAP
                                                             ? find_jitted
                                                             : find_precompiled)(clr, address, place));
    return place->function.method != NULL;
}

bool gcd_clr_function_at(gcd_clr *clr, uint64_t address, gcd_clr_function *function)
{
    code_place place;
    bool found = find_place(clr, address, &place);
    *function = place.function;
    return found;
}

/* The method whose code holds the address, compiled by the JIT or ahead of time. Code that was added since
 * the address space was last forgotten may be missed. For a return address, pass the one before it. */
static const gcd_clr_method *clr_method_around(gcd_clr *clr, uint64_t address)
{
    code_place place;
    return find_place(clr, address, &place) ? place.function.method : NULL;
}

/* The MethodDesc of the precompiled method that starts at the address, or 0. */
static uint64_t clr_precompiled_method(gcd_clr *clr, uint64_t address)
{
    const section *image = section_at(clr, address);
    return image && !(image->flags & SECTION_IS_CODE_HEAP) ? method_of_entry_point(clr, image, address) : 0;
}

/* Debug information is a stream of bits, the lowest first. */
typedef struct bit_reader {
    gcd_address_space *space;
    uint64_t address, position;
} bit_reader;

/* At most 32. */
static uint32_t take_bits(bit_reader *in, unsigned count)
{
    uint64_t bits = 0;
    unsigned skipped = in->position % 8;
    (void)gcd_space_read(in->space, in->address + in->position / 8, &bits, (skipped + count + 7) / 8);
    in->position += count;
    return (uint32_t)(bits >> skipped & ((UINT64_C(1) << count) - 1));
}

/* Three bits to a nibble, the highest first; the fourth says that more follow. */
static uint32_t take_number(bit_reader *in)
{
    uint32_t value = 0, nibble = 8;
    for (int i = 0; i < 11 && nibble & 8; i++) {
        nibble = take_bits(in, 4);
        value = value << 3 | (nibble & 7);
    }
    return value;
}

static void align_to_byte(bit_reader *in)
{
    in->position = (in->position + 7) / 8 * 8;
}

/* An image's numbers have their length in their lowest bits, in unary. */
static uint32_t take_image_number(bit_reader *in)
{
    unsigned more = 0;
    while (more < 4 && take_bits(in, 1))
        more++;
    if (more < 4)
        return take_bits(in, 7 * (more + 1));
    align_to_byte(in);
    return take_bits(in, 32);
}

/* The section is a sparse array by function: an offset for each block of 16, then a binary tree for each. An
 * element may refer back to an equal one. */
static uint64_t precompiled_debug_info(gcd_clr *clr, const code_place *place)
{
    uint32_t size, index = place->body_index;
    bit_reader in = {.space = clr->space, .address = image_section(clr, place, IMAGE_DEBUG_INFO, &size)};
    uint32_t header = take_image_number(&in), width = 8U << (header & 3);
    if (index >= header >> 2 || width > 32)
        return 0;
    uint64_t blocks = in.position;
    in.position += (uint64_t)(index / 16) * width;
    in.position = blocks + (uint64_t)take_bits(&in, width) * 8;
    for (uint32_t bit = 8; bit; bit /= 2) {
        uint64_t node = in.position;
        uint32_t value = take_image_number(&in);
        if (index & bit && value & 2)
            in.position = node + (uint64_t)(value >> 2) * 8;
        else if (value == index % 16 << 2)
            break;
        else if (index & bit || !(value & 1))
            return 0;
    }
    uint64_t element = in.position / 8;
    uint32_t back = take_image_number(&in);
    return in.address + (back ? element - back : in.position / 8);
}

/* Before .NET 11 a byte of flags comes first, and tells what lies between it and the sizes. */
static uint64_t jitted_debug_info(gcd_clr *clr, const code_place *place)
{
    /* The record of a loop's patchpoints ends in a word for each local, 24 bytes after their count. */
    const uint64_t patchpoints_local_count = clr->profile.major >= 10 ? 16 : 8;
    uint64_t at = gcd_space_u64(clr->space, place->header);
    if (!at || clr->profile.major >= 11)
        return at;
    uint8_t flags = gcd_space_u8(clr->space, at++);
    if (flags & HAS_PATCHPOINTS)
        at += patchpoints_local_count + 24 +
              gcd_space_u32(clr->space, at + patchpoints_local_count) * UINT64_C(4);
    return flags & HAS_INLINE_TREE ? at + 4 + gcd_space_u32(clr->space, at) : at;
}

/* Leaves the reader at the bounds, which map code to IL. Where a profiler has rewritten the IL, it is the
 * bounds of the original. False if there are none. */
static bool skip_to_bounds(bit_reader *in, unsigned major)
{
    uint32_t size = take_number(in), original_size = 0, skipped = 0;
    if (major >= 11 && size == 0) {
        size = take_number(in);
        skipped = size + take_number(in);
        original_size = take_number(in);
        for (int i = 0; i < 3; i++)
            (void)take_number(in);
    } else {
        if (size == UINT32_MAX) {
            skipped = size = take_number(in);
            original_size = take_number(in);
        }
        (void)take_number(in);
    }
    align_to_byte(in);
    in->position += original_size ? (uint64_t)skipped * 8 : 0;
    return size != 0;
}

/* Bounds are numbers before .NET 10, and then fields of fixed widths. Those of calls repeat others. */
static uint32_t search_bounds(bit_reader *in, unsigned major, uint64_t code_offset)
{
    uint32_t count = take_number(in), found = GCD_NO_IL_OFFSET, step_bits = 0, il_bits = 0;
    if (major >= 10) {
        step_bits = take_number(in) % 32 + 1;
        il_bits = take_number(in) % 32 + 1;
        align_to_byte(in);
    }
    for (uint64_t i = 0, reached = 0; i < count && count <= MAX_BOUNDS; i++) {
        bool is_call = major >= 10 && take_bits(in, major >= 11 ? 3 : 2) & 1;
        reached += major >= 10 ? take_bits(in, step_bits) : take_number(in);
        uint32_t il = major >= 10 ? take_bits(in, il_bits) : take_number(in);
        is_call |= major < 10 && take_number(in) & 0x10;
        if (reached > code_offset)
            break;
        if (!is_call && (il >= IL_BIAS || il == IL_PROLOGUE))
            found = il >= IL_BIAS ? il - IL_BIAS : 0;
    }
    return found;
}

uint32_t gcd_clr_il_offset(gcd_clr *clr, uint64_t address)
{
    code_place place;
    if (!find_place(clr, address, &place))
        return GCD_NO_IL_OFFSET;
    bool is_jitted = place.section->flags & SECTION_IS_CODE_HEAP;
    bit_reader in = {.space = clr->space,
                     .address = (is_jitted ? jitted_debug_info : precompiled_debug_info)(clr, &place)};
    return in.address && skip_to_bounds(&in, clr->profile.major)
               ? search_bounds(&in, clr->profile.major, address - place.function.method_start)
               : GCD_NO_IL_OFFSET;
}

/* A delegate holds the address of code, which leads to its MethodDesc in one of three ways: a stub that loads
 * it, the header before compiled code, or a precompiled module's map of entry points. */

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
    return method && method->name ? method : gcd_clr_method_at(clr, clr_precompiled_method(clr, code));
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
        method = key & IS_RESUME_INFO ? clr_method_around(clr, gcd_clr_resume_address(clr, key))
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
