#include "runtime/hosts/mono/method_name.h"

#include <stdbool.h>
#include <string.h>

/* Always ends in a NUL, at `end`. */
typedef struct text {
    char *end;
    size_t room;
} text;

static text text_in(char *bytes, size_t size)
{
    *bytes = '\0';
    return (text){bytes, size - 1};
}

static void append(text *out, const char *part)
{
    size_t length = strnlen(part, out->room);
    memcpy(out->end, part, length);
    out->end += length;
    out->room -= length;
    *out->end = '\0';
}

static void append_formatted_by_mono(text *out, MonoType *type)
{
    char *name = mono_type_get_name(type);
    append(out, name ? name : "?");
    mono_free(name);
}

/* A class that is neither generic nor an array. */
static void append_plain_class(text *out, MonoClass *klass)
{
    enum {
        MAX_NESTING = 16
    };
    MonoClass *chain[MAX_NESTING];
    size_t depth = 0;
    for (; klass && depth < MAX_NESTING; klass = mono_class_get_nesting_type(klass))
        chain[depth++] = klass;
    const char *separator = "";
    if (depth && *mono_class_get_namespace(chain[depth - 1])) {
        append(out, mono_class_get_namespace(chain[depth - 1]));
        separator = ".";
    }
    for (; depth; separator = ".") {
        append(out, separator);
        append(out, mono_class_get_name(chain[--depth]));
    }
}

static const char *keyword_of(int element_type)
{
    static const char *const keywords[] = {
        [MONO_TYPE_BOOLEAN] = "bool",  [MONO_TYPE_CHAR] = "char", [MONO_TYPE_I1] = "sbyte",
        [MONO_TYPE_U1] = "byte",       [MONO_TYPE_I2] = "short",  [MONO_TYPE_U2] = "ushort",
        [MONO_TYPE_I4] = "int",        [MONO_TYPE_U4] = "uint",   [MONO_TYPE_I8] = "long",
        [MONO_TYPE_U8] = "ulong",      [MONO_TYPE_R4] = "float",  [MONO_TYPE_R8] = "double",
        [MONO_TYPE_STRING] = "string", [MONO_TYPE_I] = "nint",    [MONO_TYPE_U] = "nuint",
        [MONO_TYPE_OBJECT] = "object",
    };
    return (size_t)element_type < sizeof keywords / sizeof *keywords ? keywords[element_type] : NULL;
}

static void append_parameter(text *out, MonoType *parameter)
{
    MonoType *type = parameter;
    size_t ranks = 0;
    for (; mono_type_get_type(type) == MONO_TYPE_SZARRAY; ranks++)
        type = mono_class_get_type(mono_type_get_class(type));
    int kind = mono_type_get_type(type);
    if (keyword_of(kind)) {
        append(out, keyword_of(kind));
    } else if (kind == MONO_TYPE_CLASS || kind == MONO_TYPE_VALUETYPE) {
        append_plain_class(out, mono_type_get_class(type));
    } else {
        append_formatted_by_mono(out, parameter);
        return;
    }
    for (; ranks; ranks--)
        append(out, "[]");
    if (mono_type_is_byref(parameter))
        append(out, "&");
}

void gcmono_name_method(gcmono_method_name *name, MonoMethod *method)
{
    MonoClass *klass = mono_method_get_class(method);
    MonoType *type = mono_class_get_type(klass);
    text out = text_in(name->type, sizeof name->type);
    if (mono_type_get_type(type) == MONO_TYPE_GENERICINST || mono_class_get_rank(klass))
        append_formatted_by_mono(&out, type);
    else
        append_plain_class(&out, klass);

    out = text_in(name->parameters, sizeof name->parameters);
    append(&out, "(");
    /* Reading a signature may load an assembly, which a thread without a domain cannot do. */
    bool readable = mono_domain_get() || mono_class_get_image(klass) == mono_get_corlib();
    MonoMethodSignature *signature = readable ? mono_method_signature(method) : NULL;
    if (!signature)
        append(&out, "...");
    void *iterator = NULL;
    const char *separator = "";
    for (MonoType *parameter; signature && (parameter = mono_signature_get_params(signature, &iterator));) {
        append(&out, separator);
        append_parameter(&out, parameter);
        separator = ",";
    }
    append(&out, ")");
}
