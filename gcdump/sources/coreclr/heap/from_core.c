/* A heap from a core, whose regions are read where they lie in the file. */
#include <elf.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "gcdump/base/remedies.h"
#include "gcdump/base/units.h"
#include "gcdump/heap/parts.h"
#include "gcdump/process/process.h"
#include "gcdump/sources/assemblies/loaded.h"
#include "gcdump/sources/core/core_file.h"
#include "gcdump/sources/coreclr/heap/image.h"
#include "gcdump/sources/coreclr/internal.h"

#define RUNTIME_LIBRARY "/libcoreclr.so"
#define ADVICE_SYSROOT "copy them from where the process ran, and "
#define ADVICE_HEAP_CORE \
    "take one that does, with 'dotnet-dump collect --type Heap', or DOTNET_DbgMiniDumpType=2 for a crash"
/* createdump can leave out pages that were never touched. A heap that is this much larger is not there. */
#define MOST_HEAP_PER_CORE_BYTE 16U

typedef struct core_image {
    gcd_image image;
    gcd_core core;
    gcd_mapping *mappings;
    gcd_vault *scattered;
    char *sysroot;
    pthread_mutex_t lock;
} core_image;

static size_t read_core(void *context, uint64_t address, void *bytes, size_t size)
{
    core_image *from = context;
    pthread_mutex_lock(&from->lock);
    size_t count = gcd_core_copy(&from->core, address, bytes, size);
    pthread_mutex_unlock(&from->lock);
    return count;
}

static void close_core(gcd_image *image)
{
    core_image *from = (core_image *)image;
    gcd_vault_close(from->scattered);
    gcd_core_close(&from->core);
    free(from->mappings);
    free(from->sysroot);
}

static const gcd_mapped_file *runtime_library(const gcd_core *core)
{
    for (size_t i = 0; i < core->file_count; i++)
        if (strstr(core->files[i].path, RUNTIME_LIBRARY))
            return &core->files[i];
    return NULL;
}

static bool open_runtime(core_image *from, ep_error *error)
{
    const gcd_core *core = &from->core;
    from->mappings = calloc(core->mapping_count + 1, sizeof *from->mappings);
    if (!from->mappings)
        return ep_fail_memory(error, "the core's mappings");
    for (size_t i = 0; i < core->mapping_count; i++) {
        const gcd_core_mapping *mapping = &core->mappings[i];
        from->mappings[i] = (gcd_mapping){
            .start = mapping->start, .file_offset = mapping->offset, .path = core->files[mapping->file].path};
    }
    gcd_memory_source source = {
        .read = read_core, .mappings = from->mappings, .mapping_count = core->mapping_count};
    return gcd_image_open_runtime(&from->image, source, error);
}

/* Returns how many bytes of the range the core has. `copy` may be NULL. */
static uint64_t gather(const gcd_core *core, uint64_t start, uint64_t end, uint8_t *copy)
{
    uint64_t found = 0;
    const gcd_core_segment *segment = gcd_core_segment_from(core, start);
    for (; start < end && segment && segment < core->segments + core->segment_count && segment->start < end;
         segment++) {
        uint64_t from = segment->start > start ? segment->start : start;
        uint64_t size = (segment->end < end ? segment->end : end) - from;
        if (copy)
            memcpy(copy + (from - start), segment->bytes + (from - segment->start), size);
        found += size;
    }
    return found;
}

static bool fail_without_heap(ep_error *error)
{
    return ep_fail(error, EP_E_UNSUPPORTED,
                   "this is a mini dump, which does not hold the managed heap; " ADVICE_HEAP_CORE);
}

/* Where a library's memory ends, by the program headers at its start; or 0. */
static uint64_t end_of_library(const gcd_core *core, uint64_t base)
{
    Elf64_Ehdr header;
    Elf64_Phdr segment;
    uint64_t end = 0;
    if (gather(core, base, base + sizeof header, (uint8_t *)&header) != sizeof header)
        return 0;
    for (uint64_t i = 0, at = base + header.e_phoff; i < header.e_phnum; i++, at += sizeof segment)
        if (gather(core, at, at + sizeof segment, (uint8_t *)&segment) == sizeof segment &&
            segment.p_type == PT_LOAD)
            end = base + segment.p_vaddr + segment.p_memsz;
    return end;
}

