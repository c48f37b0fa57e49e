/* Finds the runtime in an address space, and opens it. */
#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "gcdump/sources/coreclr/address_space.h"
#include "gcdump/sources/coreclr/internal.h"

typedef struct gcd_loaded_elf {
    uint64_t bias; /* Added to the file's addresses. */
    uint64_t hash_table, symbols, strings;
    uint16_t machine;
} gcd_loaded_elf;

/* ELF images as the loader has laid them out in memory, where there are no sections for libelf to read. */

enum {
    MAX_PROGRAM_HEADERS = 64,
    MAX_DYNAMIC_ENTRIES = 512,
    MAX_CHAIN = 1024,
};

static void read_dynamic(gcd_address_space *space, uint64_t address, gcd_loaded_elf *elf)
{
    Elf64_Dyn entry;
    for (size_t i = 0; i < MAX_DYNAMIC_ENTRIES; i++) {
        if (!gcd_space_read(space, address + i * sizeof entry, &entry, sizeof entry) ||
            entry.d_tag == DT_NULL)
            return;
        /* glibc relocates these in place; musl does not, and a core may give the file's bytes. */
        uint64_t value = entry.d_un.d_ptr + (entry.d_un.d_ptr < elf->bias ? elf->bias : 0);
        if (entry.d_tag == DT_GNU_HASH)
            elf->hash_table = value;
        else if (entry.d_tag == DT_SYMTAB)
            elf->symbols = value;
        else if (entry.d_tag == DT_STRTAB)
            elf->strings = value;
    }
}

