/* Reads a core's memory. What the core leaves out is taken from the files that the process had mapped,
 * each checked against whatever the core kept of it. */
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/cursor.h"
#include "eventpipe/base/search.h"
#include "gcdump/process/root.h"
#include "gcdump/sources/core/core_file.h"

#define DELETED " (deleted)"
#define HEADER_SIZE 512U
#define LARGEST_PAGE 65536U
#define FILES_NAMED 3U

const gcd_core_segment *gcd_core_segment_from(const gcd_core *core, uint64_t address)
{
    size_t low = EP_FIRST_ABOVE(core->segments, core->segment_count, end, address);
    return low < core->segment_count ? &core->segments[low] : NULL;
}

const uint8_t *gcd_core_view(const gcd_core *core, uint64_t address, uint64_t *size)
{
    const gcd_core_segment *segment = gcd_core_segment_from(core, address);
    bool holds = segment && segment->start <= address;
    *size = holds ? segment->end - address : 0;
    return holds ? segment->bytes + (address - segment->start) : NULL;
}

static const gcd_core_mapping *mapping_at(const gcd_core *core, uint64_t address)
{
    size_t low = EP_FIRST_ABOVE(core->mappings, core->mapping_count, start, address);
    return low && address < core->mappings[low - 1].end ? &core->mappings[low - 1] : NULL;
}

/* Where an ELF file's build id lies in it. The size is 0 if it has none. */
static void find_build_id(int fd, uint64_t *offset, size_t *size)
{
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    GElf_Phdr segment;
    for (int i = 0; elf && *size == 0 && gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *notes = segment.p_type == PT_NOTE ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset,
                                                                           segment.p_filesz, ELF_T_NHDR)
                                                    : NULL;
        GElf_Nhdr note;
        size_t name, content;
        for (size_t at = 0; notes && *size == 0 && (at = gelf_getnote(notes, at, &note, &name, &content));) {
            *offset = segment.p_offset + content;
            *size = note.n_type == NT_GNU_BUILD_ID ? note.n_descsz : 0;
        }
    }
    elf_end(elf);
}

/* An ELF file is known by its build id, which lies in its first page. Any other is known by its first bytes,
 * which in an assembly hold a hash of its content and the sizes of its sections. */
static bool has_same_start(const gcd_mapped_file *file, int fd, const uint8_t *kept, uint64_t kept_size)
{
    uint64_t offset = 0;
    size_t size = 0;
    find_build_id(fd, &offset, &size);
    if (size && memmem(kept, kept_size < LARGEST_PAGE ? kept_size : LARGEST_PAGE, file->bytes + offset, size))
        return true;
    if (size && offset + size <= kept_size)
        return false;
    size = file->size < HEADER_SIZE ? file->size : HEADER_SIZE;
    return memcmp(kept, file->bytes, size < kept_size ? size : kept_size) == 0;
}

/* Where the core did not keep a file's start, only its size can tell. */
static bool is_same_build(const gcd_core *core, uint32_t index, int fd)
{
    const gcd_mapped_file *file = &core->files[index];
    for (size_t i = 0; i < core->mapping_count; i++) {
        const gcd_core_mapping *mapping = &core->mappings[i];
        uint64_t size;
        if (mapping->file != index)
            continue;
        const uint8_t *kept = mapping->offset == 0 ? gcd_core_view(core, mapping->start, &size) : NULL;
        if (mapping->offset >= file->size + LARGEST_PAGE || (kept && !has_same_start(file, fd, kept, size)))
            return false;
    }
    return true;
}

