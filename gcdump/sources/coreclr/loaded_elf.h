/* ELF images as the loader has laid them out in memory, where there are no sections for libelf to read. */
#ifndef GCD_LOADED_ELF_H
#define GCD_LOADED_ELF_H

#include "gcdump/sources/coreclr/address_space.h"

typedef struct gcd_loaded_elf {
    uint64_t bias; /* Added to the file's addresses. */
    uint64_t hash_table, symbols, strings;
    uint16_t machine;
} gcd_loaded_elf;

/* False unless a 64-bit image with a GNU hash table starts at the address. */
bool gcd_loaded_elf_open(gcd_address_space *space, uint64_t start, gcd_loaded_elf *elf);
/* The address of a dynamic symbol that the image defines, or 0. */
uint64_t gcd_loaded_elf_symbol(gcd_address_space *space, const gcd_loaded_elf *elf, const char *name,
                               uint64_t *size);

#endif
