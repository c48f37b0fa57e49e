#include "runtime/code/jitdump.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"

enum {
    MAGIC = 0x4A695444,
    VERSION = 1,
    HEADER_SIZE = 40,
    RECORD_CODE_LOAD = 0,
    RECORD_DEBUG_INFO = 2,
#if defined(__x86_64__)
    MACHINE = EM_X86_64,
#elif defined(__aarch64__)
    MACHINE = EM_AARCH64,
#elif defined(__i386__)
    MACHINE = EM_386,
#elif defined(__arm__)
    MACHINE = EM_ARM,
#else
    MACHINE = EM_NONE,
#endif
};

static bool write_header(gcrt_jitdump *dump)
{
    uint8_t bytes[HEADER_SIZE];
    ep_buffer header = ep_buffer_over(bytes, sizeof bytes);
    ep_buffer_u32(&header, MAGIC);
    ep_buffer_u32(&header, VERSION);
    ep_buffer_u32(&header, HEADER_SIZE);
    ep_buffer_u32(&header, MACHINE);
    ep_buffer_u32(&header, 0);
    ep_buffer_u32(&header, (uint32_t)getpid());
    ep_buffer_u64(&header, ep_now_ns());
    ep_buffer_u64(&header, 0); /* Flags. */
    return gcrt_perf_file_append(&dump->file, header.bytes, header.size, NULL, 0);
}

/* perf learns of the file only by seeing it mapped as executable. */
static bool map_marker(gcrt_jitdump *dump)
{
    void *marker = mmap(NULL, HEADER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->file.fd, 0);
    dump->marker = marker == MAP_FAILED ? NULL : marker;
    return dump->marker != NULL;
}

bool gcrt_jitdump_open(gcrt_jitdump *dump, const char *folder, ep_error *error)
{
    if (!gcrt_perf_file_create(&dump->file, folder, "jit", "dump", error))
        return false;
    if (write_header(dump) && map_marker(dump))
        return true;
    ep_error_set_errno(error, "cannot write a jitdump in %s and map it as executable", folder);
    gcrt_jitdump_close(dump);
    return false;
}

/* Returns where the record starts, for end_record. */
static size_t begin_record(ep_buffer *out, uint32_t kind, uint64_t timestamp)
{
    size_t start = out->size;
    ep_buffer_u32(out, kind);
    ep_buffer_u32(out, 0);
    ep_buffer_u64(out, timestamp);
    return start;
}

static void end_record(ep_buffer *out, size_t start, size_t bytes_to_follow)
{
    uint64_t size = (uint64_t)(out->size - start) + bytes_to_follow;
    if (size > UINT32_MAX)
        out->failed = true;
    if (!out->failed)
        memcpy(out->bytes + start + 4, &size, 4);
}

static bool has_source(const gcrt_code_position *position)
{
    return position->file && position->line;
}

static void put_line(ep_buffer *out, uint64_t address, const gcrt_code_position *position)
{
    ep_buffer_u64(out, address);
    ep_buffer_u32(out, position->line);
    ep_buffer_u32(out, 0); /* Discriminator. */
    ep_buffer_put(out, position->file, strlen(position->file) + 1);
}

/* The table ends at its last entry's address, so one more entry stands at the end of the code. */
static void put_debug_info(ep_buffer *out, const gcrt_method_record *record)
{
    const gcrt_method *method = &record->method;
    uint64_t code = (uintptr_t)method->code, count = 0;
    const gcrt_code_position *last = NULL;
    for (size_t i = 0; i < method->position_count; i++) {
        if (has_source(&method->positions[i])) {
            last = &method->positions[i];
            count++;
        }
    }
    if (!last)
        return;
    size_t start = begin_record(out, RECORD_DEBUG_INFO, record->loaded_ns);
    ep_buffer_u64(out, code);
    ep_buffer_u64(out, count + 1);
    for (size_t i = 0; i < method->position_count; i++)
        if (has_source(&method->positions[i]))
            put_line(out, code + method->positions[i].native_offset, &method->positions[i]);
    put_line(out, code + method->code_size, last);
    end_record(out, start, 0);
}

/* All but the code, which follows. */
static void put_load(ep_buffer *out, const gcrt_method_record *record, const char *name, uint64_t index)
{
    size_t start = begin_record(out, RECORD_CODE_LOAD, record->loaded_ns);
    ep_buffer_u32(out, (uint32_t)getpid());
    ep_buffer_u32(out, (uint32_t)ep_thread_id());
    ep_buffer_u64(out, (uintptr_t)record->method.code); /* The virtual address, then the code's. */
    ep_buffer_u64(out, (uintptr_t)record->method.code);
    ep_buffer_u64(out, record->method.code_size);
    ep_buffer_u64(out, index);
    ep_buffer_put(out, name, strlen(name) + 1);
    end_record(out, start, record->method.code_size);
}

/* perf gives a line table to whichever load comes next, so the two are written as one. */
bool gcrt_jitdump_add(gcrt_jitdump *dump, const gcrt_method_record *record, const char *name)
{
    ep_buffer out = {0};
    put_debug_info(&out, record);
    put_load(&out, record, name, ++dump->load_count);
    bool written = !out.failed && gcrt_perf_file_append(&dump->file, out.bytes, out.size, record->method.code,
                                                        record->method.code_size);
    ep_buffer_free(&out);
    return written;
}

void gcrt_jitdump_close(gcrt_jitdump *dump)
{
    if (dump->marker)
        munmap(dump->marker, HEADER_SIZE);
    gcrt_perf_file_close(&dump->file);
    *dump = (gcrt_jitdump){0};
}
