#include "gcdump/analysis/fleet/files.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>

#include "gcdump/base/files.h"
#include "gcdump/base/pipeline.h"
#include "gcdump/sources/load.h"

enum {
    MAX_OPEN_FILES = 8, /* Each may be an unpacked copy, which takes room. */
    DEEPEST_FOLDER = 3, /* Enough for cluster/namespace/pod. */
};

typedef struct found_path {
    char *path;
    bool is_nested;
    bool may_hold_none; /* An archive that happens to lie in a folder. */
} found_path;

typedef struct listing {
    gcd_dump_files *files;
    const gcd_series_options *options;
    found_path *paths;
    size_t count, capacity;
} listing;

/* Finding the files. */

static bool add_file(listing *list, const char *path, found_path found, ep_error *error)
{
    if (!ep_array_reserve(&list->paths, &list->capacity, list->count + 1, sizeof found) ||
        !(found.path = strdup(path)))
        return ep_fail_memory(error, "the series of dumps");
    list->paths[list->count++] = found;
    return true;
}

static bool has_extension(const char *name, const char *extension)
{
    static const char *const packings[] = {"", ".gz", ".zst", ".xz", ".lz4", ".zip"};
    size_t length = strlen(name), size = strlen(extension);
    for (size_t i = 0; i < EP_COUNT_OF(packings); i++) {
        size_t tail = strlen(packings[i]);
        if (length > size + tail && strcasecmp(name + length - tail, packings[i]) == 0 &&
            strncasecmp(name + length - tail - size, extension, size) == 0)
            return true;
    }
    return false;
}

static bool is_archive(const char *name)
{
    return has_extension(name, ".tar") || has_extension(name, ".tgz") || has_extension(name, ".txz") ||
           (has_extension(name, ".zip") && !has_extension(name, ".nettrace"));
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

/* A link to a folder is not followed, since it could lead in a circle. */
static bool is_plain_folder(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* A trace beside dumps is more likely a profile, or one of them again, so traces count only on their own. */
// NOLINTNEXTLINE(misc-no-recursion): to DEEPEST_FOLDER.
static bool add_folder(listing *list, const char *folder, unsigned depth, ep_error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0 && depth > 0 && strcmp(basename(folder), "lost+found") == 0)
        return true;
    if (count < 0)
        return ep_fail_errno(error, "cannot read the folder %s", folder);
    const char *wanted = ".nettrace", *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++)
        if (has_extension(entries[i]->d_name, ".gcdump"))
            wanted = ".gcdump";
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        char *path;
        if (asprintf(&path, "%s%s%s", folder, slash, entries[i]->d_name) < 0) {
            ok = ep_fail_memory(error, "the series of dumps");
            break;
        }
        if (is_plain_folder(path))
            ok = depth == DEEPEST_FOLDER || add_folder(list, path, depth + 1, error);
        else if (has_extension(entries[i]->d_name, wanted))
            ok = add_file(list, path, (found_path){.is_nested = depth > 0}, error);
        else if (is_archive(entries[i]->d_name))
            ok = add_file(list, path, (found_path){.is_nested = depth > 0, .may_hold_none = true}, error);
        free(path);
    }
    while (count > 0)
        free(entries[--count]);
    free((void *)entries);
    return ok;
}

static bool fail_for_no_dump(const char *folder, ep_error *error)
{
    return ep_fail(error, EP_E_NOT_FOUND,
                   "the folder %s holds no .gcdump or .nettrace; name the dumps themselves", folder);
}

