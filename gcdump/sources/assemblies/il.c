/* Reduces each method's IL to the members that it uses. One pass in the order of the instructions keeps, for
 * each slot of the evaluation stack and each local, the member that its value came from. That tells which
 * field a call is made on. Where branches join, the last one counts: the result is a hint, and never needs to
 * be exact. */
#include <stdlib.h>

#include "eventpipe/base/search.h"
#include "gcdump/heap/packing.h"
#include "gcdump/sources/assemblies/assembly.h"

enum {
    MAX_BODY = 1 << 20,
    MAX_SIGNATURE = 256,
    MAX_ARGUMENTS_TEXT = 1024,
    MAX_DEPTH = 16,
    MAX_STACK = 64,
    MAX_LOCALS = 256,
    READ_PER_BYTE_KEPT = 16, /* Methods may share a body, so the file's size does not bound the work. */
};

/* ECMA-335, II.23.1.16 and II.23.2. */
enum {
    VOID = 0x01,
    POINTER = 0x0F,
    BY_REFERENCE = 0x10,
    STRUCT = 0x11,
    CLASS = 0x12,
    TYPE_PARAMETER = 0x13,
    INSTANTIATION = 0x15,
    VECTOR = 0x1D,
    METHOD_PARAMETER = 0x1E,
    REQUIRED_MODIFIER = 0x1F,
    OPTIONAL_MODIFIER = 0x20,
    FIELD_SIGNATURE = 0x06,
    IS_GENERIC = 0x10,
    HAS_THIS = 0x20,
};

#define TOKEN(table, row) ((uint32_t)(table) << 24 | ((row)&0xFFFFFFU))
#define TABLE_OF(token) ((gcd_table)((token) >> 24))
#define ROW_OF(token) ((token)&0xFFFFFFU)

/* Stands for the store to an element of an array, which the digest shows as a call. */
#define ELEMENT_TOKEN 0U
#define NULL_VALUE (GCD_NO_MEMBER - 1)

/* What the pass needs to know of a member. */
typedef struct member {
    uint32_t parameter_count;
    bool has_this, returns;
    bool is_framework; /* Of a type in System. */
    bool is_getter;
    bool is_hoisted; /* A field that the compiler made for a state machine, which works as a local. */
    uint32_t held;   /* By such a field. */
} member;

typedef struct digest {
    const gcd_metadata *metadata;
    gcd_text_pool pool;
    ep_id_map by_token;
    member *members;
    size_t member_count, member_capacity;
    ep_buffer packed_members, bodies, type, name, assembly, result, arguments;

    /* Of the method in hand. */
    ep_buffer uses;
    uint32_t use_count, offset, last_offset;
    uint32_t stack[MAX_STACK], locals[MAX_LOCALS];
    size_t depth;
    ep_id_map depths; /* At the targets of branches that leave values on the stack. */
} digest;

/* Members */

static uint32_t type_token(uint32_t coded)
{
    static const gcd_table tables[] = {GCD_TYPE_DEF, GCD_TYPE_REF, GCD_TYPE_SPEC, GCD_MODULE_ROW};
    return TOKEN(tables[coded & 3], coded >> 2);
}

static uint32_t enclosing_type(const gcd_metadata *metadata, uint32_t token)
{
    if (TABLE_OF(token) == GCD_TYPE_REF) {
        uint32_t scope = gcd_metadata_cell(metadata, GCD_TYPE_REF, ROW_OF(token), GCD_TYPE_REF_SCOPE);
        return (scope & 3) == 3 ? TOKEN(GCD_TYPE_REF, scope >> 2) : 0;
    }
    uint32_t row = gcd_metadata_last_row(metadata, GCD_NESTED_CLASS, GCD_NESTED_TYPE, ROW_OF(token));
    return row && gcd_metadata_cell(metadata, GCD_NESTED_CLASS, row, GCD_NESTED_TYPE) == ROW_OF(token)
               ? TOKEN(GCD_TYPE_DEF, gcd_metadata_cell(metadata, GCD_NESTED_CLASS, row, GCD_ENCLOSING_TYPE))
               : 0;
}

