/* A symbol is the assembly, the namespace, the outer classes and the name, with every dot, plus and bracket
 * turned into an underscore. The other symbols tell what an underscore was: it is a plus after a type, and a
 * dot inside a namespace. The start of a name counts as a namespace if different names go on from it, and
 * always in Microsoft's assemblies, whose names have no underscores. Any other underscore stays. */
#include "gcdump/sources/nativeaot/demangle.h"

#include <xxhash.h>

#include "eventpipe/base/error.h"
#include "eventpipe/base/text.h"

enum {
    IS_TYPE = 1,
    IS_ASSEMBLY = 2,
    BRANCHES = 4,
    FLAGS = 7, /* The other bits are the hash of the first part that was seen to follow. */
    MAX_DEFINITION = 1024,
    MAX_DEPTH = 32,
};

typedef struct demangler {
    const gcd_mangled_names *names;
    const char *at;
    ep_buffer *out, *assembly;
} demangler;

static const char *unboxed(const char *mangled)
{
    return mangled + (ep_starts_with(mangled, "Boxed_") ? strlen("Boxed_") : 0);
}

static size_t definition_length(const char *text)
{
    size_t length = 0;
    while (length < MAX_DEFINITION && !strchr("<>,", text[length]))
        length++;
    return length;
}

static bool mark(gcd_mangled_names *names, const char *text, size_t length, uint64_t flags, uint64_t next)
{
    uint64_t *value = ep_id_map_add(names, XXH3_64bits(text, length), 0);
    next &= ~(uint64_t)FLAGS;
    if (value)
        *value |= flags | (!next ? 0 : *value <= FLAGS ? next : (*value ^ next) > FLAGS ? BRANCHES : 0);
    return value != NULL;
}

static bool has(const gcd_mangled_names *names, const char *text, size_t length, uint64_t flag)
{
    const uint64_t *value = ep_id_map_find(names, XXH3_64bits(text, length));
    return value && *value & flag;
}

static bool is_microsofts(const char *text)
{
    return ep_starts_with(text, "S_P_") || ep_starts_with(text, "System_") ||
           ep_starts_with(text, "Microsoft_");
}

/* Not every assembly has a symbol for its module. Its name then ends where its first word comes again, or, in
 * Microsoft's, where one of their namespaces starts. 0 if neither does. */
static size_t likely_assembly_length(const char *text, size_t length)
{
    size_t first_word = strcspn(text, "_") + 1;
    for (size_t i = first_word; first_word > 1 && i < length && text[i] != '_';
         i += strcspn(text + i, "_") + 1)
        if (strncmp(text + i, text, first_word) == 0 ||
            (is_microsofts(text) && (is_microsofts(text + i) || ep_starts_with(text + i, "Internal_"))))
            return i - 1;
    return 0;
}

bool gcd_add_mangled_name(gcd_mangled_names *names, const char *mangled)
{
    static const char module[] = "__Module_";
    const char *text = unboxed(mangled);
    size_t length = definition_length(text);
    if (length > strlen(module) && strcmp(text + length - strlen(module), module) == 0)
        return mark(names, text, length - strlen(module), IS_ASSEMBLY, 0);
    size_t assembly = ep_starts_with(text, "S_P_CoreLib_") ? 0 : likely_assembly_length(text, length);
    bool ok =
        mark(names, text, length, IS_TYPE, 0) && (!assembly || mark(names, text, assembly, IS_ASSEMBLY, 0));
    for (size_t i = 1; ok && i + 1 < length && !ep_starts_with(text + i, "__"); i++)
        if (text[i] == '_')
            ok = mark(names, text, i, 0, XXH3_64bits(text + i + 1, strcspn(text + i + 1, "_<")));
    return ok;
}

/* With its underscore; 0 if the text starts with none. */
static size_t assembly_length(const gcd_mangled_names *names, const char *text)
{
    size_t found = ep_starts_with(text, "S_P_CoreLib_") ? strlen("S_P_CoreLib_") : 0;
    for (size_t i = 1, length = definition_length(text); i < length && !ep_starts_with(text + i - 1, "__");
         i++)
        if (text[i] == '_' && has(names, text, i, IS_ASSEMBLY))
            found = i + 1;
    return found;
}

/* The runtime's own types have neither assembly nor namespace. */
static size_t primitive_length(const char *text)
{
    static const char *const primitives[] = {
        "String", "Object", "Bool",   "Char",   "Int8",   "UInt8",  "Int16",   "UInt16",        "Int32",
        "UInt32", "Int64",  "UInt64", "Single", "Double", "IntPtr", "UIntPtr", "System___Canon"};
    for (size_t i = 0; i < EP_COUNT_OF(primitives); i++) {
        size_t length = strlen(primitives[i]);
        if (ep_starts_with(text, primitives[i]) &&
            (strchr(">,", text[length]) || ep_starts_with(text + length, "__")))
            return length;
    }
    return 0;
}

static void write_primitive(demangler *demangler, size_t length)
{
    static const char *const renamed[][2] = {
        {"Bool", "Boolean"}, {"Int8", "SByte"}, {"UInt8", "Byte"}, {"System_", "__Canon"}};
    const char *name = NULL;
    for (size_t i = 0; i < EP_COUNT_OF(renamed); i++)
        name = ep_starts_with(demangler->at, renamed[i][0]) ? renamed[i][1] : name;
    ep_buffer_printf(demangler->out, "System.%.*s", (int)(name ? strlen(name) : length),
                     name ? name : demangler->at);
    if (demangler->assembly)
        ep_buffer_string(demangler->assembly, "System.Private.CoreLib");
    demangler->at += length;
}