/* A core with the heap has all anonymous memory, such as the variables that follow the runtime's file. */
static bool is_mini_dump(const gcd_core *core, const gcd_mapped_file *library)
{
    uint64_t base = 0, start = 0;
    for (const gcd_core_mapping *mapping = core->mappings; mapping < core->mappings + core->mapping_count;
         mapping++) {
        if (&core->files[mapping->file] == library) {
            base = base ? base : mapping->start;
            start = mapping->end;
        }
    }
    uint64_t end = end_of_library(core, base);
    return start < end && gather(core, start, end, NULL) < end - start;
}

/* Puts the likeliest cause in place of the error that the runtime's reader gave. */
static bool explain_failure(const core_image *from, ep_error *error)
{
    const gcd_core *core = &from->core;
    const gcd_mapped_file *library = runtime_library(core);
    char missing[768];
    if (error->status == EP_E_MEMORY)
        return false;
    if (core->size < core->whole_size)
        return gcd_core_fail_cut(core, error);
    if (core->mapping_count == 0)
        return ep_fail(error, EP_E_MALFORMED,
                       "the core does not list the files that its process had mapped; "
                       "take another with dotnet-dump or gcore");
    if (!library && error->status == EP_E_NOT_FOUND) {
        char name[sizeof core->name * 3];
        GCD_SET_TEXT(name, ep_text_of(core->name));
        ep_error_set(error, EP_E_UNSUPPORTED, "this is the core of '%s', which does not run .NET's CoreCLR",
                     name);
        if (core->files[0].state == GCD_FILE_MISSING || core->files[0].state == GCD_FILE_MISMATCHED)
            gcd_advise(error, GCD_TRY_SYSROOT, "if it is a single-file app, it needs that build of %s: {}",
                       core->files[0].path);
        else
            ep_error_advise(error, "open it with a native debugger");
        return false;
    }
    if (is_mini_dump(core, library))
        return fail_without_heap(error);
    if (!from->image.clr && gcd_core_describe_missing(core, library, missing, sizeof missing)) {
        ep_error_set(error, EP_E_NOT_FOUND, "the core needs files that it does not hold: %s", missing);
        gcd_advise(error, GCD_TRY_SYSROOT, ADVICE_SYSROOT "{}");
    }
    return false;
}

/* These two are for the regions that do not lie in one piece in the core. */
static bool copy_scattered(core_image *from, uint64_t size, ep_error *error)
{
    gcd_clr_gc *gc = &from->image.snapshot.gc;
    gcd_block *copies = gcd_store_take(&from->image.store, size, error);
    uint8_t *copy = copies ? copies->bytes : NULL;
    for (gcd_clr_region *region = gc->regions; copy && region < gc->regions + gc->region_count; region++) {
        if (region->bytes)
            continue;
        gather(&from->core, region->start, region->end, copy);
        region->bytes = copy;
        copy += gcd_clr_region_size(region);
    }
    return copies != NULL;
}

static bool pack_scattered(core_image *from, uint64_t size, ep_error *error)
{
    gcd_clr_gc *gc = &from->image.snapshot.gc;
    gcd_store *store = &from->image.store;
    gcd_clr_region *end = gc->regions + gc->region_count;
    uint64_t words[GCD_VAULT_BLOCK / 8], offset = 0;
    bool ok = (from->scattered = gcd_store_open_vault(store, size, error)) != NULL;
    for (const gcd_clr_region *region = gc->regions; region < end; region++) {
        for (uint64_t at = region->start; ok && !region->bytes && at < region->end; at += sizeof words) {
            memset(words, 0, sizeof words);
            gather(&from->core, at, MIN(at + sizeof words, region->end), (uint8_t *)words);
            ok = gcd_vault_put(from->scattered, offset, at, words, error);
            offset += sizeof words;
        }
    }
    const uint8_t *view =
        ok ? gcd_store_view_vault(store, from->scattered, offset, store->free_bytes / 2, error) : NULL;
    for (gcd_clr_region *region = gc->regions; view && region < end; region++) {
        if (!region->bytes) {
            region->bytes = view;
            view += roundup(gcd_clr_region_size(region), sizeof words);
        }
    }
    return view != NULL;
}

