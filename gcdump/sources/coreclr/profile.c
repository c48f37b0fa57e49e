/* Where a version of the runtime keeps what. */
#include "gcdump/sources/coreclr/profile.h"

#include <elf.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

/* The JSON in which .NET 9 and later describe their own structures. */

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

/* The offsets are needed even where a descriptor has them, since most cores do not hold it. */

/* clang-format off */

/* What is the same on both architectures. The rest moves because arm64's mutexes are larger. */
#define ALWAYS \
    .module_type_refs = 8, .file_image = 8, .class_fields = 24, .class_kind = 48, .code_header_method = 24, \
    .delegate_code = 24, .delegate_other_code = 32, .file_importer = 24, .importer_store = 16, \
    .store_schema = 8, .store_tables = 1368, .store_strings = 5328, \
    .store_blobs = 5456, .table_size = 80

#define IN_8 \
    ALWAYS, .thread_transition = 16, .call_stack_pointer = 32, \
    .thread_context = 88, .assembly_module = 24, .image_layout = 120, .layout_base = 8, \
    .dynamic_method_name = 24, .type_row_shift = 16, .collectible_flag = 0x10000000

#define SINCE_9 \
    ALWAYS, .thread_transition = 8, .call_stack_pointer = 24, \
    .thread_locals = 32, .assembly_module = 16, .class_instance_fields = 50, \
    .class_static_fields = 54, .dynamic_method_name = 32, .type_row_shift = 8, .collectible_flag = 0x200000

#define SINCE_10 \
    SINCE_9, .thread_context = 8, .first_thread_link = 88, .assembly_list = 576, .module_base = 224, \
    .module_path = 200, .module_allocator = 176, .module_file = 216, .module_emitted_metadata = 840, \
    .module_type_defs = 416, .module_instantiations = 600, .module_ready_to_run = 704

#define IN_10 SINCE_10, .entry_point_map = 360

#define IN_11 SINCE_10, .entry_point_map = 376

static const gcd_clr_profile profiles[] = {
    {11, EM_X86_64, IN_11,
     .thread_link = 112, .thread_stack_top = 120, .thread_os_id = 224, .thread_local_data = 496},
    {11, EM_AARCH64, IN_11,
     .thread_link = 152, .thread_stack_top = 160, .thread_os_id = 272, .thread_local_data = 544},

    {10, EM_X86_64, IN_10,
     .thread_link = 112, .thread_stack_top = 120, .thread_os_id = 296, .thread_local_data = 568},
    {10, EM_AARCH64, IN_10,
     .thread_link = 152, .thread_stack_top = 160, .thread_os_id = 336, .thread_local_data = 608},

    {9, EM_X86_64, SINCE_9, .first_thread_link = 160,
     .thread_link = 112, .thread_stack_top = 120, .thread_os_id = 296, .thread_local_data = 928,
     .assembly_list = 1824, .module_allocator = 248, .module_path = 272, .module_file = 280, .module_base = 288,
     .module_type_defs = 624, .module_instantiations = 808, .module_ready_to_run = 984,
     .module_emitted_metadata = 1120, .entry_point_map = 432},
    {9, EM_AARCH64, SINCE_9, .first_thread_link = 168,
     .thread_link = 152, .thread_stack_top = 160, .thread_os_id = 336, .thread_local_data = 968,
     .assembly_list = 1912, .module_allocator = 256, .module_path = 280, .module_file = 288, .module_base = 296,
     .module_type_defs = 648, .module_instantiations = 832, .module_ready_to_run = 1016,
     .module_emitted_metadata = 1152, .entry_point_map = 440},

    {8, EM_X86_64, IN_8, .first_thread_link = 160,
     .thread_link = 232, .thread_stack_top = 248, .thread_os_id = 424, .thread_modules = 1080,
     .assembly_list = 2544, .module_allocator = 248, .module_file = 272,
     .module_type_defs = 752, .module_instantiations = 968, .module_ready_to_run = 1152,
     .module_statics = 1224, .module_index = 1232, .module_emitted_metadata = 1688,
     .allocator_handle = 976, .entry_point_map = 432},
    {8, EM_AARCH64, IN_8, .first_thread_link = 168,
     .thread_link = 272, .thread_stack_top = 288, .thread_os_id = 464, .thread_modules = 1120,
     .assembly_list = 2656, .module_allocator = 256, .module_file = 280,
     .module_type_defs = 784, .module_instantiations = 1000, .module_ready_to_run = 1192,
     .module_statics = 1264, .module_index = 1272, .module_emitted_metadata = 1744,
     .allocator_handle = 984, .entry_point_map = 440},
};
/* clang-format on */

