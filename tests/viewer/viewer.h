/* Heaps for the tests of the report and the exports, and the scripts that read what those write. */
#ifndef TESTS_VIEWER_H
#define TESTS_VIEWER_H

#include "gcdump/sources/load.h"
#include "tests/files/builder.h"
#include "tests/support/support.h"

/* Names that would be markup, script, a frame's end or a terminal's command if they were not kept as text. */
extern const char *const viewer_awkward_names[];
extern const size_t viewer_awkward_name_count;

/* Adds an object of the named type, held by `holder` unless that is GCD_NO_NODE. The field may be NULL. */
gcd_node viewer_object(gcd_builder *builder, gcd_node holder, const char *field, const char *type,
                       uint64_t size);
/* Starts a graph with the groups that .NET has, and returns the root of the static `name`. */
gcd_node viewer_static_root(gcd_builder *builder, const char *name);
/* Writes the graph to the scratch folder, and returns its path. NULL facts say that it is complete. */
const char *viewer_save(gcd_builder *builder, const char *name, const gcd_facts *facts);
/* The same for a finished graph, which it frees. */
const char *viewer_save_graph(gcd_graph *graph, const char *name, const gcd_facts *facts);

const char *viewer_npm_packages(void);
/* Takes a report's path, the name of a check in scripts/page_*checks.cjs, and its arguments. */
void viewer_check_in_browser(const char *const *request);
/* Runs a script in tests/viewer/scripts/ with the npm packages at hand, and expects it to succeed. */
outcome viewer_script(const char *script, const char *const *arguments);

#endif
