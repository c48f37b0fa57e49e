/* Names the host's code to Linux perf, through a perf map, a jitdump or both. */
#include "runtime/code/perf.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/thread.h"
#include "eventpipe/ipc/message.h"
#include "runtime/code/registry.h"

/* An append-only file for perf, in a folder that other users may write to. Not thread-safe. */

/* All zero is a file that is not open. */
typedef struct gcrt_perf_file {
    bool open;
    int fd;
    uint64_t size;
} gcrt_perf_file;

/* Makes <folder>/<prefix>-<pid>.<extension>, replacing what an earlier process of this pid left. */
static bool perf_file_create(gcrt_perf_file *file, const char *folder, const char *prefix,
                             const char *extension, ep_error *error)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s-%d.%s", folder, prefix, (int)getpid(), extension);
    if (length < 0 || (size_t)length >= sizeof path)
        return ep_fail(error, EP_E_ARGUMENT, "the name of the folder for perf's files is too long");
    /* The name is predictable, so a link that someone has put there must not be written through. */
    unlink(path);
    int fd = ep_move_above_standard_streams(open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (fd < 0)
        return ep_fail_errno(error, "cannot create %s", path);
    *file = (gcrt_perf_file){.open = true, .fd = fd};
    return true;
}

static bool is_within_size_limit(uint64_t size)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY || size <= limit.rlim_cur)
        return true;
    errno = EFBIG;
    return false;
}

/* Appends both runs of bytes or neither. Only the kernel reads them, so memory that has gone is a
 * failure and not a crash. Never raises SIGXFSZ. Sets errno. */
static bool perf_file_append(gcrt_perf_file *file, const void *head, size_t head_size, const void *tail,
                             size_t tail_size)
{
    uint64_t end = file->size + head_size + tail_size;
    if (!is_within_size_limit(end))
        return false;
    if (ep_pwrite_whole(file->fd, head, head_size, file->size) &&
        ep_pwrite_whole(file->fd, tail, tail_size, file->size + head_size)) {
        file->size = end;
        return true;
    }
    int cause = errno;
    if (ftruncate(file->fd, (off_t)file->size) == 0)
        errno = cause;
    return false;
}

/* The file stays: perf reads it after the process has ended. */
static void perf_file_close(gcrt_perf_file *file)
{
    if (file->open)
        close(file->fd);
    *file = (gcrt_perf_file){0};
}

/* perf's jitdump format, version 1: each method's name, code and source lines, dated on CLOCK_MONOTONIC.
 * Not thread-safe. */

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

/* All zero is a jitdump that is not open. */
typedef struct gcrt_jitdump {
    gcrt_perf_file file;
    void *marker;
    uint64_t load_count;
} gcrt_jitdump;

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
    return perf_file_append(&dump->file, header.bytes, header.size, NULL, 0);
}

/* perf learns of the file only by seeing it mapped as executable. */
static bool map_marker(gcrt_jitdump *dump)
{
    void *marker = mmap(NULL, HEADER_SIZE, PROT_READ | PROT_EXEC, MAP_PRIVATE, dump->file.fd, 0);
    dump->marker = marker == MAP_FAILED ? NULL : marker;
    return dump->marker != NULL;
}

static void jitdump_close(gcrt_jitdump *dump)
{
    if (dump->marker)
        munmap(dump->marker, HEADER_SIZE);
    perf_file_close(&dump->file);
    *dump = (gcrt_jitdump){0};
}