/* Of a TypeDef or a TypeRef, without its arity. `assembly` is optional. */
static void put_type_name(const gcd_metadata *metadata, uint32_t token, ep_buffer *out, ep_buffer *assembly)
{
    gcd_table table = TABLE_OF(token);
    uint32_t rows[MAX_DEPTH];
    size_t count = 0, start = out->size;
    if (table != GCD_TYPE_DEF && table != GCD_TYPE_REF)
        return;
    do
        rows[count++] = ROW_OF(token);
    while (count < MAX_DEPTH && (token = enclosing_type(metadata, token)));
    uint32_t scope =
        table == GCD_TYPE_REF ? gcd_metadata_cell(metadata, table, rows[count - 1], GCD_TYPE_REF_SCOPE) : 0;
    if (assembly && (scope & 3) == 2)
        (void)gcd_metadata_text(metadata, GCD_ASSEMBLY_REF, scope >> 2, GCD_ASSEMBLY_REF_NAME, assembly);
    (void)gcd_metadata_text(metadata, table, rows[count - 1], GCD_TYPE_NAMESPACE, out);
    ep_buffer_put(out, ".", out->size > start);
    while (count--) {
        start = out->size;
        (void)gcd_metadata_text(metadata, table, rows[count], GCD_TYPE_NAME_COLUMN, out);
        const uint8_t *arity = out->size > start ? memchr(out->bytes + start, '`', out->size - start) : NULL;
        if (arity)
            out->size = (size_t)(arity - out->bytes);
        ep_buffer_put(out, "+", count > 0);
    }
}

/* Takes a type from a signature. Its name goes to `head`, or if that is NULL among the arguments. False for
 * void. */
static bool take_type(digest *d, ep_cursor *signature, ep_buffer *head, unsigned depth)
{
    uint8_t element = ep_cursor_u8(signature, "element");
    for (; element == REQUIRED_MODIFIER || element == OPTIONAL_MODIFIER;
         element = ep_cursor_u8(signature, "element"))
        (void)gcd_signature_number(signature);
    if (depth == MAX_DEPTH)
        return true;
    if (element == POINTER || element == BY_REFERENCE || element == VECTOR) {
        (void)take_type(d, signature, element == VECTOR ? NULL : head, depth + 1);
    } else if (element == INSTANTIATION) {
        (void)take_type(d, signature, head, depth + 1);
        for (uint32_t left = gcd_signature_number(signature); left && ep_cursor_left(signature); left--)
            (void)take_type(d, signature, NULL, depth + 1);
    } else if (element == TYPE_PARAMETER || element == METHOD_PARAMETER) {
        (void)gcd_signature_number(signature);
    } else if (element == CLASS || element == STRUCT) {
        uint32_t token = type_token(gcd_signature_number(signature));
        if (!head && d->arguments.size > MAX_ARGUMENTS_TEXT)
            return true;
        ep_buffer_put(&d->arguments, " ", !head && d->arguments.size);
        put_type_name(d->metadata, token, head ? head : &d->arguments,
                      head == &d->type ? &d->assembly : NULL);
    }
    return element != VOID;
}

static void describe_type(digest *d, uint32_t token)
{
    uint8_t bytes[MAX_SIGNATURE];
    if (TABLE_OF(token) != GCD_TYPE_SPEC) {
        put_type_name(d->metadata, token, &d->type, &d->assembly);
        return;
    }
    ep_cursor signature =
        gcd_metadata_blob(d->metadata, GCD_TYPE_SPEC, ROW_OF(token), 0, bytes, sizeof bytes);
    (void)take_type(d, &signature, &d->type, 0);
}

static void describe_signature(digest *d, gcd_table table, uint32_t row, unsigned column, member *found)
{
    uint8_t bytes[MAX_SIGNATURE];
    ep_cursor signature = gcd_metadata_blob(d->metadata, table, row, column, bytes, sizeof bytes);
    uint8_t convention = ep_cursor_u8(&signature, "convention");
    if (convention & IS_GENERIC)
        (void)gcd_signature_number(&signature);
    if (convention != FIELD_SIGNATURE)
        found->parameter_count = gcd_signature_number(&signature);
    found->has_this = convention & HAS_THIS;
    found->returns = take_type(d, &signature, &d->result, 0);
}

