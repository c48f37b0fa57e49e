/* A core: its segments, threads and mapped files, and the memory that they hold. */
#include "gcdump/sources/core/core_file.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/command_line.h"
#include "eventpipe/base/cursor.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "eventpipe/base/text.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/types.h"
#include "gcdump/process/root.h"

/* Reads a core's memory. What the core leaves out is taken from the files that the process had mapped,
 * each checked against whatever the core kept of it. */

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
    core->lacked_memory |= bytes == MAP_FAILED && errno == ENOMEM;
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

/* Opens a core: its segments, and the notes that list its threads and mapped files. */

/* Offsets in the notes of a 64-bit Linux core. */
enum {
    STATUS_SIGNAL = 12,
    STATUS_THREAD = 32,
    STATUS_REGISTERS = 112,
    PROCESS_PID = 24,
    PROCESS_NAME = 40,
    PROCESS_ARGUMENTS = 56,
    PROCESS_SIZE = 136,
    FILE_ENTRY_SIZE = 24,
};

#define MAX_NOTE_SEGMENTS 16

static bool take_thread(gcd_core *core, const uint8_t *note, size_t size)
{
    gcd_registers thread = {.count = core->machine == EM_X86_64 ? GCD_X64_REGISTERS : GCD_ARM64_REGISTERS};
    uint16_t signal;
    if (size < STATUS_REGISTERS + thread.count * sizeof(uint64_t))
        return true;
    memcpy(&signal, note + STATUS_SIGNAL, sizeof signal);
    memcpy(&thread.thread_id, note + STATUS_THREAD, sizeof thread.thread_id);
    memcpy(thread.values, note + STATUS_REGISTERS, thread.count * sizeof(uint64_t));
    if (!ep_array_reserve(&core->threads, &core->thread_capacity, core->thread_count + 1, sizeof thread))
        return false;
    core->threads[core->thread_count++] = thread;
    core->signal = core->signal ? core->signal : signal;
    return true;
}

static void take_process(gcd_core *core, const uint8_t *note, size_t size)
{
    if (size < PROCESS_SIZE)
        return;
    memcpy(&core->pid, note + PROCESS_PID, sizeof core->pid);
    memcpy(core->name, note + PROCESS_NAME, sizeof core->name - 1);
    memcpy(core->command_line, note + PROCESS_ARGUMENTS, sizeof core->command_line - 1);
    ep_cut_arguments(core->command_line, strlen(core->command_line), ' ');
}