static bool jitdump_open(gcrt_jitdump *dump, const char *folder, ep_error *error)
{
    if (!perf_file_create(&dump->file, folder, "jit", "dump", error))
        return false;
    if (write_header(dump) && map_marker(dump))
        return true;
    ep_error_set_errno(error, "cannot write a jitdump in %s and map it as executable", folder);
    jitdump_close(dump);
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
static bool jitdump_add(gcrt_jitdump *dump, const gcrt_method_record *record, const char *name)
{
    ep_buffer out = {0};
    put_debug_info(&out, record);
    put_load(&out, record, name, ++dump->load_count);
    bool written = !out.failed && perf_file_append(&dump->file, out.bytes, out.size, record->method.code,
                                                   record->method.code_size);
    ep_buffer_free(&out);
    return written;
}

/* Names the host's code to Linux perf, through a perf map, a jitdump or both. */

enum {
    BOTH_FILES = GCRT_FEATURE_PERF_MAP | GCRT_FEATURE_JITDUMP
};

/* Indexed by the number in DOTNET_PerfMapEnabled and in the EnablePerfMap command. */
static const uint64_t features_of_mode[] = {0, BOTH_FILES, GCRT_FEATURE_JITDUMP, GCRT_FEATURE_PERF_MAP};

/* Guarded by the code lock. A file that is switched off stays open, so that switching it on again loses
 * nothing that a recording still needs. */
static char folder[PATH_MAX];
static gcrt_perf_file map;
static gcrt_jitdump jitdump;
static _Atomic uint64_t enabled;

/* On one line, as a perf map needs it. NULL when out of memory. */
static char *full_name(const gcrt_method *method)
{
    ep_buffer text = {0};
    ep_buffer_printf(&text, "%s%s%s%s", method->type_name, *method->type_name ? "." : "", method->name,
                     method->parameters);
    char *name = ep_buffer_take_string(&text);
    for (char *at = name; at && *at; at++)
        if ((unsigned char)*at < ' ')
            *at = '?';
    return name;
}

static bool add_to_map(const gcrt_method *method, const char *name)
{
    ep_buffer line = {0};
    ep_buffer_printf(&line, "%" PRIxPTR " %zx %s\n", (uintptr_t)method->code, method->code_size, name);
    bool written = !line.failed && perf_file_append(&map, line.bytes, line.size, NULL, 0);
    ep_buffer_free(&line);
    return written;
}

/* A method that cannot be written, as on a full disk, is left out; the host is not troubled with it. */
void gcrt_perf_add(gcrt_method_record *record)
{
    uint64_t missing = atomic_load(&enabled) & ~record->perf_files;
    char *name = missing ? full_name(&record->method) : NULL;
    if (!name)
        return;
    if ((missing & GCRT_FEATURE_PERF_MAP) && add_to_map(&record->method, name))
        record->perf_files |= GCRT_FEATURE_PERF_MAP;
    if ((missing & GCRT_FEATURE_JITDUMP) && jitdump_add(&jitdump, record, name))
        record->perf_files |= GCRT_FEATURE_JITDUMP;
    free(name);
}

static void add_earlier_method(void *new_files, gcrt_method_record *record)
{
    record->perf_files &= ~*(const uint64_t *)new_files;
    gcrt_perf_add(record);
}

static bool open_files(uint64_t features, ep_error *error)
{
    return (!(features & GCRT_FEATURE_PERF_MAP) || perf_file_create(&map, folder, "perf", "map", error)) &&
           (!(features & GCRT_FEATURE_JITDUMP) || jitdump_open(&jitdump, folder, error));
}

/* The files get the methods that were loaded earlier too. On failure nothing changes. */
static bool enable(uint64_t features, ep_error *error)
{
    gcrt_code_lock();
    uint64_t open = (map.open ? GCRT_FEATURE_PERF_MAP : 0) | (jitdump.file.open ? GCRT_FEATURE_JITDUMP : 0);
    uint64_t new_files = features & ~open;
    bool opened = open_files(new_files, error);
    if (opened) {
        atomic_store(&enabled, features);
        gcrt_methods_visit(add_earlier_method, &new_files);
    } else if (new_files & GCRT_FEATURE_PERF_MAP) {
        perf_file_close(&map);
    }
    gcrt_code_unlock();
    return opened;
}

bool gcrt_perf_start(const gcrt_options *options, ep_error *error)
{
    const char *path = ep_setting("PerfMapJitDumpPath");
    if (!path)
        path = options->perf_folder ? options->perf_folder : "/tmp";
    /* A name that is cut here is refused as too long when a file is made. */
    snprintf(folder, sizeof folder, "%s", path);

    uint64_t features = options->features & BOTH_FILES;
    const char *setting = ep_setting("PerfMapEnabled");
    if (setting) {
        unsigned long mode = strtoul(setting, NULL, 16);
        features = mode < EP_COUNT_OF(features_of_mode) ? features_of_mode[mode] : BOTH_FILES;
    }
    if (enable(features, error))
        return true;
    ep_error_advise(error, "name another folder in DOTNET_PerfMapJitDumpPath");
    return false;
}

void gcrt_perf_forget(void)
{
    atomic_store(&enabled, 0);
    perf_file_close(&map);
    jitdump_close(&jitdump);
}

void gcrt_perf_stop(void)
{
    gcrt_code_lock();
    gcrt_perf_forget();
    gcrt_code_unlock();
}

uint64_t gcrt_perf_features(void)
{
    return atomic_load(&enabled);
}

bool gcrt_perf_command(uint8_t command_set, uint8_t command_id, ep_cursor payload, uint32_t *result)
{
    int command = command_set << 8 | command_id;
    if (command != EP_IPC_ENABLE_PERF_MAP && command != EP_IPC_DISABLE_PERF_MAP)
        return false;
    uint32_t mode = command == EP_IPC_ENABLE_PERF_MAP ? ep_cursor_u32(&payload, "perf map type") : 0;
    if (!ep_cursor_ok(&payload))
        *result = EP_HRESULT_BAD_ENCODING;
    else if (mode >= EP_COUNT_OF(features_of_mode))
        *result = EP_HRESULT_INVALID_ARGUMENT;
    else
        *result = enable(features_of_mode[mode], NULL) ? 0 : EP_HRESULT_FAIL;
    return true;
}
