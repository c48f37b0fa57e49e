/* The names of Mono's classes, fields, images and methods. */
#include "runtime/hosts/mono/names.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_TYPE_NAME = 4096,
    MAX_FIELD_NAME = 512,
};

const char *gcmono_image_path(MonoImage *image)
{
    const char *path = mono_image_get_filename(image), *name = mono_image_get_name(image);
    const char *base = path ? strrchr(path, '/') : NULL;
    bool from_memory = !base || strncmp(base, "/data-0x", strlen("/data-0x")) == 0;
    return from_memory && name ? name : path;
}

static uint32_t type_flags(MonoClass *klass)
{
    if (mono_class_get_rank(klass))
        return GCRT_TYPE_ARRAY;
    if (klass == mono_get_string_class())
        return GCRT_TYPE_STRING;
    return mono_class_is_delegate(klass) ? GCRT_TYPE_DELEGATE : 0;
}

void gcmono_describe_type(GCMONO_UNUSED void *context, uintptr_t type, gcrt_type_info *info)
{
    static _Thread_local char name[MAX_TYPE_NAME];
    MonoClass *klass = (MonoClass *)type;
    char *full_name = mono_type_get_name(mono_class_get_type(klass));
    snprintf(name, sizeof name, "%s", full_name ? full_name : mono_class_get_name(klass));
    mono_free(full_name);

    MonoImage *image = mono_class_get_image(klass);
    info->name = name;
    info->module = (uintptr_t)image;
    info->module_path = gcmono_image_path(image);
    info->flags = type_flags(klass);
    info->metadata_token = mono_class_get_type_token(klass);
}

static MonoClass *struct_class_of(MonoClassField *field)
{
    MonoType *type = mono_field_get_type(field);
    return type && mono_type_is_struct(type) ? mono_class_from_mono_type(type) : NULL;
}

static bool field_holds(MonoClassField *field, size_t offset)
{
    size_t start = mono_field_get_offset(field);
    if (start >= offset)
        return start == offset;
    MonoClass *inner = struct_class_of(field);
    return inner && offset - start < (size_t)mono_class_value_size(inner, NULL);
}

/* Constants and fields with data in the image have an offset too, but no slot. */
static MonoClassField *find_declared_field(MonoClass *klass, size_t offset, bool is_static)
{
    void *iterator = NULL;
    for (MonoClassField *field; (field = mono_class_get_fields(klass, &iterator));) {
        uint32_t storage = mono_field_get_flags(field) &
                           (MONO_FIELD_ATTR_STATIC | MONO_FIELD_ATTR_LITERAL | MONO_FIELD_ATTR_HAS_RVA);
        if (storage == (is_static ? MONO_FIELD_ATTR_STATIC : 0) && field_holds(field, offset))
            return field;
    }
    return NULL;
}

static const char *name_through_structs(MonoClassField *field, size_t offset)
{
    static _Thread_local char name[MAX_FIELD_NAME];
    size_t length = 0;
    while (field && length < sizeof name) {
        length += (size_t)snprintf(name + length, sizeof name - length, "%s%s", length ? "." : "",
                                   mono_field_get_name(field));
        MonoClass *inner = struct_class_of(field);
        offset = offset - mono_field_get_offset(field) + GCMONO_OBJECT_HEADER_SIZE;
        field = inner ? find_declared_field(inner, offset, false) : NULL;
    }
    return length ? name : NULL;
}

const char *gcmono_instance_field_name(MonoClass *klass, size_t offset)
{
    MonoClassField *field = NULL;
    for (; klass && !field; klass = mono_class_get_parent(klass))
        field = find_declared_field(klass, offset, false);
    return name_through_structs(field, offset);
}

const char *gcmono_static_field_name(MonoClass *klass, size_t offset)
{
    return name_through_structs(find_declared_field(klass, offset, true), offset);
}

/* A method's type and parameters as text. */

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
