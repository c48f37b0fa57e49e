/* What every command that reads a dump shares. */
#ifndef CLI_DUMP_INPUT_H
#define CLI_DUMP_INPUT_H

#include "gcdump/sources/load.h"
#include "tools/gcdump/command.h"

extern const option dump_options[]; /* --dump, --names-from, --symbols, --sysroot */

enum {
    WITH_ADDRESSES = 1,
    WITH_FIELDS = 2,
    WITH_CONTENTS = 4, /* Of objects, where the dump is a core or a process. */
    FACTS_ONLY = 8,
};

/* Anything but EXIT_DONE has been explained to the user. */
exit_status check_dump_options(const arguments *arguments);
/* The options' values, with the console as the observer. */
gcd_load_options dump_load_options(const arguments *arguments, unsigned extras);
/* Loads the dump and warns of its verdict. Anything but EXIT_DONE has been explained to the user. */
exit_status load_dump(const arguments *arguments, const char *path, unsigned extras, gcd_heap *dump);

#endif
