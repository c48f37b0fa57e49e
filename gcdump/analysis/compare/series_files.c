#include "gcdump/analysis/compare/series_files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/sources/load.h"

/* Each open file may be an unpacked copy, which takes room. */
#define MAX_OPEN_FILES 8U

/* Takes over the path, which may be NULL for want of memory. */
static bool add_file(gcd_series_files *files, char *path, ep_error *error)
{
    if (!path || !ep_array_reserve(&files->items, &files->capacity, files->count + 1, sizeof *files->items)) {
        free(path);
        return ep_fail_memory(error, "the series of dumps");
    }
    gcd_series_file *file = &files->items[files->count];
    *file = (gcd_series_file){.path = path, .position = files->count++, .input.fd = -1};
    if (strcmp(path, "-") != 0)
        (void)stat(path, &file->status);
    return true;
}

static bool has_extension(const char *name, const char *extension)
{
    static const char *const packings[] = {"", ".gz", ".zst", ".zip"};
    size_t length = strlen(name), size = strlen(extension);
    for (size_t i = 0; i < EP_COUNT_OF(packings) && *name != '.'; i++) {
        size_t tail = strlen(packings[i]);
        if (length > size + tail && strcasecmp(name + length - tail, packings[i]) == 0 &&
            strncasecmp(name + length - tail - size, extension, size) == 0)
            return true;
    }
    return false;
}

static int is_dump(const struct dirent *entry)
{
    return has_extension(entry->d_name, ".gcdump") || has_extension(entry->d_name, ".nettrace");
}

/* A trace beside dumps is more likely a profile, or one of them again, so traces count only on their own. */
static bool add_folder(gcd_series_files *files, const char *folder, ep_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_dump, versionsort);
    if (count < 0)
        return ep_fail_errno(error, "cannot read the folder %s", folder);
    bool has_gcdump = false;
    for (int i = 0; i < count; i++)
        has_gcdump |= has_extension(entries[i]->d_name, ".gcdump");
    bool ok = count > 0 ||
              ep_fail(error, EP_E_NOT_FOUND,
                      "the folder %s holds no .gcdump or .nettrace; name the dumps themselves", folder);
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path;
        if (ok && has_gcdump == has_extension(entries[i]->d_name, ".gcdump"))
            ok = add_file(
                files, asprintf(&path, "%s%s%s", folder, slash, entries[i]->d_name) < 0 ? NULL : path, error);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

bool gcd_series_file_open(gcd_series_file *file, ep_error *error)
{
    return file->input.fd >= 0 || gcd_input_open(&file->input, file->path, error);
}

void gcd_series_file_release(const gcd_series_files *files, gcd_series_file *file)
{
    if (S_ISREG(file->status.st_mode) && files->count > MAX_OPEN_FILES)
        gcd_input_close(&file->input);
}

static bool read_process(const gcd_series_files *files, gcd_series_file *file, uint32_t dump_number,
                         ep_error *error)
{
    gcd_facts facts;
    if (!gcd_series_file_open(file, error) || !gcd_peek(&file->input, dump_number, &facts, NULL, error))
        return false;
    file->process = facts.process;
    gcd_series_file_release(files, file);
    return true;
}

/* No process is dumped twice within a millisecond, so that finds copies, and a trace beside its .gcdump. */
static bool is_repeat(const gcd_series_file *one, const gcd_series_file *other)
{
    bool is_same_file = one->status.st_ino && one->status.st_ino == other->status.st_ino &&
                        one->status.st_dev == other->status.st_dev;
    return is_same_file ||
           (one->process.time_unix_ms && one->process.time_unix_ms == other->process.time_unix_ms &&
            one->process.pid && gcd_may_be_one_process(&one->process, &other->process));
}

static void free_file(gcd_series_file *file)
{
    gcd_input_close(&file->input);
    free(file->path);
}

static bool drop_repeats(gcd_series_files *files, const gcd_observer *observer, gcd_series *series)
{
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < files->count; i++) {
        gcd_series_file *file = &files->items[i], *earlier = files->items;
        while (earlier < files->items + kept && !is_repeat(earlier, file))
            earlier++;
        if (earlier == files->items + kept) {
            files->items[kept++] = *file;
            continue;
        }
        ok &= gcd_series_remark(series, observer, GCD_NOTICE, "%s is the same dump as %s, and is left out",
                                gcd_input_name(file->path), gcd_input_name(earlier->path));
        free_file(file);
    }
    files->count = kept;
    return ok;
}

static int by_time(const void *left, const void *right)
{
    const gcd_series_file *a = left, *b = right;
    if (a->process.time_unix_ms != b->process.time_unix_ms)
        return a->process.time_unix_ms < b->process.time_unix_ms ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

/* dotnet-gcdump records no time. A file's own may be that of a copy, so it is ground only for a warning. */
static bool check_file_times(const gcd_series_files *files, const gcd_observer *observer, gcd_series *series)
{
    for (const gcd_series_file *file = files->items + 1; file < files->items + files->count; file++)
        if (file->status.st_mtime && file->status.st_mtime < file[-1].status.st_mtime)
            return gcd_series_remark(series, observer, GCD_WARNING,
                                     "not every dump records its time, so they are taken in the order given, "
                                     "although the file %s is older than %s; give the oldest first",
                                     file->path, file[-1].path);
    return true;
}

static bool put_in_order(gcd_series_files *files, const gcd_observer *observer, gcd_series *series)
{
    bool is_ordered = true;
    for (const gcd_series_file *file = files->items; file < files->items + files->count; file++) {
        if (!file->process.time_unix_ms)
            return check_file_times(files, observer, series);
        if (!gcd_may_be_one_process(&files->items->process, &file->process))
            return true;
        is_ordered &= file == files->items || by_time(file - 1, file) < 0;
    }
    if (is_ordered)
        return true;
    qsort(files->items, files->count, sizeof *files->items, by_time);
    return gcd_series_remark(series, observer, GCD_NOTICE,
                             "the dumps are compared in the order in which they were taken, from %s to %s",
                             gcd_input_name(files->items->path),
                             gcd_input_name(files->items[files->count - 1].path));
}

bool gcd_list_series_files(gcd_series_files *files, const char *const *paths, size_t path_count,
                           const gcd_series_options *options, gcd_series *series, ep_error *error)
{
    for (size_t i = 0; i < path_count; i++) {
        struct stat status;
        bool is_folder = !options->keep_order && stat(paths[i], &status) == 0 && S_ISDIR(status.st_mode);
        if (!(is_folder ? add_folder(files, paths[i], error) : add_file(files, strdup(paths[i]), error)))
            return false;
    }
    for (size_t i = 0; i < files->count && files->count > 1; i++)
        if (!read_process(files, &files->items[i], options->load.dump_number, error))
            return false;
    const gcd_observer *observer = options->load.observer;
    return options->keep_order ||
           (drop_repeats(files, observer, series) && put_in_order(files, observer, series)) ||
           ep_fail_memory(error, "the series of dumps");
}

void gcd_series_files_free(gcd_series_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free_file(&files->items[i]);
    free(files->items);
    *files = (gcd_series_files){0};
}
