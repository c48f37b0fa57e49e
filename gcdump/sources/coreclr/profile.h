/* Where a version of CoreCLR keeps things, on one architecture. All are offsets in bytes unless they say
 * otherwise, and 0 where the version has no such field. What no version has moved is named where it is used.
 */
#ifndef GCD_CORECLR_PROFILE_H
#define GCD_CORECLR_PROFILE_H

#include "gcdump/sources/coreclr/address_space.h"

/* The JSON in which .NET 9 and later describe their own structures. */

/* All zero describes nothing. */
typedef struct gcd_descriptor {
    gcd_address_space *space;
    struct gcd_descriptor_part {
        struct json_t *json;
        uint64_t pointers;
        uint32_t pointer_count;
    } parts[4]; /* The main one, then its sub-descriptors. */
    size_t part_count;
} gcd_descriptor;

/* A descriptor that cannot be read is left out. False only when memory runs out. */
bool gcd_descriptor_read(gcd_address_space *space, uint64_t address, gcd_descriptor *descriptor);
void gcd_descriptor_free(gcd_descriptor *descriptor);

/* False, with the result unchanged, if the entry is missing. The field "!" is the size of the type. */
bool gcd_descriptor_offset(const gcd_descriptor *descriptor, const char *type, const char *field,
                           uint32_t *offset);
/* A global that is given through the pointer array comes back as that entry. */
bool gcd_descriptor_global(const gcd_descriptor *descriptor, const char *name, uint64_t *value);

enum {
    GCD_CLR_OLDEST_MAJOR = 8,
    GCD_CLR_NEWEST_MAJOR = 11, /* Each version moves things, so a later one cannot be read. */
};

typedef struct gcd_clr_profile {
    unsigned major;
    uint16_t machine;

    uint32_t first_thread_link, thread_link, thread_os_id, thread_local_data;
    uint32_t thread_stack_top;   /* Its bottom follows. */
    uint32_t thread_locals;      /* A pointer to what holds the allocation context; 0 if the Thread does. */
    uint32_t thread_context;     /* Within that holder. */
    uint32_t thread_transition;  /* Its newest Frame. The flag that it runs managed code is just before. */
    uint32_t call_stack_pointer; /* In an InlinedCallFrame; the return address and frame pointer follow. */
    uint32_t thread_modules, module_statics, module_index, allocator_handle; /* The statics of .NET 8. */
    uint32_t assembly_list, assembly_module;
    uint32_t module_base, module_path, module_allocator, module_file, module_emitted_metadata;
    uint32_t module_type_defs, module_type_refs, module_instantiations, module_ready_to_run;
    uint32_t file_image, file_importer, image_layout, layout_base;
    uint32_t class_fields, class_kind, class_instance_fields, class_static_fields;
    uint32_t dynamic_method_name, code_header_method, entry_point_map;
    uint32_t delegate_code, delegate_other_code;

    uint32_t type_row_shift, collectible_flag; /* Of a method table's flags. */

    /* The metadata of a module that is being emitted or hot reloaded, as the runtime edits it. */
    uint32_t importer_store, store_schema, store_tables, store_strings, store_blobs, table_size;
} gcd_clr_profile;

/* The profiles, newest first, then NULL. */
const gcd_clr_profile *gcd_clr_profile_at(size_t index);
/* Replaces each offset that the descriptor gives. */
void gcd_clr_profile_describe(gcd_clr_profile *profile, const gcd_descriptor *descriptor);

#endif
