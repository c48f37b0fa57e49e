#include "gcdump/sources/coreclr/descriptor.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_JSON_SIZE = 1 << 20,
    MAX_OFFSET = 1 << 24,
};

typedef struct gcd_descriptor_part part;

static bool add_part(gcd_descriptor *descriptor, uint64_t address)
{
    struct {
        char magic[8];
        uint32_t flags, json_size;
        uint64_t json;
        uint32_t pointer_count, padding;
        uint64_t pointers;
    } header;
    if (descriptor->part_count == EP_COUNT_OF(descriptor->parts) ||
        !gcd_space_read(descriptor->space, address, &header, sizeof header) ||
        memcmp(header.magic, "DNCCDAC", sizeof header.magic) != 0 || header.json_size > MAX_JSON_SIZE)
        return true;
    char *text = calloc(1, (size_t)header.json_size + 1);
    if (!text)
        return false;
    json_error_t problem;
    (void)gcd_space_read(descriptor->space, header.json, text, header.json_size);
    json_t *json = json_loads(text, 0, &problem);
    free(text);
    if (json)
        descriptor->parts[descriptor->part_count++] =
            (part){.json = json, .pointers = header.pointers, .pointer_count = header.pointer_count};
    return true;
}

/* A value stands alone, or first in a pair with its type. In brackets of its own it indexes the pointers. */
static bool read_value(const gcd_descriptor *descriptor, const part *part, const json_t *entry,
                       uint64_t *value)
{
    const json_t *given = json_array_size(entry) == 2 ? json_array_get(entry, 0) : entry;
    if (json_is_array(given)) {
        uint64_t index = (uint64_t)json_integer_value(json_array_get(given, 0));
        uint64_t pointer =
            index < part->pointer_count ? gcd_space_u64(descriptor->space, part->pointers + index * 8) : 0;
        *value = pointer ? pointer : *value;
        return pointer != 0;
    }
    if (json_is_integer(given)) {
        *value = (uint64_t)json_integer_value(given);
        return true;
    }
    const char *text = json_string_value(given);
    char *end = NULL;
    uint64_t number = text ? strtoull(text, &end, 0) : 0;
    if (!text || end == text || *end != '\0')
        return false;
    *value = number;
    return true;
}

bool gcd_descriptor_read(gcd_address_space *space, uint64_t address, gcd_descriptor *descriptor)
{
    *descriptor = (gcd_descriptor){.space = space};
    if (!add_part(descriptor, address))
        return false;
    json_t *others = json_object_get(descriptor->parts[0].json, "subDescriptors");
    for (void *other = json_object_iter(others); other; other = json_object_iter_next(others, other)) {
        uint64_t variable = 0;
        if (read_value(descriptor, &descriptor->parts[0], json_object_iter_value(other), &variable) &&
            !add_part(descriptor, gcd_space_u64(space, variable)))
            return false;
    }
    return true;
}

void gcd_descriptor_free(gcd_descriptor *descriptor)
{
    for (size_t i = 0; i < descriptor->part_count; i++)
        json_decref(descriptor->parts[i].json);
    *descriptor = (gcd_descriptor){0};
}

static const json_t *entry_of(const part *part, const char *section, const char *name)
{
    return json_object_get(json_object_get(part->json, section), name);
}

bool gcd_descriptor_offset(const gcd_descriptor *descriptor, const char *type, const char *field,
                           uint32_t *offset)
{
    for (const part *part = descriptor->parts; part < descriptor->parts + descriptor->part_count; part++) {
        uint64_t value = 0;
        if (read_value(descriptor, part, json_object_get(entry_of(part, "types", type), field), &value) &&
            value < MAX_OFFSET) {
            *offset = (uint32_t)value;
            return true;
        }
    }
    return false;
}

bool gcd_descriptor_global(const gcd_descriptor *descriptor, const char *name, uint64_t *value)
{
    for (const part *part = descriptor->parts; part < descriptor->parts + descriptor->part_count; part++)
        if (read_value(descriptor, part, entry_of(part, "globals", name), value))
            return true;
    return false;
}
