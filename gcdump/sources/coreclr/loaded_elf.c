#include "gcdump/sources/coreclr/loaded_elf.h"

#include <elf.h>
#include <string.h>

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

bool gcd_loaded_elf_open(gcd_address_space *space, uint64_t start, gcd_loaded_elf *elf)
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

uint64_t gcd_loaded_elf_symbol(gcd_address_space *space, const gcd_loaded_elf *elf, const char *name,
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