static bool find_regions(core_image *from, uint64_t *absent_bytes, ep_error *error)
{
    const gcd_core *core = &from->core;
    gcd_clr_gc *gc = &from->image.snapshot.gc;
    uint64_t scattered = 0, size;
    for (gcd_clr_region *region = gc->regions; region < gc->regions + gc->region_count; region++) {
        region->bytes = gcd_core_view(core, region->start, &size);
        if (size >= gcd_clr_region_size(region))
            continue;
        region->bytes = NULL;
        scattered += gcd_clr_region_size(region);
        *absent_bytes += gcd_clr_region_size(region) - gather(core, region->start, region->end, NULL);
    }
    if (*absent_bytes > gc->heap_bytes / 2 && core->size >= core->whole_size &&
        is_mini_dump(core, runtime_library(core)))
        return fail_without_heap(error);
    if (gc->heap_bytes / MOST_HEAP_PER_CORE_BYTE > core->size || gc->heap_bytes - *absent_bytes > core->size)
        return core->size < core->whole_size ? gcd_core_fail_cut(core, error) : fail_without_heap(error);
    return scattered <= from->image.store.free_bytes ? copy_scattered(from, scattered, error)
                                                     : pack_scattered(from, scattered, error);
}

static bool take_snapshot(core_image *from, const gcd_memory_options *options, uint64_t *absent_bytes,
                          ep_error *error)
{
    gcd_image *image = &from->image;
    if (!open_runtime(from, error))
        return explain_failure(from, error);
    if (gcd_clr_gc_activity(image->clr) == GCD_CLR_GC_COLLECTING) {
        ep_error_set(error, EP_E_UNSUPPORTED,
                     "the core was taken inside a garbage collection, when objects are half moved; take "
                     "another, or use dotnet-dump to see what the GC was doing");
        error->system_error = EAGAIN;
        return false;
    }
    if (!gcd_clr_snapshot_take(&image->snapshot, image->clr, from->core.threads, from->core.thread_count,
                               error))
        return explain_failure(from, error);
    if (!find_regions(from, absent_bytes, error))
        return false;
    gcd_malloc_limits limits = gcd_malloc_limits_of(&image->store, options, 0);
    gcd_scan_malloc(&image->malloc, image->clr, &image->snapshot.gc, 0, &from->core, from->core.threads,
                    from->core.thread_count, &limits);
    return true;
}

static void add_facts(const core_image *from, uint64_t absent_bytes, const gcd_memory_options *options,
                      gcd_facts *facts)
{
    const gcd_core *core = &from->core;
    gcd_process_facts *process = &facts->process;
    char name[sizeof process->name], missing[768];
    gcd_name_command_line(core->command_line, name, sizeof name);
    GCD_SET_TEXT(process->name, ep_text_of(*name ? name : core->name));
    GCD_SET_TEXT(process->command_line, ep_text_of(core->command_line));
    GCD_SET_TEXT(process->method, ep_text_of("core"));
    process->pid = process->runtime_pid = core->pid;
    process->time_unix_ms = core->time_unix_ms;
    process->threads = core->thread_count;

    gcd_verdict found = facts->verdict;
    bool is_cut = core->size < core->whole_size;
    if (is_cut || (absent_bytes && found.completeness == GCD_INCOMPLETE)) {
        facts->verdict.reason[0] = facts->verdict.advice[0] = 0;
        if (is_cut)
            gcd_verdict_fault(&facts->verdict, "copy it again, or take another with more free disk",
                              "the core is cut short, at %s of %s bytes", gcd_count_text(core->size).text,
                              gcd_count_text(core->whole_size).text);
        if (absent_bytes)
            gcd_verdict_fault(&facts->verdict, "take a core with the whole heap",
                              "the core lacks %s of the heap", gcd_bytes_text(absent_bytes).text);
        if (found.completeness == GCD_INCOMPLETE)
            gcd_verdict_fault(&facts->verdict, "", "%s", found.reason);
    }
    if (found.unnamed_types && gcd_core_describe_missing(core, NULL, missing, sizeof missing))
        gcd_notify(options->observer, GCD_WARNING,
                   "some names are in files that the core does not hold: %s; " ADVICE_SYSROOT "%s", missing,
                   gcd_remedy_for(options->observer, GCD_TRY_SYSROOT));
    const gcd_clr_module *other = from->image.clr->module_of_another_build;
    if (other)
        gcd_notify(
            options->observer, GCD_WARNING,
            "some names are left out, since %s is another build than the process had loaded; " ADVICE_SYSROOT
            "%s",
            other->path, gcd_remedy_for(options->observer, GCD_TRY_SYSROOT));
    if (options->process)
        gcd_process_facts_overlay(process, options->process);
}

