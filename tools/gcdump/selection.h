/* The options by which commands choose types, an object or leaks. */
#ifndef CLI_SELECTION_H
#define CLI_SELECTION_H

#include "gcdump/analysis/dominators/census.h"
#include "gcdump/analysis/leaks/leaks.h"
#include "tools/gcdump/command.h"

/* Rows for a command's own array of options. */
/* clang-format off */
#define LISTING_OPTIONS \
    {"sort", 0, OPTION_CHOICE, "bytes|retained|count|name", "The order of the rows. The default is bytes."}, \
    {"type", 0, OPTION_TEXT, "TEXT", "Only the types whose name holds this text, in any case."}, \
    {"module", 0, OPTION_TEXT, "TEXT", "Only the types whose module's path holds this text."}
/* clang-format on */

gcd_order chosen_order(const arguments *arguments);
gcd_type_filter chosen_filter(const arguments *arguments);

/* What a command's own --type and --object ask for. */
typedef struct selection {
    bool *types;   /* NULL without --type. The caller frees it. */
    gcd_node node; /* GCD_NO_NODE without --object. */
} selection;

/* Before loading: refuses both options at once, and an address that is not one. */
exit_status check_selection(const arguments *arguments);
bool find_selection(const arguments *arguments, const gcd_graph *graph, selection *found, ep_error *error);

/* The options of a search for leaks, which `leaks`, `html` and `watch` share. */

/* --min-size, --app, --ignore and --explain. */
extern const option leaks_options[];

/* The result borrows from the arguments. Anything but EXIT_DONE has been explained. Free it either way. */
exit_status leaks_options_read(const arguments *arguments, gcd_leaks_options *options);
void leaks_options_free(gcd_leaks_options *options);

#endif