static bool add_path(listing *list, const char *path, ep_error *error)
{
    struct stat status;
    if (list->options->keep_order || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_file(list, path, (found_path){0}, error);
    size_t before = list->count;
    return add_folder(list, path, 0, error) && (list->count > before || fail_for_no_dump(path, error));
}

/* Use file->input between these two. */
static bool dump_file_open(gcd_dump_file *file, ep_error *error)
{
    return file->input.fd >= 0 || gcd_input_open(&file->input, file->path, error);
}

static void dump_file_release(gcd_dump_file *file)
{
    if (file->may_close)
        gcd_input_close(&file->input);
}

static void free_file(gcd_dump_file *file)
{
    gcd_input_close(&file->input);
    free(file->path);
}

/* Telling processes apart. */

/* dotnet-gcdump records no pid, but puts it in the name that it gives a file: 20240131_235959_4242.gcdump. */
static uint64_t pid_in_name(const char *path)
{
    char pid[8];
    int end = 0;
    return sscanf(basename(path), "%*8[0-9]_%*6[0-9]_%7[0-9].gcdump%n", pid, &end) == 1 && end > 0
               ? strtoull(pid, NULL, 10)
               : 0;
}

/* A lone dump needs no looking into. */
static bool read_process(const listing *list, gcd_dump_file *file, bool is_alone, ep_error *error)
{
    gcd_facts facts = {0};
    if (!is_alone && !gcd_peek(&file->input, list->options->load.dump_number, &facts, NULL, error))
        return false;
    file->process = facts.process;
    if (!file->process.pid && !file->process.runtime_pid)
        file->process.pid = pid_in_name(file->path);
    file->size = file->input.size;
    dump_file_release(file);
    return true;
}

/* Takes over the input. A file that holds one dump goes by its own name, packed or not. */
static bool add_input(const listing *list, const found_path *found, gcd_input *input, bool is_member,
                      gcd_dump_files *batch, ep_error *error)
{
    char *path = strdup(is_member ? input->name : found->path);
    if (!path || !ep_array_reserve(&batch->items, &batch->capacity, batch->count + 1, sizeof *batch->items)) {
        free(path);
        return ep_fail_memory(error, "the series of dumps");
    }
    struct stat status = {0};
    if (is_member)
        (void)fstat(input->fd, &status);
    else if (strcmp(path, "-") != 0)
        (void)stat(path, &status);
    if (!input->member_path)
        input->name = gcd_input_name(path);
    gcd_dump_file *file = &batch->items[batch->count++];
    *file =
        (gcd_dump_file){.path = path,
                        .is_nested = found->is_nested || is_member,
                        .status = status,
                        .input = *input,
                        .may_close = !is_member && S_ISREG(status.st_mode) && list->count > MAX_OPEN_FILES};
    *input = (gcd_input){.fd = -1};
    return read_process(list, file, list->count == 1 && !is_member, error);
}

static bool open_path(void *context, void *batch, size_t index, ep_error *error)
{
    const listing *list = context;
    const found_path *found = &list->paths[index];
    const gcd_observer *observer = list->options->load.observer;
    if (list->options->keep_order) {
        gcd_input input;
        bool ok = gcd_input_open(&input, found->path, error);
        gcd_input_tell_choice(&input, observer);
        ok = ok && add_input(list, found, &input, false, batch, error);
        gcd_input_close(&input);
        return ok;
    }
    gcd_inputs inputs;
    bool ok = gcd_inputs_open(&inputs, found->path, error);
    if (!ok && found->may_hold_none && error->status != EP_E_MEMORY && error->status != EP_E_SYSTEM) {
        gcd_notify(observer, GCD_WARNING, "left out %s", error->message);
        return true;
    }
    for (size_t i = 0; ok && i < inputs.count; i++)
        ok = add_input(list, found, &inputs.items[i], inputs.count > 1, batch, error);
    gcd_inputs_close(&inputs);
    return ok;
}

static bool take_batch(void *context, void *scratch, __attribute__((unused)) size_t index, ep_error *error)
{
    gcd_dump_files *files = ((listing *)context)->files, *batch = scratch;
    if (!ep_array_reserve(&files->items, &files->capacity, files->count + batch->count + 1,
                          sizeof *files->items))
        return ep_fail_memory(error, "the series of dumps");
    for (size_t i = 0; i < batch->count; i++) {
        batch->items[i].position = files->count;
        files->items[files->count++] = batch->items[i];
    }
    batch->count = 0;
    return true;
}

static void free_batch(void *batch)
{
    gcd_dump_files_free(batch);
}

/* No process is dumped twice within a millisecond, so that finds copies, and a trace beside its .gcdump. */
static bool is_repeat(const gcd_dump_file *one, const gcd_dump_file *other)
{
    bool is_same_file = one->status.st_ino && one->status.st_ino == other->status.st_ino &&
                        one->status.st_dev == other->status.st_dev;
    return is_same_file ||
           (one->process.time_unix_ms && one->process.time_unix_ms == other->process.time_unix_ms &&
            one->process.pid && gcd_may_be_one_process(&one->process, &other->process));
}

static void drop_repeats(gcd_dump_files *files, const gcd_observer *observer)
{
    size_t kept = 0;
    for (size_t i = 0; i < files->count; i++) {
        gcd_dump_file *file = &files->items[i], *earlier = files->items;
        while (earlier < files->items + kept && !is_repeat(earlier, file))
            earlier++;
        if (earlier == files->items + kept) {
            files->items[kept++] = *file;
            continue;
        }
        gcd_notify(observer, GCD_NOTICE, "%s is the same dump as %s, and is left out",
                   gcd_input_name(file->path), gcd_input_name(earlier->path));
        free_file(file);
    }
    files->count = kept;
}

/* Where a dump does not name its host, the folder that it was found in stands for that. */
static bool may_share_series(const gcd_dump_file *one, const gcd_dump_file *other)
{
    bool are_anonymous = !*one->process.machine && !*other->process.machine;
    return gcd_may_be_one_process(&one->process, &other->process) &&
           (!are_anonymous || (!one->is_nested && !other->is_nested) ||
            strcmp(gcd_folder_of(one->path).text, gcd_folder_of(other->path).text) == 0);
}

/* A dump that tells little of its process fits any, so each file is held against all of a series. */
static bool assign_series(gcd_dump_files *files)
{
    size_t *refused = calloc(files->count + 1, sizeof *refused); /* By series: the last file, from 1. */
    for (size_t i = 0; refused && i < files->count; i++) {
        gcd_dump_file *file = &files->items[i];
        for (const gcd_dump_file *earlier = files->items; earlier < file; earlier++)
            if (!may_share_series(earlier, file))
                refused[earlier->series] = i + 1;
        while (refused[file->series] == i + 1)
            file->series++;
        files->series_count += file->series == files->series_count;
    }
    free(refused);
    return files->series_count > 0;
}

/* Putting them in order. */

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int by_series(const void *left, const void *right)
{
    const gcd_dump_file *a = left, *b = right;
    return a->series != b->series ? compare_numbers(a->series, b->series)
                                  : compare_numbers(a->position, b->position);
}

static int by_time(const void *left, const void *right)
{
    const gcd_dump_file *a = left, *b = right;
    int order = compare_numbers(a->process.time_unix_ms, b->process.time_unix_ms);
    return order ? order : compare_numbers(a->position, b->position);
}

static int by_host(const void *left, const void *right)
{
    const gcd_series_files *a = left, *b = right;
    int order = strverscmp(a->items->process.machine, b->items->process.machine);
    return order ? order : by_time(a->items, b->items);
}

/* dotnet-gcdump records no time. A file's own may be that of a copy, so it is ground only for a warning. */
static void check_file_times(const gcd_series_files *files, const gcd_observer *observer)
{
    for (const gcd_dump_file *file = files->items + 1; file < files->items + files->count; file++) {
        if (file->status.st_mtime && file->status.st_mtime < file[-1].status.st_mtime) {
            gcd_notify(observer, GCD_WARNING,
                       "not every dump records its time, so they are taken in the order given, although the "
                       "file %s is older than %s; give the oldest first",
                       file->path, file[-1].path);
            return;
        }
    }
}

/* True if that changed their order. */
static bool put_in_order(const gcd_series_files *files, const gcd_observer *observer)
{
    bool is_ordered = true;
    for (const gcd_dump_file *file = files->items; file < files->items + files->count; file++) {
        if (!file->process.time_unix_ms) {
            check_file_times(files, observer);
            return false;
        }
        is_ordered &= file == files->items || by_time(file - 1, file) < 0;
    }
    if (!is_ordered)
        qsort(files->items, files->count, sizeof *files->items, by_time);
    return !is_ordered;
}

static void order_series(const gcd_dump_files *files, const gcd_observer *observer)
{
    bool has_moved = false;
    for (size_t i = 0; i < files->series_count; i++)
        has_moved |= put_in_order(&files->series[i], observer);
    qsort(files->series, files->series_count, sizeof *files->series, by_host);
    if (has_moved && files->series_count == 1)
        gcd_notify(observer, GCD_NOTICE,
                   "the dumps are compared in the order in which they were taken, from %s to %s",
                   gcd_input_name(files->items->path), gcd_input_name(files->items[files->count - 1].path));
}

static bool split_into_series(gcd_dump_files *files, const gcd_series_options *options)
{
    if (options->keep_order)
        files->series_count = 1;
    else
        drop_repeats(files, options->load.observer);
    if ((!options->keep_order && !assign_series(files)) ||
        !(files->series = calloc(files->series_count, sizeof *files->series)))
        return false;
    qsort(files->items, files->count, sizeof *files->items, by_series);
    for (gcd_dump_file *file = files->items; file < files->items + files->count; file++)
        if (files->series[file->series].count++ == 0)
            files->series[file->series].items = file;
    if (!options->keep_order)
        order_series(files, options->load.observer);
    return true;
}

bool gcd_dump_files_list(gcd_dump_files *files, const char *const *paths, size_t path_count,
                         const gcd_series_options *options, ep_error *error)
{
    *files = (gcd_dump_files){0};
    listing list = {.files = files, .options = options};
    bool ok = path_count > 0 || ep_fail(error, EP_E_ARGUMENT, "a series needs a dump");
    for (size_t i = 0; ok && i < path_count; i++)
        ok = add_path(&list, paths[i], error);
    gcd_pipeline opening = {.job_count = list.count,
                            .context = &list,
                            .scratch_size = sizeof *files,
                            .prepare = open_path,
                            .commit = take_batch,
                            .release = free_batch};
    ok = ok && gcd_pipeline_run(&opening, error) && (files->count > 0 || fail_for_no_dump(*paths, error)) &&
         (split_into_series(files, options) || ep_fail_memory(error, "the series of dumps"));
    for (size_t i = 0; i < list.count; i++)
        free(list.paths[i].path);
    free(list.paths);
    return ok;
}

void gcd_dump_files_free(gcd_dump_files *files)
{
    for (size_t i = 0; i < files->count; i++)
        free_file(&files->items[i]);
    free(files->items);
    free(files->series);
    *files = (gcd_dump_files){0};
}

/* Loads the files of a series one at a time. */

typedef struct loading {
    gcd_series_files files;
    const gcd_series_options *options;
    /* Every name that any dump of one process has. They are gathered only once a dump lacks some. */
    gcd_type_names names;
    const gcd_dump_file *names_are_for;
} loading;

/* Type ids hold only within one process, so this needs proof. */
static bool share_type_ids(const gcd_dump_file *one, const gcd_dump_file *other)
{
    return one && one->process.runtime_pid && one->process.runtime_pid == other->process.runtime_pid &&
           gcd_may_be_one_process(&one->process, &other->process);
}

static bool gather_names(loading *state, const gcd_dump_file *needy, ep_error *error)
{
    gcd_type_names_free(&state->names);
    state->names_are_for = needy;
    bool ok = true;
    for (size_t i = 0; i < state->files.count && ok; i++) {
        gcd_dump_file *file = &state->files.items[i];
        gcd_type_names names = {0};
        gcd_facts facts;
        if (!share_type_ids(needy, file))
            continue;
        ok = dump_file_open(file, error) &&
             gcd_peek(&file->input, state->options->load.dump_number, &facts, &names, error) &&
             gcd_type_names_merge(&state->names, &names, error);
        dump_file_release(file);
        gcd_type_names_free(&names);
    }
    return ok;
}

static bool load_file(loading *state, gcd_dump_file *file, gcd_heap *heap, ep_error *error)
{
    gcd_load_options options = state->options->load;
    options.fields = true;
    options.addresses = !state->options->without_addresses;
    if (share_type_ids(state->names_are_for, file))
        options.known_names = &state->names;
    bool ok = dump_file_open(file, error) && gcd_heap_load_input(heap, &file->input, &options, error);
    dump_file_release(file);
    return ok;
}

static bool load_with_names(loading *state, gcd_dump_file *file, gcd_heap *heap, ep_error *error)
{
    if (!load_file(state, file, heap, error))
        return false;
    if (heap->facts.verdict.unnamed_types == 0 || state->options->load.names_from ||
        share_type_ids(state->names_are_for, file) || !share_type_ids(file, file))
        return true;
    gcd_heap_free(heap);
    return gather_names(state, file, error) && load_file(state, file, heap, error);
}

/* A core tells its process only once it is loaded, which is too late to give it a series of its own. */
static bool check_process(const gcd_series *series, const char *name, const gcd_heap *heap, ep_error *error)
{
    for (size_t i = 0; i < series->count; i++)
        if (!gcd_may_be_one_process(&series->dumps[i].facts.process, &heap->facts.process))
            return ep_fail(
                error, EP_E_UNSUPPORTED,
                "%s and %s are of different processes; to have each judged by itself, turn them into "
                ".gcdump files with `gcdump convert`",
                series->dumps[i].name, name);
    return true;
}

bool gcd_series_load_files(gcd_series *series, const gcd_series_files *files,
                           const gcd_series_options *options, gcd_heap *last, ep_error *error)
{
    const gcd_observer *observer = options->load.observer;
    loading state = {.files = *files, .options = options};
    gcd_heap own = {0}, *heap = last ? last : &own;
    *heap = own;
    *series = (gcd_series){0};
    bool ok = true;
    for (size_t i = 0; ok && i < state.files.count; i++) {
        gcd_dump_file *file = &state.files.items[i];
        const char *name = gcd_input_name(file->path);
        gcd_heap_free(heap);
        gcd_notify(observer, GCD_PROGRESS, "analysing %s", name);
        ok = load_with_names(&state, file, heap, error) &&
             (options->keep_order || check_process(series, name, heap, error));
        if (ok)
            gcd_warn_of_verdict(observer, name, &heap->facts);
        gcd_summary_detail detail =
            i + 1 == state.files.count ? options->last_detail : options->earlier_detail;
        ok = ok && gcd_series_add(series, heap, name, detail, observer, error);
    }
    gcd_heap_free(&own);
    gcd_type_names_free(&state.names);
    return ok;
}
