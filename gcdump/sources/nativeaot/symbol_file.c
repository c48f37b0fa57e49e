#include "gcdump/sources/nativeaot/symbol_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/text.h"

static Elf_Data *section_data(Elf *elf, const char *wanted, GElf_Shdr *header)
{
    size_t names = 0;
    (void)elf_getshdrstrndx(elf, &names);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        const char *name = gelf_getshdr(section, header) ? elf_strptr(elf, names, header->sh_name) : NULL;
        Elf_Data *data = name && strcmp(name, wanted) == 0 ? elf_getdata(section, NULL) : NULL;
        if (data && data->d_buf)
            return data;
    }
    return NULL;
}

static bool begin(gcd_symbol_file *file, int fd)
{
    struct stat status;
    *file = (gcd_symbol_file){0};
    (void)elf_version(EV_CURRENT);
    file->elf = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (elf_kind(file->elf) != ELF_K_ELF)
        return false;
    GElf_Shdr header;
    GElf_Nhdr note;
    size_t name, id;
    Elf_Data *notes = section_data(file->elf, ".note.gnu.build-id", &header);
    if (notes && gelf_getnote(notes, 0, &note, &name, &id) && note.n_descsz <= sizeof file->build_id / 2)
        for (size_t i = 0; i < note.n_descsz; i++)
            (void)snprintf(file->build_id + 2 * i, 3, "%02x", ((const uint8_t *)notes->d_buf)[id + i]);
    return true;
}

static bool classify(const char *name, gcd_symbol *symbol)
{
    static const char type[] = "_ZTV", statics[] = "__GCSTATICS", statics_type[] = "__GCStaticEEType_";
    if (ep_starts_with(name, type)) {
        symbol->kind = GCD_SYMBOL_TYPE;
        symbol->name = name + strlen(type) + strspn(name + strlen(type), "0123456789");
    } else if (ep_starts_with(name, statics_type)) {
        symbol->kind = GCD_SYMBOL_STATICS_TYPE;
        symbol->name = name;
    } else if (ep_starts_with(name, statics) && !strstr(name, "__PreInitData")) {
        symbol->kind = GCD_SYMBOL_STATICS;
        symbol->name = name + strlen(statics);
    }
    return symbol->name && *symbol->name;
}

static int by_offset(const void *left, const void *right)
{
    const gcd_symbol *a = left, *b = right;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

bool gcd_symbol_file_open(gcd_symbol_file *file, int fd, ep_error *error)
{
    if (!begin(file, fd))
        return ep_fail(error, EP_E_MALFORMED,
                       "it is not an ELF file; give the .dbg that was published with the program");
    GElf_Shdr header;
    GElf_Sym found;
    Elf_Data *table = section_data(file->elf, ".symtab", &header);
    for (int i = 0; table && gelf_getsym(table, i, &found); i++) {
        const char *name = elf_strptr(file->elf, header.sh_link, found.st_name);
        gcd_symbol symbol = {.offset = found.st_value};
        if (!name || found.st_shndx == SHN_UNDEF || !classify(name, &symbol))
            continue;
        if (!ep_array_reserve(&file->symbols, &file->capacity, file->count + 1, sizeof symbol))
            return ep_fail_memory(error, "the symbols");
        file->symbols[file->count++] = symbol;
    }
    if (file->count)
        qsort(file->symbols, file->count, sizeof *file->symbols, by_offset);
    return true;
}

void gcd_symbol_file_close(gcd_symbol_file *file)
{
    (void)elf_end(file->elf);
    free(file->symbols);
    *file = (gcd_symbol_file){0};
}

/* The process chooses these paths, so no link may lead out of its root. Without openat2 the last part may
 * be no link; either way the file is used only if it has the program's build id. */
static int open_inside(int root, const char *path)
{
    struct open_how how = {.flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, .resolve = RESOLVE_IN_ROOT};
    int fd = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    return fd < 0 && (errno == ENOSYS || errno == EPERM)
               ? openat(root, path + strspn(path, "/"), (int)how.flags | O_NOFOLLOW)
               : fd;
}

/* Returns the descriptor, or closes it and returns -1. */
static int if_it_fits(int fd, const char *build_id, bool *saw_other_build)
{
    gcd_symbol_file file;
    GElf_Shdr header;
    bool has_symbols = begin(&file, fd) && section_data(file.elf, ".symtab", &header);
    bool fits = has_symbols && strcmp(file.build_id, build_id) == 0;
    *saw_other_build |= has_symbols && !fits;
    gcd_symbol_file_close(&file);
    if (!fits && fd >= 0)
        close(fd);
    return fits ? fd : -1;
}

static int find_linked(pid_t pid, const gcd_symbol_file *program, const char *link, bool *saw_other_build)
{
    char path[2 * PATH_MAX], folder[PATH_MAX] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    char *slash = readlink(path, folder, sizeof folder - 1) > 0 ? strrchr(folder, '/') : NULL;
    *(slash ? slash : folder) = '\0';
    (void)snprintf(path, sizeof path, "/proc/%d/root", (int)pid);
    int root = open(path, O_PATH | O_CLOEXEC), fd = -1;
    static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {"/usr/lib/debug", ""}};
    for (size_t i = 0; fd < 0 && i <= EP_COUNT_OF(places); i++) {
        if (i < EP_COUNT_OF(places))
            (void)snprintf(path, sizeof path, "%s%s/%s%s", places[i][0], folder, places[i][1], link);
        else
            (void)snprintf(path, sizeof path, "/usr/lib/debug/.build-id/%.2s/%s.debug", program->build_id,
                           program->build_id + 2);
        fd = if_it_fits(open_inside(root, path), program->build_id, saw_other_build);
    }
    if (root >= 0)
        close(root);
    return fd;
}

int gcd_find_symbol_file(pid_t pid, ep_error *error)
{
    char path[32], link[NAME_MAX + 1] = "";
    (void)snprintf(path, sizeof path, "/proc/%d/exe", (int)pid);
    int executable = open(path, O_RDONLY | O_CLOEXEC);
    if (executable < 0) {
        (void)ep_fail_errno(error, "cannot open the program of process %d", (int)pid);
        return -1;
    }
    gcd_symbol_file program;
    GElf_Shdr header;
    bool saw_other_build = false,
         is_stripped = !begin(&program, executable) || !section_data(program.elf, ".symtab", &header);
    const Elf_Data *named = section_data(program.elf, ".gnu_debuglink", &header);
    if (named)
        memcpy(link, named->d_buf, named->d_size < NAME_MAX ? named->d_size : NAME_MAX);
    int fd = is_stripped || named ? find_linked(pid, &program, link, &saw_other_build) : -1;
    gcd_symbol_file_close(&program);
    if (fd < 0 && !is_stripped)
        return executable;
    close(executable);
    if (fd < 0)
        ep_error_set(error, EP_E_NOT_FOUND,
                     saw_other_build ? "%s is from another build of the program"
                                     : "%s is not beside the program",
                     *link ? link : "the symbol file");
    return fd;
}
