/* What the files that read CoreCLR's type system share. */
#ifndef GCD_CORECLR_INTERNAL_H
#define GCD_CORECLR_INTERNAL_H

#include "eventpipe/base/id_map.h"
#include "gcdump/sources/assemblies/metadata.h"
#include "gcdump/sources/coreclr/fields.h"
#include "gcdump/sources/coreclr/profile.h"

/* A method table, which is laid out alike in every version. */
typedef struct gcd_method_table {
    uint32_t flags, base_size, more_flags;
    uint16_t virtual_count, interface_count;
    uint64_t parent;
    uint64_t module; /* On .NET 8, the loader module. */
    uint64_t auxiliary;
    uint64_t class_or_canonical; /* The canonical method table has 1 added. */
    uint64_t dictionaries;       /* In an array, the element's type. */
    uint64_t interfaces;
} gcd_method_table;

/* The depth to which types are followed into parents, elements, arguments and enclosing types. */
#define GCD_CLR_MAX_DEPTH 128

/* In each of these the public part comes first, so that one pointer serves for both. */
typedef struct gcd_module_entry {
    gcd_clr_module module;
    const gcd_metadata *metadata; /* NULL if it cannot be read. */
    uint64_t epoch;               /* Of the address space, when the metadata was last found. */
    bool is_emitted;
    uint32_t *enclosing; /* By TypeDef row; made on first use. */
    uint32_t enclosing_count;
} gcd_module_entry;

typedef struct gcd_type_entry {
    gcd_clr_type type;
    gcd_method_table table;
    uint64_t class_address;
    uint32_t argument_count;
    uint64_t arguments; /* The address of their handles. */
    bool is_open;       /* A generic definition. */
    bool is_listed, lacks_thread_statics;
    struct gcd_type_entry *next_alike; /* See field_types.c. */

    /* Each is made on first use. */
    const char *names[3];
    uint64_t definition_hash;
    const gcd_clr_field *fields;
    const gcd_clr_slot *slots;
    const gcd_clr_enum_member *members;
    size_t field_count, slot_count, member_count;
    bool names_failed, has_fields, has_slots, has_members;
} gcd_type_entry;

struct gcd_clr {
    gcd_address_space *space;
    gcd_clr_runtime runtime;
    gcd_descriptor descriptor;
    gcd_clr_profile profile;
    uint64_t thread_store, domain, code_map; /* Addresses of variables. */
    uint64_t globals, global_count;          /* The table of such addresses. */

    gcd_module_entry *core_module, no_module;
    const gcd_clr_module *module_of_another_build; /* One whose file is not what was loaded; or NULL. */
    uint32_t enum_row, delegate_row, canon_row, continuation_row;         /* Of the core module. */
    ep_id_map modules, types, methods, callees, field_names, field_types; /* To pointers. */
    ep_id_map entry_points; /* From precompiled code to its MethodDesc. */
    size_t buckets_read, units_read;
    struct gcd_code_section *sections; /* See code.c. */
    size_t section_count, section_capacity;
    uint64_t sections_epoch; /* Plus 1. */

    struct {
        const gcd_clr_type *type;
        bool is_known;
    } primitives[32]; /* By element type. */

    gcd_type_entry **loaded; /* See field_types.c. */
    size_t loaded_count, loaded_capacity, homonyms_indexed;
    ep_id_map alike, homonyms;
    uint64_t listed_epoch; /* Plus 1. */

    struct gcd_clr_chunk *chunks;
    size_t kept_bytes;
    bool out_of_memory;
};

static inline gcd_type_entry *gcd_entry_of_type(const gcd_clr_type *type)
{
    return (gcd_type_entry *)type;
}

static inline gcd_module_entry *gcd_entry_of_module(const gcd_clr_module *module)
{
    return (gcd_module_entry *)module;
}

/* store.c. Failures are noted for gcd_clr_check. */

/* Zeroed memory that lasts until gcd_clr_drop_all. */
void *gcd_clr_keep(gcd_clr *clr, size_t count, size_t size);
/* A lasting copy of the text, which is freed. NULL if `is_whole` is false. */
const char *gcd_clr_keep_text(gcd_clr *clr, ep_buffer *text, bool is_whole);
bool gcd_clr_remember(gcd_clr *clr, ep_id_map *map, uint64_t key, const void *pointer);
/* False if the key was never remembered. */
bool gcd_clr_recall(const ep_id_map *map, uint64_t key, void *pointer_address);
void gcd_clr_drop_all(gcd_clr *clr);

/* modules.c */

/* Never NULL: what cannot be read is a module without metadata. */
gcd_module_entry *gcd_clr_module_at(gcd_clr *clr, uint64_t address);
/* NULL if it cannot be read. */
const gcd_metadata *gcd_clr_metadata(gcd_clr *clr, const gcd_clr_module *module);
/* Calls `visit` with each loaded module's address, the core library's first, until it returns false. */
void gcd_clr_visit_modules(gcd_clr *clr, bool (*visit)(void *context, uint64_t module), void *context);
/* Whether any loaded module can be unloaded. */
bool gcd_clr_has_collectible_modules(gcd_clr *clr);
/* The method table that a TypeDef or TypeRef row has been resolved to, or 0. */
uint64_t gcd_clr_resolved_row(gcd_clr *clr, const gcd_clr_module *module, gcd_table table, uint32_t row);

/* types.c */

#define GCD_GENERIC_STATICS_8 \
    0x4U /* Of a method table's flags. Its first optional member is then for those. */

/* The address of the optional members of a method table of .NET 8. */
uint64_t gcd_clr_optional_members_8(uint64_t address, const gcd_method_table *table);

/* The names of types, in types.c too. */

/* Hashes of the full name of a TypeDef or TypeRef row, which are the same for all instantiations; 0 if it
 * cannot be read. */
uint64_t gcd_clr_row_hash(gcd_clr *clr, const gcd_clr_module *module, gcd_table table, uint32_t row);
uint64_t gcd_clr_definition_hash(gcd_clr *clr, const gcd_clr_type *type);
/* The core module's TypeDef row with this name, or 0. */
uint32_t gcd_clr_core_row(gcd_clr *clr, const char *name);

/* fields.c */

typedef struct gcd_field_desc {
    uint32_t row, offset;
    gcd_clr_element kind;
    bool is_static, is_thread_static, is_in_image;
} gcd_field_desc;

/* A class lists its own instance fields, then its statics. */
void gcd_clr_count_fields(gcd_clr *clr, const gcd_clr_type *type, uint32_t *own_count,
                          uint32_t *static_count);
bool gcd_clr_read_field(gcd_clr *clr, const gcd_clr_type *type, uint32_t index, gcd_field_desc *field);
bool gcd_clr_name_field(gcd_clr *clr, const gcd_clr_type *owner, uint32_t row, const char **name,
                        const char **raw_name);

/* field_types.c */

/* Brings clr->loaded up to date with the address space. */
void gcd_clr_list_types(gcd_clr *clr);

/* As much as is known of a field's type. All zero is nothing. */
typedef struct gcd_declared_type {
    const gcd_clr_type *type;    /* If it is loaded. Unless it is exact, it is the shared form. */
    const gcd_clr_type *element; /* Of an array, if that is loaded. */
    uint64_t definition;         /* See gcd_clr_row_hash. An array has its element's. */
    bool is_exact, is_reference, is_array;
} gcd_declared_type;

gcd_declared_type gcd_clr_declared_type(gcd_clr *clr, const gcd_clr_field *field);

#endif
