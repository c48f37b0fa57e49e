/* The processes that can be dumped. Listing them connects to none. */
#ifndef GCD_LISTING_H
#define GCD_LISTING_H

#include "gcdump/process/runtime_kind.h"
#include "gcdump/process/socket_search.h"

typedef struct gcd_listed_process {
    gcd_process process;
    gcd_program program;
    gcd_process_runtime runtime;
    gcd_socket_place socket;
} gcd_listed_process;

/* By rising pid. The caller frees the array. */
bool gcd_list_dumpable(gcd_listed_process **listed, size_t *count, ep_error *error);

/* The one process of that name: its own, its executable's or its entry assembly's. Those that can be
 * dumped come first, and failing them another is chosen, so that the caller can say what it lacks. */
bool gcd_find_named(const char *name, pid_t *pid, ep_error *error);

#endif
