#include "gcdump/process/image.h"

#include <fcntl.h>
#include <gelf.h>
#include <string.h>
#include <unistd.h>

#include "eventpipe/base/error.h"

static gcd_runtime_kind kind_by_export(const char *name)
{
    static const struct {
        const char *symbol;
        gcd_runtime_kind kind;
    } marks[] = {
        {"DotNetRuntimeDebugHeader", GCD_RUNTIME_NATIVE_AOT},
        {"g_dacTable", GCD_RUNTIME_DOTNET},
        {"monovm_initialize", GCD_RUNTIME_DOTNET_MONO},
    };
    for (size_t i = 0; name && i < EP_COUNT_OF(marks); i++) {
        if (strcmp(name, marks[i].symbol) == 0)
            return marks[i].kind;
    }
    return GCD_RUNTIME_UNKNOWN;
}

static gcd_runtime_kind kind_by_exports(Elf *elf, Elf_Scn *section, const GElf_Shdr *header)
{
    Elf_Data *symbols = elf_getdata(section, NULL);
    gcd_runtime_kind kind = GCD_RUNTIME_UNKNOWN;
    GElf_Sym symbol;
    for (int i = 0; kind == GCD_RUNTIME_UNKNOWN && gelf_getsym(symbols, i, &symbol); i++) {
        if (symbol.st_shndx != SHN_UNDEF)
            kind = kind_by_export(elf_strptr(elf, header->sh_link, symbol.st_name));
    }
    return kind;
}

static Elf_Scn *section_named(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    (void)elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (name && strcmp(name, wanted) == 0)
            return section;
    }
    return NULL;
}

/* Without EventPipe, the code that names the diagnostics socket is not linked in. */
static bool lacks_socket_name(Elf *elf)
{
    static const char name[] = "dotnet-diagnostic";
    GElf_Shdr header;
    Elf_Data *constants = elf_getdata(section_named(elf, ".rodata", &header), NULL);
    return constants && constants->d_buf && !memmem(constants->d_buf, constants->d_size, name, strlen(name));
}

static gcd_image_marks inspect_sections(Elf *elf)
{
    GElf_Shdr header;
    Elf_Scn *exports = section_named(elf, ".dynsym", &header);
    gcd_image_marks marks = {.kind = exports ? kind_by_exports(elf, exports, &header) : GCD_RUNTIME_UNKNOWN};
    /* A library, or a program linked with other exports, still has the section of compiled C#. */
    if (marks.kind == GCD_RUNTIME_UNKNOWN && section_named(elf, "__managedcode", &header))
        marks.kind = GCD_RUNTIME_NATIVE_AOT;
    marks.lacks_eventpipe = marks.kind == GCD_RUNTIME_NATIVE_AOT && lacks_socket_name(elf);
    return marks;
}

gcd_image_marks gcd_inspect_image_file(int fd)
{
    if (fd < 0)
        return (gcd_image_marks){0};
    (void)elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    gcd_image_marks marks = elf_kind(elf) == ELF_K_ELF ? inspect_sections(elf) : (gcd_image_marks){0};
    (void)elf_end(elf);
    close(fd);
    return marks;
}

gcd_image_marks gcd_inspect_image(const char *path)
{
    return gcd_inspect_image_file(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}