static int by_mapping_start(const void *left, const void *right)
{
    const gcd_core_mapping *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* A count and the unit of offsets, then that many ranges, then their paths. */
static bool take_files(gcd_core *core, const uint8_t *note, size_t size)
{
    ep_cursor entries = ep_cursor_over(note, size, 0);
    uint64_t count = ep_cursor_u64(&entries, "count"), unit = ep_cursor_u64(&entries, "unit");
    if (core->mappings || count == 0 || count > (size - entries.position) / FILE_ENTRY_SIZE)
        return true;
    core->mappings = calloc(count, sizeof *core->mappings);
    core->files = calloc(count, sizeof *core->files);
    gcd_type_table paths = {0};
    bool ok = core->mappings && core->files;
    const uint8_t *path = note + entries.position + count * FILE_ENTRY_SIZE, *end;
    for (size_t i = 0; ok && i < count && (end = memchr(path, 0, (size_t)(note + size - path))); i++) {
        gcd_core_mapping mapping = {.start = ep_cursor_u64(&entries, "start")};
        mapping.end = ep_cursor_u64(&entries, "end");
        mapping.offset = ep_cursor_u64(&entries, "offset") * unit;
        mapping.file = gcd_type_table_add(&paths, (const char *)path, NULL, GCD_TYPE_MADE_UP);
        ok = mapping.file != GCD_NO_TYPE;
        if (ok && mapping.file == core->file_count)
            core->files[core->file_count++].path = (const char *)path;
        if (ok && mapping.start < mapping.end)
            core->mappings[core->mapping_count++] = mapping;
        path = end + 1;
    }
    gcd_type_table_free(&paths);
    if (ok)
        qsort(core->mappings, core->mapping_count, sizeof *core->mappings, by_mapping_start);
    return ok;
}

static bool take_notes(gcd_core *core, uint64_t offset, uint64_t size)
{
    Elf_Data *notes = size ? elf_getdata_rawchunk(core->elf, (int64_t)offset, size, ELF_T_NHDR) : NULL;
    GElf_Nhdr header;
    size_t name, content;
    bool ok = true;
    for (size_t at = 0; ok && notes && (at = gelf_getnote(notes, at, &header, &name, &content));) {
        const uint8_t *bytes = notes->d_buf;
        if (header.n_namesz != sizeof "CORE" || memcmp(bytes + name, "CORE", sizeof "CORE") != 0)
            continue;
        if (header.n_type == NT_PRSTATUS)
            ok = take_thread(core, bytes + content, header.n_descsz);
        else if (header.n_type == NT_FILE)
            ok = take_files(core, bytes + content, header.n_descsz);
        else if (header.n_type == NT_PRPSINFO)
            take_process(core, bytes + content, header.n_descsz);
    }
    return ok;
}

static int by_segment_start(const void *left, const void *right)
{
    const gcd_core_segment *a = left, *b = right;
    return (a->start > b->start) - (a->start < b->start);
}

/* Drops a segment that overlaps an earlier one. */
static void join_segments(gcd_core *core)
{
    qsort(core->segments, core->segment_count, sizeof *core->segments, by_segment_start);
    size_t kept = 0;
    for (size_t i = 0; i < core->segment_count; i++) {
        gcd_core_segment next = core->segments[i], *last = kept ? &core->segments[kept - 1] : NULL;
        if (last && last->end == next.start && last->bytes + (last->end - last->start) == next.bytes)
            last->end = next.end;
        else if (!last || last->end <= next.start)
            core->segments[kept++] = next;
    }
    core->segment_count = kept;
}

static bool take_segments(gcd_core *core, size_t count, ep_error *error)
{
    const uint8_t *file = (const uint8_t *)elf_rawfile(core->elf, NULL);
    core->segments = calloc(count, sizeof *core->segments);
    bool ok = file && core->segments;
    for (size_t i = 0, note_segments = 0; ok && i < count; i++) {
        GElf_Phdr header;
        uint64_t end;
        if (!gelf_getphdr(core->elf, (int)i, &header) ||
            __builtin_add_overflow(header.p_offset, header.p_filesz, &end) ||
            header.p_vaddr + header.p_filesz < header.p_vaddr)
            return ep_fail(error, EP_E_MALFORMED, "the core's list of segments is damaged; copy it again");
        if (header.p_filesz && end > core->whole_size)
            core->whole_size = end;
        uint64_t present = header.p_offset >= core->size ? 0
                           : end > core->size            ? core->size - header.p_offset
                                                         : header.p_filesz;
        if (header.p_type == PT_NOTE && note_segments++ < MAX_NOTE_SEGMENTS)
            ok = take_notes(core, header.p_offset, present);
        else if (header.p_type == PT_LOAD && present)
            core->segments[core->segment_count++] = (gcd_core_segment){
                .start = header.p_vaddr, .end = header.p_vaddr + present, .bytes = file + header.p_offset};
    }
    if (!ok)
        return ep_fail_memory(error, "the core's segments");
    join_segments(core);
    return true;
}

static bool check_header(gcd_core *core, Elf64_Ehdr header, ep_error *error)
{
    if (memcmp(header.e_ident, "MDMP", 4) == 0)
        return ep_fail(error, EP_E_UNSUPPORTED,
                       "this is a Windows dump (minidump), and only Linux cores can be read; open it with "
                       "dotnet-dump, or have PerfView save its heap as a .gcdump");
    if (memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return ep_fail(error, EP_E_MALFORMED, "this is not an ELF core");
    core->whole_size = sizeof header;
    if (core->size < core->whole_size)
        return gcd_core_fail_cut(core, error);
    core->machine = header.e_machine;
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_ident[EI_DATA] != ELFDATA2LSB ||
        (core->machine != EM_X86_64 && core->machine != EM_AARCH64))
        return ep_fail(
            error, EP_E_UNSUPPORTED,
            "this core is from an architecture other than x64 and arm64; open it with dotnet-dump");
    if (header.e_type != ET_CORE)
        return ep_fail(error, EP_E_UNSUPPORTED, "this is a program or a library, not a core");
    core->whole_size = header.e_phoff + (uint64_t)header.e_phnum * sizeof(Elf64_Phdr);
    return core->size >= core->whole_size || gcd_core_fail_cut(core, error);
}

static bool read_elf(gcd_core *core, Elf *elf, ep_error *error)
{
    size_t count = 0;
    core->elf = elf;
    if (!core->elf || elf_getphdrnum(core->elf, &count) != 0 || count == 0 ||
        count > core->size / sizeof(Elf64_Phdr))
        return ep_fail(error, EP_E_MALFORMED, "the core's list of segments cannot be read; copy it again");
    bool ok = take_segments(core, count, error);
    elf_cntl(core->elf, ELF_C_FDDONE);
    return ok;
}

bool gcd_core_open(gcd_core *core, int fd, const char *sysroot, ep_error *error)
{
    *core = (gcd_core){.sysroot = sysroot};
    struct stat status;
    Elf64_Ehdr header = {0};
    if (fstat(fd, &status) != 0 || ep_pread_whole(fd, &header, sizeof header, 0) < 0)
        return ep_fail_errno(error, "cannot read the core");
    core->size = (uint64_t)status.st_size;
    core->time_unix_ms = (uint64_t)status.st_mtim.tv_sec * 1000 + (uint64_t)status.st_mtim.tv_nsec / 1000000;
    elf_version(EV_CURRENT);
    return check_header(core, header, error) && read_elf(core, elf_begin(fd, ELF_C_READ_MMAP, NULL), error);
}

bool gcd_core_open_piped(gcd_core *core, gcd_piped_core *piped, const char *sysroot, ep_error *error)
{
    *core = (gcd_core){.sysroot = sysroot, .piped = piped, .size = gcd_piped_core_size(piped)};
    char *bytes = (char *)gcd_piped_core_bytes(piped);
    Elf64_Ehdr header;
    memcpy(&header, bytes, sizeof header);
    elf_version(EV_CURRENT);
    return check_header(core, header, error) && read_elf(core, elf_memory(bytes, core->size), error);
}

void gcd_core_close(gcd_core *core)
{
    for (size_t i = 0; i < core->file_count; i++)
        if (core->files[i].state == GCD_FILE_OPEN)
            munmap((void *)core->files[i].bytes, core->files[i].size);
    free(core->segments);
    free(core->mappings);
    free(core->files);
    free(core->threads);
    elf_end(core->elf);
    gcd_piped_core_close(core->piped);
    *core = (gcd_core){0};
}

bool gcd_core_fail_cut(const gcd_core *core, ep_error *error)
{
    return ep_fail(error, EP_E_MALFORMED,
                   "the core is cut short: it has %s of at least %s bytes; copy it again, or take another "
                   "with more free disk and no limit on its size (ulimit -c)",
                   gcd_count_text(core->size).text, gcd_count_text(core->whole_size).text);
}
