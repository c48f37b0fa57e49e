/* A running process as a source of memory.
 *
 * Reads go through /proc/PID/mem. The descriptor stays tied to the process that was opened, whoever takes its
 * pid later, and works where a seccomp profile forbids process_vm_readv.
 *
 * Reading a page of a mapped file that the process has not touched would add it to the process's RSS. Such a
 * page is read from the file itself, if that is still there. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/search.h"
#include "gcdump/process/procfs.h"
#include "gcdump/process/root.h"
#include "gcdump/sources/coreclr/address_space.h"

#define OPEN_FILES 32U
#define PAGE_PRESENT_OR_SWAPPED ((uint64_t)3 << 62)

typedef struct mapped_file {
    uint64_t end, inode; /* The inode is 0 if the mapping has no file on a disk. */
} mapped_file;

typedef struct open_file {
    uint64_t inode;
    const char *path;
    int fd; /* -1 if that file is not to be had. */
} open_file;

typedef struct process_memory {
    pid_t pid;
    int fd, pagemap;
    char *maps; /* Holds the mappings' paths. */
    gcd_mapping *mappings;
    mapped_file *files; /* By mapping. */
    size_t mapping_count, mapping_capacity, file_capacity;
    pthread_mutex_t lock; /* For the open files. */
    open_file open[OPEN_FILES];
} process_memory;

/* The count if none holds the address. */
static size_t mapping_at(const process_memory *memory, uint64_t address)
{
    size_t low = EP_FIRST_ABOVE(memory->mappings, memory->mapping_count, start, address);
    return low && address < memory->files[low - 1].end ? low - 1 : memory->mapping_count;
}

static void close_file(open_file *file)
{
    if (file->inode && file->fd >= 0)
        close(file->fd);
}

static bool read_file(process_memory *memory, size_t index, uint64_t address, void *bytes, size_t size)
{
    const gcd_mapping *mapping = &memory->mappings[index];
    uint64_t inode = memory->files[index].inode;
    open_file *file = &memory->open[inode % OPEN_FILES];
    pthread_mutex_lock(&memory->lock);
    if (file->inode != inode || strcmp(file->path, mapping->path) != 0) {
        struct stat status;
        close_file(file);
        *file = (open_file){inode, mapping->path,
                            gcd_open_in_process(memory->pid, mapping->path, O_RDONLY, NULL)};
        if (file->fd >= 0 && (fstat(file->fd, &status) != 0 || status.st_ino != inode)) {
            close(file->fd);
            file->fd = -1;
        }
    }
    ssize_t count = file->fd < 0 ? -1
                                 : ep_pread_whole(file->fd, bytes, size,
                                                  mapping->file_offset + (address - mapping->start));
    pthread_mutex_unlock(&memory->lock);
    if (count > 0)
        memset((char *)bytes + count, 0, size - (size_t)count);
    return count > 0;
}

static bool is_untouched(const process_memory *memory, uint64_t page)
{
    uint64_t entry;
    return pread(memory->pagemap, &entry, sizeof entry, (off_t)(page * sizeof entry)) == sizeof entry &&
           !(entry & PAGE_PRESENT_OR_SWAPPED);
}

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    process_memory *memory = context;
    const uint64_t page = (uint64_t)getpagesize();
    size_t done = 0;
    while (done < size && address + done <= INT64_MAX) {
        uint64_t at = address + done;
        size_t index = mapping_at(memory, at), part = size - done;
        bool is_of_file = index < memory->mapping_count && memory->files[index].inode;
        part = is_of_file && page - at % page < part ? page - at % page : part;
        ssize_t count = is_of_file && is_untouched(memory, at / page) &&
                                read_file(memory, index, at, (char *)bytes + done, part)
                            ? (ssize_t)part
                            : pread(memory->fd, (char *)bytes + done, part, (off_t)at);
        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return done;
}

static void close_memory(void *context)
{
    process_memory *memory = context;
    if (memory->fd >= 0)
        close(memory->fd);
    if (memory->pagemap >= 0)
        close(memory->pagemap);
    for (size_t i = 0; i < OPEN_FILES; i++)
        close_file(&memory->open[i]);
    free(memory->files);
    free(memory->maps);
    free(memory->mappings);
    free(memory);
}

static bool list_mappings(process_memory *memory)
{
    char *rest = memory->maps;
    for (char *line; (line = strsep(&rest, "\n"));) {
        gcd_maps_line parsed;
        if (!gcd_parse_maps_line(line, &parsed))
            continue;
        if (!ep_array_reserve(&memory->mappings, &memory->mapping_capacity, memory->mapping_count + 1,
                              sizeof *memory->mappings) ||
            !ep_array_reserve(&memory->files, &memory->file_capacity, memory->mapping_count + 1,
                              sizeof *memory->files))
            return false;
        const char *path = *parsed.name == '/' ? parsed.name : "";
        memory->files[memory->mapping_count] = (mapped_file){
            .end = parsed.end, .inode = *path && !strstr(path, " (deleted)") ? parsed.inode : 0};
        memory->mappings[memory->mapping_count++] =
            (gcd_mapping){.start = parsed.start, .file_offset = parsed.file_offset, .path = path};
    }
    return true;
}

bool gcd_memory_source_of_process(pid_t pid, gcd_memory_source *source, ep_error *error)
{
    process_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return ep_fail_memory(error, "reading the process");
    char path[32];
    memory->pid = pid;
    pthread_mutex_init(&memory->lock, NULL);
    (void)snprintf(path, sizeof path, "/proc/%d/pagemap", (int)pid);
    memory->pagemap = open(path, O_RDONLY | O_CLOEXEC);
    (void)snprintf(path, sizeof path, "/proc/%d/mem", (int)pid);
    memory->fd = open(path, O_RDONLY | O_CLOEXEC);
    memory->maps = memory->fd >= 0 ? gcd_read_text(NULL, "/proc/%d/maps", (int)pid) : NULL;
    bool ok = memory->maps || errno == ENOMEM
                  ? (memory->maps && list_mappings(memory)) || ep_fail_memory(error, "the process's mappings")
                  : ep_fail_errno(error, "cannot read the memory of process %d", (int)pid);
    if (!ok) {
        close_memory(memory);
        return false;
    }
    *source = (gcd_memory_source){.read = read_memory,
                                  .close = close_memory,
                                  .context = memory,
                                  .mappings = memory->mappings,
                                  .mapping_count = memory->mapping_count};
    return true;
}