/* False unless a 64-bit image with a GNU hash table starts at the address. */
static bool loaded_elf_open(gcd_address_space *space, uint64_t start, gcd_loaded_elf *elf)
{
    Elf64_Ehdr header;
    Elf64_Phdr segments[MAX_PROGRAM_HEADERS];
    if (!gcd_space_read(space, start, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_phnum > MAX_PROGRAM_HEADERS ||
        !gcd_space_read(space, start + header.e_phoff, segments, header.e_phnum * sizeof *segments))
        return false;
    *elf = (gcd_loaded_elf){.bias = start, .machine = header.e_machine};
    for (size_t i = header.e_phnum; i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            elf->bias = start - (segments[i].p_vaddr - segments[i].p_offset);
    for (size_t i = 0; i < header.e_phnum && !elf->hash_table; i++)
        if (segments[i].p_type == PT_DYNAMIC)
            read_dynamic(space, elf->bias + segments[i].p_vaddr, elf);
    return elf->hash_table && elf->symbols && elf->strings;
}

/* The address of a dynamic symbol that the image defines, or 0. */
static uint64_t loaded_elf_symbol(gcd_address_space *space, const gcd_loaded_elf *elf, const char *name,
                                  uint64_t *size)
{
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } table;
    if (!gcd_space_read(space, elf->hash_table, &table, sizeof table) || table.bucket_count == 0)
        return 0;
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint64_t buckets = elf->hash_table + sizeof table + (uint64_t)table.bloom_words * 8;
    uint64_t hashes = buckets + (uint64_t)table.bucket_count * 4;
    uint64_t first = gcd_space_u32(space, buckets + (uint64_t)(hash % table.bucket_count) * 4);

    for (uint64_t index = first; first && index >= table.first_symbol && index < first + MAX_CHAIN; index++) {
        uint32_t its_hash = gcd_space_u32(space, hashes + (index - table.first_symbol) * 4);
        Elf64_Sym symbol;
        char its_name[64];
        if ((its_hash | 1) == (hash | 1) &&
            gcd_space_read(space, elf->symbols + index * sizeof symbol, &symbol, sizeof symbol) &&
            gcd_space_string(space, elf->strings + symbol.st_name, its_name, sizeof its_name) &&
            strcmp(its_name, name) == 0 && symbol.st_shndx != SHN_UNDEF) {
            *size = symbol.st_size;
            return elf->bias + symbol.st_value;
        }
        if (its_hash & 1)
            break;
    }
    return 0;
}

/* Finds the runtime by its exported table of globals, g_dacTable. The table's order changes even between
 * patches, so its entries are told by what they point at. No version is taken on trust: each profile is
 * tried, and the one that leads to a core library of its own version, with types as they must be, is kept. */

enum {
    MAX_GLOBALS = 512,
    MAX_THREADS = 1 << 20,
    /* Entries of the table, counted from that of the GC's variables. */
    BEFORE_GC_KIND = 1,
    BEFORE_SUSPENDING_THREAD = 2,
    BEFORE_THREAD_STORE = 4,
    AFTER_DOMAIN = 1,
};

static bool are_gc_variables(gcd_address_space *space, uint64_t block)
{
    const uint8_t interface_version = 2;
    const uint64_t generation_count = 5;
    return gcd_space_u8(space, block) == interface_version &&
           gcd_space_u64(space, block + 16) == generation_count;
}

static bool is_free_type(gcd_address_space *space, uint64_t address)
{
    gcd_method_table table;
    return gcd_space_read(space, address, &table, 48) && (table.flags & 0x8000FFFF) == 0x80000001 &&
           table.base_size == 24 && table.class_or_canonical == 0;
}

static void find_globals(gcd_clr *clr, uint64_t address, uint64_t size)
{
    uint64_t table[MAX_GLOBALS];
    size_t count = size / 8 < MAX_GLOBALS ? size / 8 : MAX_GLOBALS;
    gcd_clr_runtime *runtime = &clr->runtime;
    (void)gcd_space_read(clr->space, address, table, count * 8);
    clr->globals = address;
    clr->global_count = count;
    clr->code_map = count ? table[0] : 0;
    for (size_t i = BEFORE_THREAD_STORE; i + AFTER_DOMAIN < count; i++) {
        uint64_t value = gcd_space_u64(clr->space, table[i]);
        if (!runtime->gc_variables && are_gc_variables(clr->space, value)) {
            runtime->gc_variables = value;
            runtime->gc_kind = table[i - BEFORE_GC_KIND];
            runtime->suspending_thread = table[i - BEFORE_SUSPENDING_THREAD];
            clr->thread_store = table[i - BEFORE_THREAD_STORE];
            clr->domain = table[i + AFTER_DOMAIN];
        } else if (!runtime->free_type && is_free_type(clr->space, value)) {
            runtime->free_type = value;
        }
    }
    uint64_t free_type;
    if (gcd_descriptor_global(&clr->descriptor, "FreeObjectMethodTable", &free_type))
        runtime->free_type = gcd_space_u64(clr->space, free_type);
    (void)gcd_descriptor_global(&clr->descriptor, "ThreadStore", &clr->thread_store);
    (void)gcd_descriptor_global(&clr->descriptor, "ExecutionManagerCodeRangeMapAddress", &clr->code_map);
    (void)gcd_descriptor_global(&clr->descriptor, "AppDomain", &clr->domain);
    (void)gcd_descriptor_global(&clr->descriptor, "GCThread", &runtime->suspending_thread);
}

static bool find_runtime(gcd_clr *clr, ep_error *error)
{
    const gcd_memory_source *source = gcd_space_source(clr->space);
    for (size_t i = 0; i < source->mapping_count; i++) {
        const gcd_mapping *mapping = &source->mappings[i];
        gcd_loaded_elf elf;
        uint64_t table_size, unused;
        /* Reading a device's mapping can have effects. */
        if (mapping->file_offset != 0 || mapping->path[0] == '\0' ||
            strncmp(mapping->path, "/dev/", 5) == 0 || !loaded_elf_open(clr->space, mapping->start, &elf))
            continue;
        uint64_t table = loaded_elf_symbol(clr->space, &elf, "g_dacTable", &table_size);
        if (!table)
            continue;
        uint64_t descriptor = loaded_elf_symbol(clr->space, &elf, "DotNetRuntimeContractDescriptor", &unused);
        clr->runtime =
            (gcd_clr_runtime){.machine = elf.machine, .base = mapping->start, .path = mapping->path};
        gcd_descriptor_free(&clr->descriptor);
        if (!gcd_descriptor_read(clr->space, descriptor, &clr->descriptor))
            return ep_fail_memory(error, "the runtime's descriptor");
        find_globals(clr, table, table_size);
        /* A second mapping of the file is not a runtime that has started. */
        if (gcd_space_u64(clr->space, clr->domain))
            return true;
    }
    if (!clr->runtime.base)
        return ep_fail(error, EP_E_NOT_FOUND, "the process has no CoreCLR of .NET 8 or later");
    if (clr->domain)
        return ep_fail(error, EP_E_UNSUPPORTED, "the runtime (%s) is still starting; try again",
                       clr->runtime.path);
    /* Until its GC is made, nothing tells a runtime without a descriptor from one of another version. */
    return ep_fail(error, EP_E_UNSUPPORTED, "the runtime (%s) is still starting, or is not of .NET %d to %d",
                   clr->runtime.path, GCD_CLR_OLDEST_MAJOR, GCD_CLR_NEWEST_MAJOR);
}

static bool take_core_module(void *context, uint64_t module)
{
    gcd_clr *clr = context;
    clr->core_module = gcd_clr_module_at(clr, module);
    return false;
}

/* The descriptor must not contradict what the code takes as fixed. */
static bool has_usual_structures(const gcd_clr *clr)
{
    static const struct {
        const char *type, *field;
        uint32_t offset;
    } fixed[] = {
        {"MethodTable", "MTFlags2", offsetof(gcd_method_table, more_flags)},
        {"MethodTable", "ParentMethodTable", offsetof(gcd_method_table, parent)},
        {"MethodTable", "Module", offsetof(gcd_method_table, module)},
        {"MethodTable", "AuxiliaryData", offsetof(gcd_method_table, auxiliary)},
        {"MethodTable", "EEClassOrCanonMT", offsetof(gcd_method_table, class_or_canonical)},
        {"MethodTable", "PerInstInfo", offsetof(gcd_method_table, dictionaries)},
        {"FieldDesc", "!", 16},
        {"MethodDescChunk", "!", 24},
        {"DynamicStaticsInfo", "!", 24},
        {"ThreadStaticsInfo", "!", 40},
    };
    for (size_t i = 0; i < EP_COUNT_OF(fixed); i++) {
        uint32_t offset = fixed[i].offset;
        (void)gcd_descriptor_offset(&clr->descriptor, fixed[i].type, fixed[i].field, &offset);
        if (offset != fixed[i].offset)
            return false;
    }
    return true;
}

static bool confirm(gcd_clr *clr)
{
    gcd_clr_visit_modules(clr, take_core_module, clr);
    const gcd_metadata *metadata = clr->core_module ? clr->core_module->metadata : NULL;
    if (!metadata || gcd_metadata_cell(metadata, GCD_ASSEMBLY, 1, GCD_ASSEMBLY_MAJOR) != clr->profile.major)
        return false;
    clr->enum_row = gcd_clr_core_row(clr, "System.Enum");
    clr->delegate_row = gcd_clr_core_row(clr, "System.MulticastDelegate");
    clr->canon_row = gcd_clr_core_row(clr, "System.__Canon");
    clr->continuation_row = gcd_clr_core_row(clr, "System.Runtime.CompilerServices.Continuation");
    const gcd_clr_type *object = gcd_clr_core_type(clr, "System.Object");
    const gcd_clr_type *string = gcd_clr_core_type(clr, "System.String");
    const gcd_clr_field *first = string ? gcd_clr_field_named(clr, string, "_firstChar") : NULL;
    if (!object || !first || object->parent != 0 || string->parent != object->method_table ||
        !string->is_string || first->offset != 4 || first->kind != GCD_CLR_CHAR)
        return false;
    clr->runtime.major = clr->profile.major;
    return has_usual_structures(clr);
}

static bool choose_profile(gcd_clr *clr, ep_error *error)
{
    const gcd_clr_profile *profile;
    for (size_t i = 0; (profile = gcd_clr_profile_at(i)); i++) {
        if (profile->machine != clr->runtime.machine)
            continue;
        clr->profile = *profile;
        gcd_clr_profile_describe(&clr->profile, &clr->descriptor);
        bool fits = confirm(clr);
        if (fits || clr->out_of_memory)
            return gcd_clr_check(clr, error);
        gcd_clr_drop_all(clr);
    }
    return ep_fail(error, EP_E_UNSUPPORTED,
                   "the layout of this runtime (%s) is unknown; .NET %d to %d on x64 and arm64 are known",
                   clr->runtime.path, GCD_CLR_OLDEST_MAJOR, GCD_CLR_NEWEST_MAJOR);
}

gcd_clr *gcd_clr_open(const gcd_memory_source *source, ep_error *error)
{
    gcd_address_space *space = gcd_space_open(source, error);
    gcd_clr *clr = space ? calloc(1, sizeof *clr) : NULL;
    if (!clr) {
        (void)ep_fail_memory(error, "reading the process");
        gcd_space_close(space);
        return NULL;
    }
    clr->space = space;
    clr->no_module.module.path = "";
    if (find_runtime(clr, error) && choose_profile(clr, error))
        return clr;
    gcd_clr_close(clr);
    return NULL;
}

gcd_clr *gcd_clr_open_process(pid_t pid, ep_error *error)
{
    gcd_memory_source source;
    return gcd_memory_source_of_process(pid, &source, error) ? gcd_clr_open(&source, error) : NULL;
}

void gcd_clr_close(gcd_clr *clr)
{
    if (!clr)
        return;
    gcd_clr_drop_all(clr);
    gcd_descriptor_free(&clr->descriptor);
    gcd_space_close(clr->space);
    free(clr);
}

gcd_address_space *gcd_clr_space(const gcd_clr *clr)
{
    return clr->space;
}

const gcd_clr_runtime *gcd_clr_runtime_of(const gcd_clr *clr)
{
    return &clr->runtime;
}

const gcd_clr_profile *gcd_clr_profile_of(const gcd_clr *clr)
{
    return &clr->profile;
}

bool gcd_clr_threads(gcd_clr *clr, gcd_clr_thread **threads, size_t *count, ep_error *error)
{
    const gcd_clr_profile *profile = &clr->profile;
    /* From .NET 11 on a link points at the next thread, and before that at its link. */
    uint32_t link_inside = profile->major >= 11 ? 0 : profile->thread_link;
    uint64_t link =
        gcd_space_u64(clr->space, gcd_space_u64(clr->space, clr->thread_store) + profile->first_thread_link);
    ep_id_map seen = {0};
    size_t capacity = 0;
    bool ok = true;
    *threads = NULL;
    *count = 0;
    while (ok && link && *count < MAX_THREADS && !ep_id_map_find(&seen, link)) {
        uint64_t address = link - link_inside;
        ok = ep_id_map_add(&seen, link, 0) &&
             ep_array_reserve(threads, &capacity, *count + 1, sizeof **threads);
        if (ok && gcd_space_read(clr->space, address + profile->thread_link, &link, sizeof link))
            (*threads)[(*count)++] = (gcd_clr_thread){
                .address = address, .os_id = gcd_space_u64(clr->space, address + profile->thread_os_id)};
    }
    ep_id_map_free(&seen);
    if (ok)
        return true;
    free(*threads);
    *threads = NULL;
    *count = 0;
    return ep_fail_memory(error, "the runtime's threads");
}
