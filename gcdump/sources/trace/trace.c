#include "gcdump/sources/trace/trace.h"

#include "gcdump/sources/trace/results.h"

static bool load(int fd, const gcd_load_options *options, gcd_heap *heap, ep_error *error)
{
    gcd_assembly assembly;
    gcd_convert_options settings = {.dump_number = options->dump_number,
                                    .known_names = options->known_names,
                                    .observer = options->observer,
                                    .threads = options->threads,
                                    .process = options->process,
                                    .namer = options->namer};
    bool ok = gcd_assembly_open(&assembly, fd, &settings, error) &&
              gcd_assembly_to_graph(&assembly, options, heap, error);
    gcd_assembly_close(&assembly);
    return ok;
}

static bool convert(int fd, const char *output, const gcd_convert_options *options, gcd_conversion *result,
                    ep_error *error)
{
    gcd_assembly assembly;
    bool ok = gcd_assembly_open(&assembly, fd, options, error) &&
              gcd_assembly_to_file(&assembly, output, result, error);
    gcd_assembly_close(&assembly);
    return ok;
}

static bool peek(int fd, uint32_t dump_number, gcd_facts *facts, gcd_type_names *names, ep_error *error)
{
    gcd_assembly assembly = {0};
    bool ok = gcd_catalog_read(&assembly.catalog, fd, dump_number, &assembly.facts, error) &&
              (!names || gcd_assemble_types(&assembly, error));
    *facts = assembly.facts;
    if (names) {
        *names = assembly.types;
        assembly.types = (gcd_type_names){0};
    }
    gcd_assembly_close(&assembly);
    return ok;
}

const gcd_source gcd_trace_source = {.load = load, .convert = convert, .peek = peek};