static bool starts_type(const gcd_mangled_names *names, const char *text)
{
    return ep_starts_with(text, "__Array<") || ep_starts_with(text, "__MDArray<") || primitive_length(text) ||
           assembly_length(names, text);
}

/* The digits of a generic type's count of arguments, with their underscore, or 0. */
static size_t arity_length(const char *text, const char *end)
{
    size_t length = 1 + strspn(text + 1, "0123456789");
    return *text == '_' && length > 1 && length < 4 && (text + length == end || text[length] == '_') ? length
                                                                                                     : 0;
}

/* "___c__DisplayClass4_0" and "__Wait_d__1" are the compiler's classes for a closure and a state machine. */
static void write_generated(ep_buffer *out, const char *text, const char *end)
{
    const char *machine = memmem(text, (size_t)(end - text), "_d__", 4);
    if (ep_starts_with(text, "___"))
        ep_buffer_printf(out, "+<>%.*s", (int)(end - text - 3), text + 3);
    else if (machine && machine > text + 1)
        ep_buffer_printf(out, "+<%.*s>d__%.*s", (int)(machine - text - 2), text + 2,
                         (int)strspn(machine + 4, "0123456789"), machine + 4);
    else
        ep_buffer_put(out, text, (size_t)(end - text));
}

static void write_definition(demangler *demangler, size_t length)
{
    const char *text = demangler->at, *end = text + length;
    const gcd_mangled_names *names = demangler->names;
    size_t start = assembly_length(names, text), namespace_end = 0;
    start = start < length ? start : 0;
    bool is_generic = *end == '<', in_type = false;
    for (size_t i = start + 1; i < length && !ep_starts_with(text + i, "__") && !in_type; i++) {
        in_type = text[i] == '_' && (has(names, text, i, IS_TYPE) || arity_length(text + i, end));
        if (text[i] == '_' && !in_type && (is_microsofts(text) || has(names, text, i, BRANCHES)))
            namespace_end = i;
    }
    in_type = false;
    for (size_t i = start; i < length; i++) {
        size_t arity = is_generic ? arity_length(text + i, end) : 0;
        if (i > start && ep_starts_with(text + i, "__") && i + 3 <= length) {
            write_generated(demangler->out, text + i, end);
            break;
        }
        bool is_plus = text[i] == '_' && (in_type || has(names, text, i, IS_TYPE));
        in_type = arity != 0;
        if (arity)
            i += arity - 1;
        else
            ep_buffer_u8(demangler->out, (uint8_t)(text[i] == '_' && i > start && i <= namespace_end ? '.'
                                                   : is_plus                                         ? '+'
                                                             : text[i]));
    }
    if (demangler->assembly && ep_starts_with(text, "S_P_") && start)
        ep_buffer_string(demangler->assembly, "System.Private");
    for (size_t i = ep_starts_with(text, "S_P_") ? strlen("S_P") : 0; demangler->assembly && i + 1 < start;
         i++)
        ep_buffer_u8(demangler->assembly, (uint8_t)(text[i] == '_' ? '.' : text[i]));
    demangler->at = end;
}

static void write_type(demangler *demangler, unsigned depth);

static void write_array(demangler *demangler, unsigned depth)
{
    demangler->at = strchr(demangler->at, '<') + 1;
    write_type(demangler, depth + 1);
    unsigned rank = 0;
    for (demangler->at += *demangler->at == ','; *demangler->at >= '0' && *demangler->at <= '9';
         demangler->at++)
        rank = (rank * 10 + (unsigned)(*demangler->at - '0')) % 100;
    ep_buffer_u8(demangler->out, '[');
    for (; rank > 1; rank--)
        ep_buffer_u8(demangler->out, ',');
    ep_buffer_u8(demangler->out, ']');
    demangler->at += *demangler->at == '>';
}

static void write_type(demangler *demangler, unsigned depth)
{
    const char *text = demangler->at;
    if (depth > MAX_DEPTH)
        return;
    if (ep_starts_with(text, "__Array<") || ep_starts_with(text, "__MDArray<")) {
        write_array(demangler, depth);
        return;
    }
    if (primitive_length(text)) {
        write_primitive(demangler, primitive_length(text));
        return;
    }
    /* Two underscores part the arguments, but occur inside names too. */
    size_t length = definition_length(text);
    for (size_t i = 1; depth && i < length; i++)
        if (ep_starts_with(text + i, "__") && starts_type(demangler->names, text + i + 2))
            length = i;
    write_definition(demangler, length);
    demangler->assembly = NULL;
    if (*demangler->at != '<')
        return;
    for (const char *separator = "<"; *separator == '<' || ep_starts_with(demangler->at, "__");
         separator = ",") {
        demangler->at += *separator == '<' ? 1 : 2;
        ep_buffer_string(demangler->out, separator);
        write_type(demangler, depth + 1);
    }
    ep_buffer_u8(demangler->out, '>');
    demangler->at += *demangler->at == '>';
}

void gcd_demangle(const gcd_mangled_names *names, const char *mangled, ep_buffer *out, ep_buffer *assembly)
{
    demangler demangler = {names, unboxed(mangled), out, assembly};
    write_type(&demangler, 0);
    ep_buffer_string(out, demangler.at);
}
