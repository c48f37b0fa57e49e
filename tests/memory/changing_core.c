#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/memory_source.h"
#include "tests/files/builder.h"
#include "tests/files/graphs.h"
#include "tests/memory/small_core.h"

const char *exercise_core(int fd, bool *is_whole)
{
    gcd_heap heap;
    ep_error error = {0};
    *is_whole = false;
    if (!gcd_core_read(fd, &(gcd_memory_options){.addresses = true, .fields = true, .threads = 1}, &heap,
                       &error))
        return error.status == EP_E_MEMORY ? "it ran out of memory"
               : *error.message            ? NULL
                                           : "there is no message";
    const char *fault = graph_fault(&heap.graph);
    *is_whole = heap.facts.verdict.completeness == GCD_COMPLETE;
    if (!fault && !gcd_write_graph(&heap.graph, &heap.facts, "/dev/null", &error))
        fault = "its dump cannot be written";
    gcd_heap_free(&heap);
    return fault;
}

gcd_mapping *mappings_of(const gcd_core *core)
{
    gcd_mapping *mappings = calloc(core->mapping_count, sizeof *mappings);
    for (size_t i = 0; mappings && i < core->mapping_count; i++) {
        const gcd_core_mapping *mapping = &core->mappings[i];
        mappings[i] = (gcd_mapping){mapping->start, mapping->offset, core->files[mapping->file].path};
    }
    return mappings;
}

static bool is_metadata(const gcd_core *parsed, uint64_t address)
{
    for (const gcd_core_mapping *mapping = parsed->mappings;
         mapping < parsed->mappings + parsed->mapping_count; mapping++)
        if (address >= mapping->start && address < mapping->end)
            return strstr(parsed->files[mapping->file].path, ".dll") != NULL;
    return false;
}

/* The segments lie one after another up to the file's end. */
static bool find_targets(changing_core *core)
{
    gcd_core parsed;
    bool ok = gcd_core_open(&parsed, core->fd, NULL, NULL);
    size_t word = core->size / 8;
    for (size_t i = parsed.segment_count; ok && i-- > 0;) {
        for (uint64_t page = parsed.segments[i].end; page > parsed.segments[i].start; page -= 4096) {
            bool wanted = !is_metadata(&parsed, page - 4096);
            for (size_t end = word - 512; word > end;)
                if (core->words[--word] && wanted)
                    core->targets[core->target_count++] = (uint32_t)word;
        }
    }
    while (ok && word-- > 0)
        if (core->words[word])
            core->targets[core->target_count++] = (uint32_t)word;
    gcd_core_close(&parsed);
    return ok;
}

bool changing_core_open(changing_core *core, const char *path)
{
    struct stat status;
    int file = open(path, O_RDONLY);
    *core = (changing_core){.fd = memfd_create("core", 0)};
    if (file < 0 || fstat(file, &status) != 0 || ftruncate(core->fd, status.st_size) != 0)
        return false;
    core->size = (size_t)status.st_size;
    core->original = mmap(NULL, core->size, PROT_READ, MAP_PRIVATE, file, 0);
    core->words = mmap(NULL, core->size, PROT_READ | PROT_WRITE, MAP_SHARED, core->fd, 0);
    core->targets = calloc(core->size / 8, sizeof *core->targets);
    close(file);
    if (core->original == MAP_FAILED || core->words == MAP_FAILED || !core->targets)
        return false;
    memcpy(core->words, core->original, core->size);
    return find_targets(core);
}

void changing_core_close(changing_core *core)
{
    munmap(core->words, core->size);
    munmap(core->original, core->size);
    free(core->targets);
    close(core->fd);
}

/* A neighbour is often a pointer to the same kind of thing. */
uint32_t other_word_of(word_change change)
{
    return change.how % 6 == 4 ? change.word + change.amount % 16 : change.other;
}

uint64_t changed_word(uint64_t value, uint64_t other, word_change change)
{
    switch (change.how % 6) {
    case 0:
        return 0;
    case 1:
        return UINT64_MAX >> change.amount % 64;
    case 2:
        return value ^ UINT64_C(1) << change.amount % 64;
    case 3:
        return value + (uint64_t)(int8_t)change.amount * 8;
    default:
        return other;
    }
}

const char *exercise_changes(const changing_core *core, const word_change *changes, size_t count,
                             bool *is_whole)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t *word = &core->words[core->targets[changes[i].word % core->target_count]];
        uint32_t other = core->targets[other_word_of(changes[i]) % core->target_count];
        *word = changed_word(*word, core->original[other], changes[i]);
    }
    const char *fault = exercise_core(core->fd, is_whole);
    for (size_t i = 0; i < count; i++) {
        uint32_t word = core->targets[changes[i].word % core->target_count];
        core->words[word] = core->original[word];
    }
    return fault;
}