/* The name comes from the core, so it is resolved within the root, and only a regular file is read. */
static void try_path(gcd_core *core, uint32_t index, const char *root, const char *folder, const char *name)
{
    gcd_mapped_file *file = &core->files[index];
    char path[PATH_MAX];
    struct stat status;
    size_t length = strlen(name);
    if (length > strlen(DELETED) && strcmp(name + length - strlen(DELETED), DELETED) == 0)
        length -= strlen(DELETED);
    if (file->state == GCD_FILE_OPEN || length >= PATH_MAX ||
        snprintf(path, sizeof path, "%s%.*s", folder, (int)length, name) >= PATH_MAX)
        return;
    int fd = gcd_open_in_root(root, path, O_RDONLY, NULL);
    if (fd < 0)
        return;
    file->size = fstat(fd, &status) == 0 && S_ISREG(status.st_mode) ? (size_t)status.st_size : 0;
    void *bytes = mmap(NULL, file->size, PROT_READ, MAP_PRIVATE, fd, 0);
    if (bytes != MAP_FAILED) {
        file->bytes = bytes;
        file->state = is_same_build(core, index, fd) ? GCD_FILE_OPEN : GCD_FILE_MISMATCHED;
        if (file->state != GCD_FILE_OPEN)
            munmap(bytes, file->size);
    }
    close(fd);
}

/* The sysroot is a copy of the machine's or container's root, or a folder with the files side by side. */
static const gcd_mapped_file *open_file(gcd_core *core, uint32_t index)
{
    gcd_mapped_file *file = &core->files[index];
    if (file->state == GCD_FILE_UNTRIED && file->path[0] == '/' && strncmp(file->path, "/memfd:", 7) != 0 &&
        strncmp(file->path, "/dev/", 5) != 0) {
        file->state = GCD_FILE_MISSING;
        char folder[PATH_MAX];
        if (core->sysroot)
            try_path(core, index, core->sysroot, "", file->path);
        if (!core->piped && core->sysroot && realpath(core->sysroot, folder))
            try_path(core, index, "/", folder, strrchr(file->path, '/'));
        if (!core->piped)
            try_path(core, index, "/", "", file->path);
    }
    return file->state == GCD_FILE_OPEN ? file : NULL;
}

static const uint8_t *view_file(gcd_core *core, uint64_t address, uint64_t *size)
{
    const gcd_core_mapping *mapping = mapping_at(core, address);
    const gcd_mapped_file *file = mapping ? open_file(core, mapping->file) : NULL;
    uint64_t offset = file ? mapping->offset + (address - mapping->start) : 0;
    if (!file || offset >= file->size)
        return NULL;
    const gcd_core_segment *next = gcd_core_segment_from(core, address);
    uint64_t end = next && next->start < mapping->end ? next->start : mapping->end;
    *size = end - address < file->size - offset ? end - address : file->size - offset;
    return file->bytes + offset;
}

size_t gcd_core_copy(gcd_core *core, uint64_t address, void *bytes, size_t size)
{
    size_t done = 0;
    while (done < size) {
        uint64_t count;
        const uint8_t *source = gcd_core_view(core, address + done, &count);
        if (!source && !(source = view_file(core, address + done, &count)))
            break;
        count = count < size - done ? count : size - done;
        memcpy((uint8_t *)bytes + done, source, count);
        done += count;
    }
    return done;
}

static bool is_unusable(const gcd_mapped_file *file)
{
    return file && (file->state == GCD_FILE_MISSING || file->state == GCD_FILE_MISMATCHED);
}

bool gcd_core_describe_missing(const gcd_core *core, const gcd_mapped_file *chief, char *text, size_t size)
{
    size_t count = 0, length = 0;
    for (size_t i = 0; i < core->file_count; i++) {
        const gcd_mapped_file *file = &core->files[i];
        if (!is_unusable(file) || (chief && file != chief && !strstr(file->path, ".dll")) ||
            count++ >= FILES_NAMED)
            continue;
        (void)snprintf(text + length, size - length, "%s%.200s %s", length ? ", " : "", file->path,
                       file->state == GCD_FILE_MISSING ? "is missing" : "is another build");
        length = strlen(text);
    }
    if (count > FILES_NAMED)
        (void)snprintf(text + length, size - length, ", and %zu more", count - FILES_NAMED);
    return count > 0;
}