#define DESCRIBED(type, field, member)                 \
    {                                                  \
        type, field, offsetof(gcd_clr_profile, member) \
    }

static const struct {
    const char *type, *field;
    size_t member;
} described[] = {
    DESCRIBED("ThreadStore", "FirstThreadLink", first_thread_link),
    DESCRIBED("Thread", "LinkNext", thread_link),
    DESCRIBED("Thread", "CachedStackBase", thread_stack_top),
    DESCRIBED("Thread", "RuntimeThreadLocals", thread_locals),
    DESCRIBED("Thread", "Frame", thread_transition),
    DESCRIBED("InlinedCallFrame", "CallSiteSP", call_stack_pointer),
    DESCRIBED("Thread", "OSId", thread_os_id),
    DESCRIBED("Thread", "ThreadLocalDataPtr", thread_local_data),
    DESCRIBED("AppDomain", "DomainAssemblyList", assembly_list),
    DESCRIBED("AppDomain", "AssemblyList", assembly_list),
    DESCRIBED("Assembly", "Module", assembly_module),
    DESCRIBED("Module", "Base", module_base),
    DESCRIBED("Module", "Path", module_path),
    DESCRIBED("Module", "LoaderAllocator", module_allocator),
    DESCRIBED("Module", "PEAssembly", module_file),
    DESCRIBED("Module", "DynamicMetadata", module_emitted_metadata),
    DESCRIBED("Module", "TypeDefToMethodTableMap", module_type_defs),
    DESCRIBED("Module", "TypeRefToMethodTableMap", module_type_refs),
    DESCRIBED("Module", "AvailableTypeParams", module_instantiations),
    DESCRIBED("Module", "ReadyToRunInfo", module_ready_to_run),
    DESCRIBED("PEAssembly", "MDImport", file_importer),
    DESCRIBED("EEClass", "FieldDescList", class_fields),
    DESCRIBED("EEClass", "InternalCorElementType", class_kind),
    DESCRIBED("EEClass", "NumInstanceFields", class_instance_fields),
    DESCRIBED("EEClass", "NumStaticFields", class_static_fields),
    DESCRIBED("DynamicMethodDesc", "MethodName", dynamic_method_name),
    DESCRIBED("RealCodeHeader", "MethodDesc", code_header_method),
    DESCRIBED("ReadyToRunInfo", "EntryPointToMethodDescMap", entry_point_map),
    DESCRIBED("Delegate", "MethodPtr", delegate_code),
    DESCRIBED("Delegate", "MethodPtrAux", delegate_other_code),
    DESCRIBED("MDInternalRW", "Stgdb", importer_store),
    DESCRIBED("CMiniMdRW", "Schema", store_schema),
    DESCRIBED("CMiniMdRW", "Tables", store_tables),
    DESCRIBED("CMiniMdRW", "StringHeap", store_strings),
    DESCRIBED("CMiniMdRW", "BlobHeap", store_blobs),
    DESCRIBED("TableRW", "!", table_size),
};

const gcd_clr_profile *gcd_clr_profile_at(size_t index)
{
    return index < EP_COUNT_OF(profiles) ? &profiles[index] : NULL;
}

void gcd_clr_profile_describe(gcd_clr_profile *profile, const gcd_descriptor *descriptor)
{
    for (size_t i = 0; i < EP_COUNT_OF(described); i++)
        (void)gcd_descriptor_offset(descriptor, described[i].type, described[i].field,
                                    (uint32_t *)(void *)((char *)profile + described[i].member));
}
