/* An ELF core as the memory of the process that it was taken from. Not thread-safe. */
#ifndef GCD_CORE_FILE_H
#define GCD_CORE_FILE_H

#include <stddef.h>

#include "gcdump/base/observer.h"
#include "gcdump/sources/core/piped_core.h"
#include "gcdump/sources/core/registers.h"

/* Memory whose bytes are in the core. */
typedef struct gcd_core_segment {
    uint64_t start, end;
    const uint8_t *bytes;
} gcd_core_segment;

typedef enum gcd_mapped_file_state {
    GCD_FILE_UNTRIED,
    GCD_FILE_OPEN,
    GCD_FILE_MISSING,
    GCD_FILE_MISMATCHED, /* What is at its path is another build. */
} gcd_mapped_file_state;

/* A file that the process had mapped. The core may lack its bytes. */
typedef struct gcd_mapped_file {
    const char *path;
    gcd_mapped_file_state state;
    const uint8_t *bytes;
    size_t size;
} gcd_mapped_file;

typedef struct gcd_core_mapping {
    uint64_t start, end, offset;
    uint32_t file;
} gcd_core_mapping;

typedef struct gcd_core {
    uint16_t machine; /* EM_X86_64 or EM_AARCH64. */
    uint32_t pid;
    int signal; /* That ended the process, or 0. */
    char name[17], command_line[81];
    uint64_t time_unix_ms;
    uint64_t size, whole_size; /* The first is lower if the file is cut short. */

    gcd_core_segment *segments; /* By address, with neighbours joined. */
    gcd_core_mapping *mappings; /* By address. */
    gcd_mapped_file *files;
    gcd_registers *threads;
    size_t segment_count, mapping_count, file_count, thread_count;

    bool lacked_memory; /* To map one of the files, which then counts as missing. */
    const char *sysroot;
    gcd_piped_core *piped; /* NULL for a file. */
    struct Elf *elf;
    size_t thread_capacity;
} gcd_core;

/* The descriptor is needed only during the call. The sysroot is borrowed, and may be NULL. Close the core
 * after a failure too. */
bool gcd_core_open(gcd_core *core, int fd, const char *sysroot, ep_error *error);
/* The same for one that has ended its stream, which it takes over. Its files are sought only in the sysroot.
 */
bool gcd_core_open_piped(gcd_core *core, gcd_piped_core *piped, const char *sysroot, ep_error *error);
void gcd_core_close(gcd_core *core);

/* The first segment that ends above the address, or NULL. */
const gcd_core_segment *gcd_core_segment_from(const gcd_core *core, uint64_t address);
/* The core's own bytes from the address on, and how many follow without a gap; or NULL and 0. */
const uint8_t *gcd_core_view(const gcd_core *core, uint64_t address, uint64_t *size);
/* Takes from the mapped files what the core lacks. Returns how many bytes it could read from the start. */
size_t gcd_core_copy(gcd_core *core, uint64_t address, void *bytes, size_t size);

/* Adds to the error how much of the core is missing, and what cuts cores short. Always false. */
bool gcd_core_fail_cut(const gcd_core *core, ep_error *error);
/* Names the files that a read needed and could not use, and is false if there are none. With a `chief`,
 * it is the only one named that is not an assembly. */
bool gcd_core_describe_missing(const gcd_core *core, const gcd_mapped_file *chief, char *text, size_t size);

#endif
