#include "runtime/hosts/mono/names.h"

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