/* Gives the generic method's own token. */
static uint32_t describe_instantiation(digest *d, uint32_t row)
{
    uint8_t bytes[MAX_SIGNATURE];
    ep_cursor signature =
        gcd_metadata_blob(d->metadata, GCD_METHOD_SPEC, row, GCD_METHOD_ARGUMENTS, bytes, sizeof bytes);
    (void)ep_cursor_u8(&signature, "convention");
    for (uint32_t left = gcd_signature_number(&signature); left && ep_cursor_left(&signature); left--)
        (void)take_type(d, &signature, NULL, 0);
    uint32_t method = gcd_metadata_cell(d->metadata, GCD_METHOD_SPEC, row, GCD_GENERIC_METHOD);
    return TOKEN(method & 1 ? GCD_MEMBER_REF : GCD_METHOD_DEF, method >> 1);
}

/* Fills the digest's texts. Gives the row of a method that is defined here, or 0. */
static uint32_t describe(digest *d, uint32_t token, member *found)
{
    static const gcd_table parents[8] = {[0] = GCD_TYPE_DEF, [1] = GCD_TYPE_REF, [4] = GCD_TYPE_SPEC};
    const gcd_metadata *metadata = d->metadata;
    if (TABLE_OF(token) == GCD_METHOD_SPEC)
        token = describe_instantiation(d, ROW_OF(token));
    gcd_table table = TABLE_OF(token);
    uint32_t row = ROW_OF(token);
    if (table == GCD_METHOD_DEF || table == GCD_FIELD) {
        bool is_field = table == GCD_FIELD;
        unsigned list = is_field ? GCD_TYPE_DEF_FIELDS : GCD_TYPE_DEF_METHODS;
        describe_type(d, TOKEN(GCD_TYPE_DEF, gcd_metadata_last_row(metadata, GCD_TYPE_DEF, list, row)));
        (void)gcd_metadata_text(metadata, table, row, is_field ? GCD_FIELD_NAME : GCD_METHOD_NAME, &d->name);
        describe_signature(d, table, row, is_field ? GCD_FIELD_SIGNATURE : GCD_METHOD_SIGNATURE, found);
    } else if (table == GCD_MEMBER_REF) {
        uint32_t parent = gcd_metadata_cell(metadata, table, row, GCD_MEMBER_PARENT);
        describe_type(d, TOKEN(parents[parent & 7], parent >> 3));
        (void)gcd_metadata_text(metadata, table, row, GCD_MEMBER_NAME, &d->name);
        describe_signature(d, table, row, GCD_MEMBER_SIGNATURE, found);
    } else if (table == GCD_STANDALONE_SIGNATURE) {
        describe_signature(d, table, row, 0, found);
    } else if (token == ELEMENT_TOKEN) {
        ep_buffer_string(&d->name, "set_Item");
    } else {
        describe_type(d, token);
    }
    return table == GCD_METHOD_DEF ? row : 0;
}

static bool holds(const ep_buffer *text, const char *part, bool at_start)
{
    size_t size = strlen(part);
    return text->size >= size && memmem(text->bytes, at_start ? size : text->size, part, size);
}

