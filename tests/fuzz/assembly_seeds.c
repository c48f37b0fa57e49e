/* A test program's assembly and PDB, an assembly with its PDB embedded, and the least single-file program. */
#include <elf.h>
#include <stdlib.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/process/procfs.h"
#include "tests/fuzz/seed.h"

static bool copy_seed(const char *folder, const char *name)
{
    size_t size;
    char *bytes = gcd_read_text(&size, "build/dotnet/Sited/%s", name);
    bool ok = bytes && write_seed(folder, name, bytes, size);
    free(bytes);
    return ok;
}

static bool write_bundle(const char *folder)
{
    static const char mark[] = "\x8B\x12\x02\xB9\x6A\x61\x20\x38\x72\x7B\x93\x02\x14\xD7\xA0\x32";
    /* Version 6, one file and its id; the settings; an extent of 3 bytes that inflate to 1, its type and its
     * name. */
    static const uint8_t manifest[] = {6, [8] = 1, [12] = 1, 'i', [62] = 1, [70] = 3, [78] = 1,
                                       5, 'A',     '.',      'd', 'l',      'l'};
    const size_t data = sizeof(Elf64_Ehdr) + sizeof(Elf64_Phdr), data_size = sizeof(uint64_t) + sizeof mark;
    const Elf64_Ehdr header = {
        .e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
        .e_phoff = sizeof header,
        .e_phentsize = sizeof(Elf64_Phdr),
        .e_phnum = 1};
    const Elf64_Phdr segment = {.p_type = PT_LOAD, .p_flags = PF_W, .p_offset = data, .p_filesz = data_size};
    uint8_t storage[512];
    ep_buffer file = ep_buffer_over(storage, sizeof storage);
    ep_buffer_put(&file, &header, sizeof header);
    ep_buffer_put(&file, &segment, sizeof segment);
    ep_buffer_u64(&file, data + data_size);
    ep_buffer_put(&file, mark, sizeof mark);
    ep_buffer_put(&file, manifest, sizeof manifest);
    return write_seed(folder, "bundle", file.bytes, file.size);
}

int main(int argc, char **argv)
{
    return !(argc == 2 && copy_seed(argv[1], "Sited.dll") && copy_seed(argv[1], "Sited.pdb") &&
             copy_seed(argv[1], "Vendor.dll") && write_bundle(argv[1]));
}
