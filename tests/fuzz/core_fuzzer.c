/* The reader of cores. An input that starts as ELF does is a core. No whole core is small enough for that,
 * so any other input is a list of changes to the one that the seeds' program left in the build folder. */
#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "tests/memory/small_core.h"

#define BASE_CORE "build/fuzz/core.corpus.base"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static const char *exercise_bytes(const uint8_t *bytes, size_t size)
{
    bool is_whole;
    int fd = memfd_create("core", 0);
    const char *fault =
        ep_write_whole(fd, bytes, size) ? exercise_core(fd, &is_whole) : "no room for the input";
    close(fd);
    return fault;
}

static const char *exercise_list(const uint8_t *bytes, size_t size)
{
    static changing_core core;
    word_change changes[256];
    bool is_whole;
    if (!core.size && !changing_core_open(&core, BASE_CORE))
        return "cannot open " BASE_CORE;
    size = size < sizeof changes ? size : sizeof changes;
    memcpy(changes, bytes, size);
    return exercise_changes(&core, changes, size / sizeof changes[0], &is_whole);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    bool is_core = size >= SELFMAG && memcmp(bytes, ELFMAG, SELFMAG) == 0;
    const char *fault = is_core ? exercise_bytes(bytes, size) : exercise_list(bytes, size);
    if (fault) {
        (void)fprintf(stderr, "%s\n", fault);
        abort();
    }
    return 0;
}
