#include "tests/memory/small_core.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/heap/image.h"
#include "tests/memory/rooted.h"

#define PAGE 4096U

typedef struct recorder {
    gcd_image image;
    gcd_core *core;
    ep_id_map *pages;
} recorder;

static void keep_range(ep_id_map *pages, uint64_t start, uint64_t end)
{
    for (uint64_t page = start / PAGE * PAGE; page < end; page += PAGE)
        require(ep_id_map_add(pages, page, 0));
}

static size_t read_and_record(void *context, uint64_t address, void *bytes, size_t size)
{
    const recorder *from = context;
    size_t count = gcd_core_copy(from->core, address, bytes, size);
    keep_range(from->pages, address, address + count);
    return count;
}

static void keep_recorder(gcd_image *image)
{
    (void)image;
}

static void record_reads(gcd_core *core, ep_id_map *pages)
{
    gcd_mapping *mappings = at_test_end(free, mappings_of(core));
    const gcd_core_mapping *runtime_data = core->mappings;
    for (size_t i = 0; i < core->mapping_count; i++)
        runtime_data = strstr(mappings[i].path, "/libcoreclr.so") ? &core->mappings[i] : runtime_data;
    keep_range(pages, runtime_data->end, runtime_data->end + (1 << 20)); /* Or it passes for a mini dump. */

    recorder *from = malloc(sizeof *from);
    require(from);
    *from = (recorder){.core = core, .pages = pages};
    gcd_memory_options options = {.addresses = true, .fields = true, .threads = 1};
    gcd_memory_source source = {
        .read = read_and_record, .mappings = mappings, .mapping_count = core->mapping_count};
    gcd_image *image = &from->image;
    ep_error error;
    gcd_image_start(image, &options, keep_recorder);
    require_ok(gcd_image_open_runtime(image, source, &error), error);
    require_ok(gcd_clr_snapshot_take(&image->snapshot, image->clr, core->threads, core->thread_count, &error),
               error);
    for (size_t i = 0; i < image->snapshot.gc.region_count; i++) {
        gcd_clr_region *region = &image->snapshot.gc.regions[i];
        uint64_t size;
        region->bytes = gcd_core_view(core, region->start, &size);
        keep_range(pages, region->start, region->end);
    }
    gcd_heap heap;
    require_ok(gcd_image_to_heap(image, &options, false, &heap, &error), error);
    gcd_heap_free(&heap);
}

/* The headers, the notes, and then the pages by address. createdump puts its one note segment first. */
static void write_pages(const gcd_core *core, int fd, const ep_id_map *pages, const char *path)
{
    struct {
        Elf64_Ehdr file;
        Elf64_Phdr notes;
    } head;
    require(pread(fd, &head, sizeof head, 0) == sizeof head && head.notes.p_type == PT_NOTE);
    size_t notes_at = sizeof head + pages->count * sizeof(Elf64_Phdr);
    size_t size = (notes_at + head.notes.p_filesz + PAGE - 1) / PAGE * PAGE;
    uint8_t *bytes = test_memory(size + pages->count * PAGE);
    require(pread(fd, bytes + notes_at, head.notes.p_filesz, (off_t)head.notes.p_offset) > 0);
    head.notes.p_offset = notes_at;
    head.file.e_phnum = 1;
    Elf64_Phdr *last = NULL, *next = (Elf64_Phdr *)(bytes + sizeof head);
    for (const gcd_core_segment *part = core->segments; part < core->segments + core->segment_count; part++) {
        for (uint64_t page = part->start; page + PAGE <= part->end; page += PAGE) {
            if (!ep_id_map_find(pages, page))
                continue;
            if (!last || last->p_vaddr + last->p_filesz != page) {
                *(last = next++) = (Elf64_Phdr){.p_type = PT_LOAD, .p_offset = size, .p_vaddr = page};
                head.file.e_phnum++;
            }
            last->p_memsz = last->p_filesz += PAGE;
            memcpy(bytes + size, part->bytes + (page - part->start), PAGE);
            size += PAGE;
        }
    }
    memcpy(bytes, &head, sizeof head);
    write_whole_file(path, bytes, size);
}

const char *make_small_core(const char *version)
{
    return shrink_core(start_dotnet(version, ROOTED));
}

const char *shrink_core(child *program)
{
    const char *whole = take_core(program, "--withheap"), *path = text_of("%s.small", whole);
    int fd = open(whole, O_RDONLY);
    gcd_core core;
    ep_id_map pages = {0};
    ep_error error;
    require_ok(gcd_core_open(&core, fd, NULL, &error), error);
    record_reads(&core, &pages);
    write_pages(&core, fd, &pages, path);
    ep_id_map_free(&pages);
    gcd_core_close(&core);
    close(fd);
    unlink(whole);
    return path;
}
