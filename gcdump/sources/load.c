#include "gcdump/sources/load.h"

#include "gcdump/base/files.h"
#include "gcdump/base/remedies.h"
#include "gcdump/sources/coreclr/memory_source.h"
#include "gcdump/sources/gcdump_file/reader.h"
#include "gcdump/sources/nativeaot/symbols.h"
#include "gcdump/sources/trace/trace.h"
#include "gcdump/sources/unpack/input.h"

static const gcd_source *const sources[] = {
    [GCD_INPUT_NETTRACE] = &gcd_trace_source,
    [GCD_INPUT_GCDUMP] = &gcd_file_source,
    [GCD_INPUT_CORE] = &gcd_core_source,
};

static bool fail_in(const char *name, ep_error *error)
{
    if (name)
        ep_error_prefix(error, "%s", name);
    return false;
}

bool gcd_peek(const gcd_input *input, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names,
              ep_error *error)
{
    const gcd_source *source = sources[input->kind];
    *facts = (gcd_facts){0};
    return !source->peek || source->peek(input->fd, dump_number, facts, names, error) ||
           fail_in(input->name, error);
}

/* With a path, reads its names and points *known at them. */
static bool read_known_names(const char *path, gcd_type_names *names, const gcd_type_names **known,
                             ep_error *error)
{
    gcd_facts facts;
    if (!path)
        return true;
    *known = names;
    gcd_input input;
    bool ok = gcd_input_open(&input, path, error) && gcd_peek(&input, 1, &facts, names, error) &&
              (facts.from_trace || names->by_id.count > 0 ||
               ep_fail(error, EP_E_UNSUPPORTED,
                       "%s: it has no type ids; only a trace, or a .gcdump that gcdump wrote, has them",
                       gcd_input_name(path)));
    gcd_input_close(&input);
    if (!ok && error) {
        ep_error cause = *error;
        ep_error_set(error, cause.status, "cannot take names from %s", cause.message);
    }
    return ok;
}

bool gcd_heap_load_input(gcd_heap *heap, const gcd_input *input, const gcd_load_options *given,
                         ep_error *error)
{
    *heap = (gcd_heap){0};
    gcd_load_options options = given ? *given : (gcd_load_options){0};
    gcd_type_names names = {0};
    gcd_input_tell_choice(input, options.observer);
    bool ok = read_known_names(options.names_from, &names, &options.known_names, error) &&
              (sources[input->kind]->load(input->fd, &options, heap, error) || fail_in(input->name, error)) &&
              (!options.symbols || gcd_name_from_symbols(heap, options.symbols, options.observer, error));
    heap->graph.is_of_other_runtime = heap->facts.process.family == GCD_FAMILY_OTHER;
    if (!ok)
        gcd_heap_free(heap);
    gcd_type_names_free(&names);
    return ok;
}

bool gcd_heap_load(gcd_heap *heap, const char *path, const gcd_load_options *options, ep_error *error)
{
    *heap = (gcd_heap){0};
    gcd_input input;
    bool ok = gcd_input_open(&input, path, error) && gcd_heap_load_input(heap, &input, options, error);
    gcd_input_close(&input);
    return ok;
}

bool gcd_heap_load_descriptor(gcd_heap *heap, int fd, const gcd_load_options *options, ep_error *error)
{
    *heap = (gcd_heap){0};
    gcd_input input = {.fd = fd};
    return gcd_input_identify(&input, error) && gcd_heap_load_input(heap, &input, options, error);
}

/* Symbols name statics by the graph's shape, so this conversion cannot stream. */
static bool convert_with_symbols(const gcd_input *input, const char *output,
                                 const gcd_convert_options *options, gcd_conversion *result, ep_error *error)
{
    gcd_load_options loading = {.addresses = true,
                                .fields = true,
                                .dump_number = options->dump_number,
                                .names_from = options->names_from,
                                .known_names = options->known_names,
                                .symbols = options->symbols,
                                .sysroot = options->sysroot,
                                .observer = options->observer,
                                .threads = options->threads,
                                .process = options->process};
    gcd_heap heap;
    bool ok = gcd_heap_load_input(&heap, input, &loading, error) &&
              gcd_write_heap(&heap, output, options, result, error);
    gcd_heap_free(&heap);
    return ok;
}

/* A failure to write names the output itself. */
static bool convert(const gcd_input *input, const char *output, const gcd_convert_options *given,
                    gcd_conversion *result, ep_error *error)
{
    gcd_convert_options options = given ? *given : (gcd_convert_options){0};
    if (options.symbols)
        return convert_with_symbols(input, output, &options, result, error);
    gcd_type_names names = {0};
    gcd_input_tell_choice(input, options.observer);
    bool ok = read_known_names(options.names_from, &names, &options.known_names, error) &&
              (sources[input->kind]->convert(input->fd, output, &options, result, error) ||
               fail_in(result->has_read_input ? NULL : input->name, error));
    gcd_type_names_free(&names);
    return ok;
}

bool gcd_convert_descriptor(int trace_fd, const char *output, const gcd_convert_options *options,
                            gcd_conversion *result, ep_error *error)
{
    *result = (gcd_conversion){0};
    return convert(&(gcd_input){.fd = trace_fd, .kind = GCD_INPUT_NETTRACE}, output, options, result, error);
}

static bool refuse_to_overwrite(const gcd_input *input, const char *output, ep_error *error)
{
    ep_error_set(error, EP_E_ARGUMENT, "%s would overwrite its own %s", output,
                 input->kind == GCD_INPUT_NETTRACE ? "trace" : "core");
    return gcd_advise(error, GCD_TRY_OUTPUT, "{}");
}

bool gcd_convert(const char *path, const char *output, const gcd_convert_options *options,
                 gcd_conversion *result, ep_error *error)
{
    *result = (gcd_conversion){0};
    const char *name = gcd_input_name(path);
    gcd_input input;
    if (!gcd_input_open(&input, path, error))
        return false;
    bool ok;
    if (input.kind == GCD_INPUT_GCDUMP)
        ok = ep_fail(error, EP_E_UNSUPPORTED, "%s is a .gcdump already, and can be read as it is", name);
    else if (strcmp(output, "-") != 0 && gcd_same_file(path, output))
        ok = refuse_to_overwrite(&input, output, error);
    else
        ok = convert(&input, output, options, result, error);
    gcd_input_close(&input);
    return ok;
}