/* A collector that sees the process has its own files, and has attached their code. */
static bool add_attachments(const core_image *from, const gcd_memory_options *options, gcd_columns *columns,
                            ep_error *error)
{
    return (gcd_parts_attach_core(columns, from->core.size) &&
            ((options->attachments && from->sysroot) ||
             gcd_attach_code_of_core(gcd_clr_space(from->image.clr), from->sysroot, columns)) &&
            !from->core.lacked_memory) ||
           ep_fail_memory(error, "the core");
}

static bool read_heap(int fd, const gcd_memory_options *options, bool for_writing, gcd_heap *heap,
                      ep_error *error)
{
    *heap = (gcd_heap){0};
    core_image *from = calloc(1, sizeof *from);
    char *sysroot = options->sysroot ? strdup(options->sysroot) : NULL;
    gcd_piped_core *piped = options->piped_core;
    if (!from || (options->sysroot && !sysroot)) {
        free(from);
        free(sysroot);
        gcd_piped_core_close(piped);
        return ep_fail_memory(error, "the core");
    }
    from->sysroot = sysroot;
    gcd_image_start(&from->image, options, close_core);
    from->image.store.core_vault = piped ? gcd_piped_core_vault(piped) : NULL;
    pthread_mutex_init(&from->lock, NULL);
    uint64_t absent_bytes = 0;
    if (!(piped ? gcd_core_open_piped(&from->core, piped, sysroot, error)
                : gcd_core_open(&from->core, fd, sysroot, error)) ||
        !take_snapshot(from, options, &absent_bytes, error)) {
        gcd_image_close(&from->image);
        return false;
    }
    if (!gcd_image_to_heap(&from->image, options, for_writing, heap, error) ||
        !add_attachments(from, options, &heap->graph.columns, error) ||
        !gcd_store_check(&from->image.store, error)) {
        gcd_heap_free(heap);
        return false;
    }
    add_facts(from, absent_bytes, options, &heap->facts);
    for (const gcd_type *type = heap->graph.types; type < heap->graph.types + heap->graph.type_count; type++)
        if (type->traits & GCD_TRAIT_STRING)
            heap->facts.process.string_type_id = type->id;
    return true;
}

bool gcd_core_read(int fd, const gcd_memory_options *options, gcd_heap *heap, ep_error *error)
{
    static const gcd_memory_options defaults;
    ep_error ignored;
    return read_heap(fd, options ? options : &defaults, false, heap, error ? error : &ignored);
}

bool gcd_core_dump(int fd, const gcd_memory_options *options, const char *output, gcd_conversion *result,
                   ep_error *error)
{
    gcd_memory_options whole = gcd_options_for_writing(options);
    gcd_heap heap;
    ep_error ignored;
    *result = (gcd_conversion){0};
    bool ok = read_heap(fd, &whole, true, &heap, error ? error : &ignored) &&
              gcd_image_write_heap(&heap, &whole, output, result, error);
    gcd_heap_free(&heap);
    return ok;
}

static bool has_dump(unsigned number, ep_error *error)
{
    return number <= 1 || ep_fail(error, EP_E_ARGUMENT, "there is no dump %u: a core holds one", number);
}

static bool load(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    gcd_memory_options reading = {.sysroot = options->sysroot,
                                  .addresses = options->addresses,
                                  .fields = options->fields,
                                  .observer = options->observer,
                                  .threads = options->threads,
                                  .process = options->process};
    if (!has_dump(options->dump_number, error))
        return false;
    if (!gcd_core_read(fd, &reading, heap, error))
        return false;
    if (!options->contents)
        gcd_image_drop_reader(heap);
    return true;
}

static bool convert(int fd, const char *output, const gcd_convert_options *options, gcd_conversion *result,
                    ep_error *error)
{
    gcd_memory_options reading = {.sysroot = options->sysroot,
                                  .observer = options->observer,
                                  .threads = options->threads,
                                  .process = options->process,
                                  .attachments = options->attachments};
    if (!has_dump(options->dump_number, error))
        return false;
    return gcd_core_dump(fd, &reading, output, result, error);
}

const gcd_source gcd_core_source = {.load = load, .convert = convert};
