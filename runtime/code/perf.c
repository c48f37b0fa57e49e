#include "runtime/code/perf.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "eventpipe/base/settings.h"
#include "eventpipe/ipc/message.h"
#include "runtime/code/jitdump.h"
#include "runtime/code/lock.h"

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
    bool written = !line.failed && gcrt_perf_file_append(&map, line.bytes, line.size, NULL, 0);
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
    if ((missing & GCRT_FEATURE_JITDUMP) && gcrt_jitdump_add(&jitdump, record, name))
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
    return (!(features & GCRT_FEATURE_PERF_MAP) ||
            gcrt_perf_file_create(&map, folder, "perf", "map", error)) &&
           (!(features & GCRT_FEATURE_JITDUMP) || gcrt_jitdump_open(&jitdump, folder, error));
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
        gcrt_perf_file_close(&map);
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
    gcrt_perf_file_close(&map);
    gcrt_jitdump_close(&jitdump);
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