/* GCD_NO_MEMBER when out of memory. */
static uint32_t member_of(digest *d, uint32_t token)
{
    const uint64_t *index =
        ep_array_reserve(&d->members, &d->member_capacity, d->member_count + 1, sizeof *d->members)
            ? ep_id_map_add(&d->by_token, token, d->member_count)
            : NULL;
    d->bodies.failed |= !index;
    if (!index || *index < d->member_count)
        return index ? (uint32_t)*index : GCD_NO_MEMBER;
    member *found = &d->members[d->member_count++];
    *found = (member){.held = GCD_NO_MEMBER};
    uint32_t row = describe(d, token, found);
    found->is_framework = holds(&d->type, "System.", true);
    found->is_getter = holds(&d->name, "get_", true) && found->parameter_count == 0;
    found->is_hoisted = holds(&d->name, "<>", true) || holds(&d->name, ">5__", false);
    ep_buffer *texts[] = {&d->type, &d->name, &d->assembly, &d->result, &d->arguments};
    for (size_t i = 0; i < EP_COUNT_OF(texts); i++)
        ep_buffer_varint(&d->packed_members, gcd_pool_text(&d->pool, texts[i]));
    ep_buffer_varint(&d->packed_members, row);
    return (uint32_t)*index;
}

/* Instructions */

typedef enum action {
    PLAIN, /* What it pushes comes from the first value that it pops. */
    BRANCH,
    JUMP, /* A branch that is always taken. */
    SWITCH,
    END, /* Nothing stays on the stack. */
    DUPLICATE,
    LOAD_NULL,
    LOAD_LOCAL,
    STORE_LOCAL,
    /* The rest name a member. */
    CALL,
    VIRTUAL_CALL,
    INDIRECT_CALL,
    CONSTRUCT,
    POINT_AT,
    LOAD_FIELD,
    STORE_FIELD,
    NAME_TYPE,
    STORE_ELEMENT,
} action;

/* It stands for the opcodes after the row before, up to `last`. */
typedef struct opcodes {
    uint16_t last;
    uint8_t operand_size, pops, pushes, action;
} opcodes;

#define PREFIX 0xFE
#define PREFIXED 0x100

