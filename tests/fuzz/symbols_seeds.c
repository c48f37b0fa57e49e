/* A small ELF file with a build id and a symbol of each kind. */
#include <elf.h>
#include <stddef.h>
#include <string.h>

#include "tests/fuzz/seed.h"

#define NAMES                                                                                   \
    "\0.symtab\0.note.gnu.build-id\0_ZTV9Shop_App__Module_\0__GCSTATICSShop_App_Shop_Archive\0" \
    "__GCStaticEEType_01\0_ZTV9__MDArray<Boxed_Shop_App_Shop_Order__Wait_d__1,2>\0"             \
    "_ZTV9__Array<S_P_CoreLib_System_Dictionary_2_Entry<String__Shop_App_Shop_Order___c>>"

typedef struct file {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[8];
    Elf64_Nhdr note;
    char note_bytes[12], names[sizeof NAMES];
} file;

#define PLACE(member) .sh_offset = offsetof(file, member), .sh_size = sizeof seed.member

int main(int argc, char **argv)
{
    static file seed = {
        .header = {.e_ident = ELFMAG "\2\1\1",
                   .e_version = EV_CURRENT,
                   .e_shoff = offsetof(file, sections),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 4,
                   .e_shstrndx = 1},
        .sections = {{0},
                     {.sh_type = SHT_STRTAB, PLACE(names)},
                     {.sh_name = 1, .sh_type = SHT_SYMTAB, .sh_link = 1, PLACE(symbols)},
                     {.sh_name = 9, .sh_type = SHT_NOTE, .sh_offset = offsetof(file, note), .sh_size = 24}},
        .note = {4, 8, NT_GNU_BUILD_ID},
        .note_bytes = "GNU\0abcdefg",
        .names = NAMES,
    };
    for (size_t at = 0, i = 0; at < sizeof NAMES && i < 8; at += strlen(seed.names + at) + 1, i++)
        seed.symbols[i] = (Elf64_Sym){.st_name = (Elf64_Word)at, .st_shndx = 1, .st_value = i * 8};
    return !(argc == 2 && write_seed(argv[1], "elf", &seed, sizeof seed));
}
