/* Cores as createdump lays them out, for each machine: a thread, a mapped file, and a segment that starts
 * as a region of large arrays does. */
#include <elf.h>
#include <sys/procfs.h>

#include "eventpipe/base/buffer.h"
#include "tests/fuzz/seed.h"

#define ADDRESS UINT64_C(0x7f0000000000)

static void put_note(ep_buffer *out, uint32_t type, const void *bytes, uint32_t size)
{
    ep_buffer_put(out, &(Elf64_Nhdr){sizeof "CORE", size, type}, sizeof(Elf64_Nhdr));
    ep_buffer_put(out, "CORE\0\0\0", 8);
    ep_buffer_put(out, bytes, size);
}

static bool write_core(const char *folder, const char *name, uint16_t machine, size_t segment_size)
{
    static const struct {
        uint64_t count, page_size, start, end, page;
        char path[24];
    } files = {1, 4096, ADDRESS, ADDRESS + 4096, 0, "/none/libcoreclr.so"};
    static const uint64_t region[] = {0, 0, 0, 0, ADDRESS, 8, 0, 0, ADDRESS + 64, 20000};
    static uint8_t status[400], core[32768];
    ep_buffer notes = {0};
    put_note(&notes, NT_PRPSINFO, &(prpsinfo_t){.pr_pid = 7, .pr_fname = "dotnet"}, sizeof(prpsinfo_t));
    put_note(&notes, NT_FILE, &files, sizeof files);
    put_note(&notes, NT_PRSTATUS, status, machine == EM_X86_64 ? 336 : 392);
    const size_t segment_at = 1024;
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr notes, segment;
    } head = {{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
               .e_type = ET_CORE,
               .e_machine = machine,
               .e_version = EV_CURRENT,
               .e_phoff = sizeof head.file,
               .e_ehsize = sizeof head.file,
               .e_phentsize = sizeof head.notes,
               .e_phnum = 2},
              {.p_type = PT_NOTE, .p_offset = sizeof head, .p_filesz = notes.size},
              {PT_LOAD, PF_R | PF_W, segment_at, ADDRESS, 0, segment_size, segment_size, 0}};
    memset(core + segment_at, 1, segment_size);
    memcpy(core, &head, sizeof head);
    memcpy(core + sizeof head, notes.bytes, notes.size);
    memcpy(core + segment_at, region, sizeof region);
    ep_buffer_free(&notes);
    return write_seed(folder, name, core, segment_at + segment_size);
}

int main(int argc, char **argv)
{
    return !(argc == 2 && write_core(argv[1], "x64", EM_X86_64, 128) &&
             write_core(argv[1], "arm64", EM_AARCH64, 128) && write_core(argv[1], "array", EM_X86_64, 20480));
}