/* ECMA-335, III. */
static const opcodes instructions[] = {
    {0x01, 0, 0, 0, PLAIN},
    {0x05, 0, 0, 1, PLAIN},
    {0x09, 0, 0, 1, LOAD_LOCAL},
    {0x0D, 0, 1, 0, STORE_LOCAL},
    {0x0F, 1, 0, 1, PLAIN},
    {0x10, 1, 1, 0, PLAIN},
    {0x12, 1, 0, 1, LOAD_LOCAL},
    {0x13, 1, 1, 0, STORE_LOCAL},
    {0x14, 0, 0, 1, LOAD_NULL},
    {0x1E, 0, 0, 1, PLAIN},
    {0x1F, 1, 0, 1, PLAIN},
    {0x20, 4, 0, 1, PLAIN},
    {0x21, 8, 0, 1, PLAIN},
    {0x22, 4, 0, 1, PLAIN},
    {0x23, 8, 0, 1, PLAIN},
    {0x25, 0, 1, 2, DUPLICATE},
    {0x26, 0, 1, 0, PLAIN},
    {0x27, 4, 0, 0, END},
    {0x28, 4, 0, 0, CALL},
    {0x29, 4, 1, 0, INDIRECT_CALL},
    {0x2A, 0, 0, 0, END},
    {0x2B, 1, 0, 0, JUMP},
    {0x2D, 1, 1, 0, BRANCH},
    {0x37, 1, 2, 0, BRANCH},
    {0x38, 4, 0, 0, JUMP},
    {0x3A, 4, 1, 0, BRANCH},
    {0x44, 4, 2, 0, BRANCH},
    {0x45, 4, 1, 0, SWITCH},
    {0x50, 0, 1, 1, PLAIN},
    {0x57, 0, 2, 0, PLAIN},
    {0x64, 0, 2, 1, PLAIN},
    {0x6E, 0, 1, 1, PLAIN},
    {0x6F, 4, 0, 0, VIRTUAL_CALL},
    {0x70, 4, 2, 0, PLAIN},
    {0x71, 4, 1, 1, PLAIN},
    {0x72, 4, 0, 1, PLAIN},
    {0x73, 4, 0, 0, CONSTRUCT},
    {0x75, 4, 1, 1, PLAIN},
    {0x78, 0, 1, 1, PLAIN},
    {0x79, 4, 1, 1, PLAIN},
    {0x7A, 0, 0, 0, END},
    {0x7C, 4, 1, 1, LOAD_FIELD},
    {0x7D, 4, 2, 0, STORE_FIELD},
    {0x7F, 4, 0, 1, LOAD_FIELD},
    {0x80, 4, 1, 0, STORE_FIELD},
    {0x81, 4, 2, 0, PLAIN},
    {0x8B, 0, 1, 1, PLAIN},
    {0x8D, 4, 1, 1, NAME_TYPE},
    {0x8E, 0, 1, 1, PLAIN},
    {0x8F, 4, 2, 1, PLAIN},
    {0x9A, 0, 2, 1, PLAIN},
    {0xA1, 0, 3, 0, PLAIN},
    {0xA2, 0, 3, 0, STORE_ELEMENT},
    {0xA3, 4, 2, 1, PLAIN},
    {0xA4, 4, 3, 0, STORE_ELEMENT},
    {0xA5, 4, 1, 1, PLAIN},
    {0xC1, 0, 1, 1, PLAIN},
    {0xC2, 4, 1, 1, PLAIN},
    {0xC5, 0, 1, 1, PLAIN},
    {0xC6, 4, 1, 1, PLAIN},
    {0xD0, 4, 0, 1, NAME_TYPE},
    {0xD5, 0, 1, 1, PLAIN},
    {0xDB, 0, 2, 1, PLAIN},
    {0xDC, 0, 0, 0, END},
    {0xDD, 4, 0, 0, END},
    {0xDE, 1, 0, 0, END},
    {0xDF, 0, 2, 0, PLAIN},
    {0xFF, 0, 1, 1, PLAIN},
    {PREFIXED + 0x00, 0, 0, 1, PLAIN},
    {PREFIXED + 0x05, 0, 2, 1, PLAIN},
    {PREFIXED + 0x06, 4, 0, 1, POINT_AT},
    {PREFIXED + 0x07, 4, 1, 1, POINT_AT},
    {PREFIXED + 0x0A, 2, 0, 1, PLAIN},
    {PREFIXED + 0x0B, 2, 1, 0, PLAIN},
    {PREFIXED + 0x0D, 2, 0, 1, LOAD_LOCAL},
    {PREFIXED + 0x0E, 2, 1, 0, STORE_LOCAL},
    {PREFIXED + 0x0F, 0, 1, 1, PLAIN},
    {PREFIXED + 0x11, 0, 0, 0, END},
    {PREFIXED + 0x12, 1, 0, 0, PLAIN},
    {PREFIXED + 0x14, 0, 0, 0, PLAIN},
    {PREFIXED + 0x15, 4, 1, 0, PLAIN},
    {PREFIXED + 0x16, 4, 0, 0, PLAIN},
    {PREFIXED + 0x18, 0, 3, 0, PLAIN},
    {PREFIXED + 0x19, 1, 0, 0, PLAIN},
    {PREFIXED + 0x1A, 0, 0, 0, END},
    {PREFIXED + 0x1C, 4, 0, 1, PLAIN},
    {PREFIXED + 0xFF, 0, 0, 0, PLAIN},
};

static const opcodes *instruction_of(unsigned opcode)
{
    return &instructions[EP_FIRST_FROM(instructions, EP_COUNT_OF(instructions) - 1, last, opcode)];
}

static void push(digest *d, uint32_t origin)
{
    if (d->depth < MAX_STACK)
        d->stack[d->depth++] = origin;
}

/* Gives the deepest of the values. */
static uint32_t pop(digest *d, size_t count)
{
    bool is_there = count > 0 && count <= d->depth;
    d->depth -= count < d->depth ? count : d->depth;
    return is_there ? d->stack[d->depth] : GCD_NO_MEMBER;
}

static void add_use(digest *d, gcd_use_kind kind, uint32_t index, uint32_t subject, uint32_t argument)
{
    ep_buffer_varint(&d->uses, (uint64_t)(d->offset - d->last_offset) * GCD_USE_KINDS + kind);
    ep_buffer_varint(&d->uses, index);
    gcd_put_pair(&d->uses, subject < NULL_VALUE ? subject + 1 : 0, argument < NULL_VALUE ? argument + 1 : 0);
    d->last_offset = d->offset;
    d->use_count++;
}

