#include "gcdump/sources/load.h"

#include <sys/stat.h>

#include "gcdump/sources/gcdump_file/reader.h"
#include "gcdump/sources/trace/results.h"
#include "gcdump/sources/unpack/input.h"

static bool read_trace_names(int fd, gcd_type_names *names, ep_error *error)
{
    gcd_assembly assembly = {0};
    bool ok = gcd_catalog_read(&assembly.catalog, fd, 1, &assembly.facts, error) &&
              gcd_assemble_types(&assembly, error);
    *names = assembly.types;
    assembly.types = (gcd_type_names){0};
    gcd_assembly_close(&assembly);
    return ok;
}

/* A NULL path lends nothing. */
static bool read_lent_names(const char *path, gcd_type_names *names, ep_error *error)
{
    gcd_input input;
    if (!path)
        return true;
    if (!gcd_input_open(&input, path, error))
        return false;
    bool ok =
        (input.kind == GCD_INPUT_GCDUMP ? gcd_file_read_names : read_trace_names)(input.fd, names, error);
    if (!ok)
        ep_error_prefix(error, "cannot take names from %s", gcd_input_name(path));
    gcd_input_close(&input);
    return ok;
}

static bool load_input(gcd_heap *dump, const gcd_input *input, const gcd_load_options *options,
                       const gcd_type_names *lent, ep_error *error)
{
    if (input->kind == GCD_INPUT_GCDUMP && options->dump_number > 1)
        return ep_fail(error, EP_E_ARGUMENT, "there is no dump %u: a .gcdump holds one",
                       options->dump_number);
    if (input->kind == GCD_INPUT_GCDUMP)
        return gcd_file_read(input->fd, options, lent, dump, error);

    gcd_assembly assembly;
    gcd_assembly_options settings = {.dump_number = options->dump_number,
                                     .lent_names = lent,
                                     .observer = options->observer,
                                     .threads = options->threads};
    bool ok = gcd_assembly_open(&assembly, input->fd, &settings, error) &&
              gcd_assembly_to_graph(&assembly, options, dump, error);
    gcd_assembly_close(&assembly);
    return ok;
}

static bool load(gcd_heap *dump, const gcd_input *input, const char *name, const gcd_load_options *options,
                 ep_error *error)
{
    static const gcd_load_options defaults;
    options = options ? options : &defaults;
    gcd_type_names lent = {0};
    bool ok = read_lent_names(options->names_from, &lent, error);
    if (ok && !load_input(dump, input, options, options->names_from ? &lent : NULL, error)) {
        if (name)
            ep_error_prefix(error, "%s", name);
        gcd_heap_free(dump);
        ok = false;
    }
    gcd_type_names_free(&lent);
    return ok;
}

bool gcd_heap_load(gcd_heap *dump, const char *path, const gcd_load_options *options, ep_error *error)
{
    *dump = (gcd_heap){0};
    gcd_input input;
    bool ok = gcd_input_open(&input, path, error) && load(dump, &input, gcd_input_name(path), options, error);
    gcd_input_close(&input);
    return ok;
}

bool gcd_heap_load_descriptor(gcd_heap *dump, int fd, const gcd_load_options *options, ep_error *error)
{
    *dump = (gcd_heap){0};
    gcd_input input = {.fd = fd};
    return gcd_input_identify(&input, error) && load(dump, &input, NULL, options, error);
}

void gcd_heap_free(gcd_heap *dump)
{
    gcd_graph_free(&dump->graph);
    *dump = (gcd_heap){0};
}

static bool convert(int fd, const char *name, const char *output, const gcd_convert_options *options,
                    gcd_conversion *result, ep_error *error)
{
    static const gcd_convert_options defaults;
    options = options ? options : &defaults;
    gcd_type_names lent = {0};
    gcd_assembly assembly = {0};
    gcd_assembly_options settings = {.dump_number = options->dump_number,
                                     .lent_names = options->names_from ? &lent : NULL,
                                     .observer = options->observer,
                                     .threads = options->threads};
    bool ok = read_lent_names(options->names_from, &lent, error);
    if (ok && !gcd_assembly_open(&assembly, fd, &settings, error)) {
        if (name)
            ep_error_prefix(error, "%s", name);
        ok = false;
    }
    if (ok && options->process)
        gcd_process_facts_overlay(&assembly.facts.process, options->process);
    ok = ok && gcd_assembly_to_file(&assembly, output, options->size_limit, result, error);
    gcd_assembly_close(&assembly);
    gcd_type_names_free(&lent);
    return ok;
}

bool gcd_convert_descriptor(int trace_fd, const char *output, const gcd_convert_options *options,
                            gcd_conversion *result, ep_error *error)
{
    *result = (gcd_conversion){0};
    return convert(trace_fd, NULL, output, options, result, error);
}

static bool is_same_file(const char *path, const char *other_path)
{
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && S_ISREG(one.st_mode) &&
           one.st_dev == other.st_dev && one.st_ino == other.st_ino;
}

bool gcd_convert(const char *trace_path, const char *output, const gcd_convert_options *options,
                 gcd_conversion *result, ep_error *error)
{
    *result = (gcd_conversion){0};
    const char *name = gcd_input_name(trace_path);
    gcd_input input;
    if (!gcd_input_open(&input, trace_path, error))
        return false;
    bool ok;
    if (input.kind != GCD_INPUT_NETTRACE)
        ok = ep_fail(error, EP_E_UNSUPPORTED, "%s is a .gcdump already; 'gcdump report' reads it as it is",
                     name);
    else if (is_same_file(trace_path, output))
        ok = ep_fail(error, EP_E_ARGUMENT, "%s would overwrite its own trace; choose another name with -o",
                     output);
    else
        ok = convert(input.fd, name, output, options, result, error);
    gcd_input_close(&input);
    return ok;
}
