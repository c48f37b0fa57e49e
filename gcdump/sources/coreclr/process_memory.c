/* A running process as a source of memory. Its assemblies are read from its memory too, so no path is opened
 * and its root and namespaces do not matter.
 *
 * Reads go through /proc/PID/mem. The descriptor stays tied to the process that was opened, whoever takes
 * its pid later, and works where a seccomp profile forbids process_vm_readv. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "gcdump/process/procfs.h"
#include "gcdump/sources/coreclr/address_space.h"

typedef struct process_memory {
    int fd;
    char *maps; /* Holds the mappings' paths. */
    gcd_mapping *mappings;
    size_t mapping_count, mapping_capacity;
} process_memory;

static size_t read_memory(void *context, uint64_t address, void *bytes, size_t size)
{
    const process_memory *memory = context;
    size_t done = 0;
    while (done < size && address + done <= INT64_MAX) {
        ssize_t count = pread(memory->fd, (char *)bytes + done, size - done, (off_t)(address + done));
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
    free(memory->maps);
    free(memory->mappings);
    free(memory);
}

static bool list_mappings(process_memory *memory)
{
    char *rest = memory->maps;
    for (char *line; (line = strsep(&rest, "\n"));) {
        char *fields[6];
        size_t count = gcd_split_fields(line, fields, EP_COUNT_OF(fields));
        if (count < 5)
            continue;
        if (!ep_array_reserve(&memory->mappings, &memory->mapping_capacity, memory->mapping_count + 1,
                              sizeof *memory->mappings))
            return false;
        gcd_mapping *mapping = &memory->mappings[memory->mapping_count++];
        mapping->start = strtoull(fields[0], NULL, 16);
        mapping->file_offset = strtoull(fields[2], NULL, 16);
        mapping->path = count > 5 && fields[5][0] == '/' ? fields[5] : "";
    }
    return true;
}

bool gcd_memory_source_of_process(pid_t pid, gcd_memory_source *source, ep_error *error)
{
    process_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        return ep_fail_memory(error, "reading the process");
    char path[32];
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