/* A result belongs to what the call was made on, as `Writer` does to its channel. A property outside the
 * framework stands for a field of its own. A static method is taken to be made on its first argument. */
static void call(digest *d, gcd_use_kind kind, uint32_t index)
{
    const member *callee = &d->members[index];
    bool constructs = kind == GCD_USE_CONSTRUCT;
    uint32_t argument = callee->parameter_count && d->depth ? d->stack[d->depth - 1] : GCD_NO_MEMBER;
    uint32_t subject = pop(d, (size_t)callee->parameter_count + (callee->has_this && !constructs));
    add_use(d, kind, index, subject, argument);
    bool is_origin = constructs || subject >= NULL_VALUE || (callee->is_getter && !callee->is_framework);
    if (constructs || callee->returns)
        push(d, is_origin ? index : subject);
}

/* `first` and `last` are the deepest and the topmost of the values that the instruction has popped. */
static void use_member(digest *d, action what, uint32_t token, uint32_t first, uint32_t last)
{
    uint32_t index = member_of(d, what == STORE_ELEMENT ? ELEMENT_TOKEN : token);
    if (index == GCD_NO_MEMBER)
        return;
    member *used = &d->members[index];
    switch (what) {
    case POINT_AT:
    case NAME_TYPE:
        add_use(d, what == POINT_AT ? GCD_USE_POINT_AT : GCD_USE_TYPE, index, GCD_NO_MEMBER, GCD_NO_MEMBER);
        push(d, what == POINT_AT || first >= NULL_VALUE ? index : first);
        break;
    case LOAD_FIELD:
        if (!used->is_hoisted)
            add_use(d, GCD_USE_LOAD, index, first, GCD_NO_MEMBER);
        push(d, used->is_hoisted ? used->held : index);
        break;
    case STORE_FIELD:
        if (!used->is_hoisted)
            add_use(d, last == NULL_VALUE ? GCD_USE_CLEAR : GCD_USE_STORE, index, last, GCD_NO_MEMBER);
        else if (last != NULL_VALUE)
            used->held = last;
        break;
    case STORE_ELEMENT:
        if (first < NULL_VALUE && last != NULL_VALUE)
            add_use(d, GCD_USE_CALL, index, first, last);
        break;
    default:
        call(d,
             what == CONSTRUCT      ? GCD_USE_CONSTRUCT
             : what == VIRTUAL_CALL ? GCD_USE_VIRTUAL_CALL
                                    : GCD_USE_CALL,
             index);
    }
}

/* After an instruction that is never passed, the stack is as the branch to the next one left it. */
static void branch(digest *d, action what, uint64_t target, uint64_t next)
{
    if (what != END && d->depth > 0)
        d->bodies.failed |= !ep_id_map_add(&d->depths, target, d->depth);
    if (what == BRANCH)
        return;
    const uint64_t *depth = ep_id_map_find(&d->depths, next);
    d->depth = depth ? *depth : 0;
}

static void take_instruction(digest *d, ep_cursor *il)
{
    d->offset = (uint32_t)il->position;
    unsigned opcode = ep_cursor_u8(il, "opcode");
    if (opcode == PREFIX)
        opcode = PREFIXED + ep_cursor_u8(il, "opcode");
    const opcodes *row = instruction_of(opcode);
    uint32_t operand = (uint32_t)ep_cursor_uint(il, row->operand_size, "operand");
    uint32_t last = d->depth ? d->stack[d->depth - 1] : GCD_NO_MEMBER, first = pop(d, row->pops);
    /* The short forms for the first four locals are in a row. */
    uint32_t *local = &d->locals[(row->operand_size ? operand : opcode + 3 - row->last) % MAX_LOCALS];
    int32_t distance = row->operand_size == 1 ? (int32_t)(operand ^ 0x80) - 0x80 : (int32_t)operand;
    if (row->action >= CALL)
        use_member(d, row->action, operand, first, last);
    else if (row->action == SWITCH)
        (void)ep_cursor_take(il, (size_t)operand * 4, "targets");
    else if (row->action >= BRANCH && row->action <= END)
        branch(d, row->action, il->position + (uint64_t)distance, il->position);
    else if (row->action == STORE_LOCAL)
        *local = first;
    else if (row->action == LOAD_LOCAL || row->action == LOAD_NULL)
        push(d, row->action == LOAD_NULL ? NULL_VALUE : *local);
    else
        for (unsigned i = 0; i < row->pushes; i++)
            push(d, first);
}

