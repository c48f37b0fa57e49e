/* Loads the files of a series one at a time. */
#include "gcdump/sources/load.h"
#include "gcdump/analysis/fleet/files.h"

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
        ok = gcd_dump_file_open(file, error) &&
             gcd_peek(&file->input, state->options->load.dump_number, &facts, &names, error) &&
             gcd_type_names_merge(&state->names, &names, error);
        gcd_dump_file_release(file);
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
    bool ok = gcd_dump_file_open(file, error) && gcd_heap_load_input(heap, &file->input, &options, error);
    gcd_dump_file_release(file);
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
