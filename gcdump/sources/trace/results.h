/* The two things that an assembly can become. Both give the dump's final facts. */
#ifndef GCD_RESULTS_H
#define GCD_RESULTS_H

#include "gcdump/heap/source.h"
#include "gcdump/sources/trace/assembly.h"

/* Takes the assembly's types, so that it can only be closed afterwards. Free the dump after a failure too. */
bool gcd_assembly_to_graph(gcd_assembly *assembly, const gcd_load_options *options, gcd_heap *dump,
                           ep_error *error);

bool gcd_assembly_to_file(gcd_assembly *assembly, const char *output, gcd_conversion *result,
                          ep_error *error);

#endif