/* ECMA-335, II.25.4. It is empty for a method that has no IL. */
static ep_cursor read_body(const gcd_metadata *metadata, uint32_t row, uint8_t *bytes)
{
    enum {
        FORMAT_MASK = 3,
        TINY = 2,
        CODE_TYPE_MASK = 3
    };
    gcd_address_space *space = metadata->space;
    uint32_t relative = gcd_metadata_cell(metadata, GCD_METHOD_DEF, row, GCD_METHOD_ADDRESS);
    if (relative == 0 ||
        (gcd_metadata_cell(metadata, GCD_METHOD_DEF, row, GCD_METHOD_FLAGS_OF_BODY) & CODE_TYPE_MASK))
        return ep_cursor_over(bytes, 0, 0);
    uint64_t header = gcd_metadata_address(metadata, relative);
    uint8_t first = gcd_space_u8(space, header);
    bool is_tiny = (first & FORMAT_MASK) == TINY;
    uint32_t size = is_tiny ? (uint32_t)first >> 2 : gcd_space_u32(space, header + 4);
    uint64_t code = header + (is_tiny ? 1 : (uint64_t)(gcd_space_u8(space, header + 1) >> 4) * 4);
    size = size <= MAX_BODY ? size : 0;
    (void)gcd_space_read(space, code, bytes, size);
    return ep_cursor_over(bytes, size, 0);
}

static void digest_method(digest *d, uint32_t row, ep_cursor il)
{
    d->use_count = d->last_offset = 0;
    d->depth = d->uses.size = 0;
    memset(d->locals, 0xFF, sizeof d->locals);
    uint32_t index = member_of(d, TOKEN(GCD_METHOD_DEF, row));
    while (ep_cursor_left(&il))
        take_instruction(d, &il);
    ep_id_map_free(&d->depths);
    gcd_put_pair(&d->bodies, index, d->use_count);
    ep_buffer_put(&d->bodies, d->uses.bytes, d->uses.size);
}

bool gcd_digest_code(const gcd_metadata *assembly, size_t limit, ep_buffer *out)
{
    digest d = {.metadata = assembly};
    uint8_t *bytes = malloc(MAX_BODY);
    size_t read = 0;
    uint32_t row = 1;
    for (; bytes && row <= assembly->row_counts[GCD_METHOD_DEF]; row++) {
        if (d.pool.texts.size + d.packed_members.size + d.bodies.size > limit ||
            read / READ_PER_BYTE_KEPT > limit)
            break;
        ep_cursor il = read_body(assembly, row, bytes);
        read += il.size;
        if (il.size)
            digest_method(&d, row, il);
    }
    gcd_finish_text_pool(&d.pool, out);
    ep_buffer_varint(out, d.member_count);
    ep_buffer_put(out, d.packed_members.bytes, d.packed_members.size);
    ep_buffer_put(out, d.bodies.bytes, d.bodies.size);
    ep_buffer *buffers[] = {&d.packed_members, &d.bodies,   &d.uses,   &d.type,
                            &d.name,           &d.assembly, &d.result, &d.arguments};
    for (size_t i = 0; i < EP_COUNT_OF(buffers); i++) {
        out->failed |= buffers[i]->failed || !bytes;
        ep_buffer_free(buffers[i]);
    }
    ep_id_map_free(&d.by_token);
    free(d.members);
    free(bytes);
    return row > assembly->row_counts[GCD_METHOD_DEF];
}
