/* What every command that reads a running process shares. */
#ifndef CLI_TARGET_INPUT_H
#define CLI_TARGET_INPUT_H

#include "gcdump/collect/collect.h"
#include "tools/gcdump/command.h"
#include "tools/gcdump/dump_input.h"

extern const option target_options[];  /* -p, -n, --diagnostic-port */
extern const option content_options[]; /* --values, --allocations */
extern const option sparing_options[]; /* How the dump is taken: --sessions, --force and so on. */

const char *method_name(gcd_collect_method method);
bool target_given(const arguments *arguments);
/* For all stops together, those of a dump that failed too. */
void tell_pause(const gcd_collection *result);

/* In these, anything but EXIT_DONE has been explained to the user. */

/* Reads all three sets of options; one that the command lacks keeps its default. From now on the first
 * Ctrl-C sets *options->cancelled, and a second ends the program. */
exit_status read_collect_options(const arguments *arguments, gcd_collect_options *options);
/* As load_dump, but takes a dump of the process that the options name. */
exit_status load_target(const arguments *arguments, unsigned extras, gcd_heap *dump);

/* For commands that take either a DUMP or a running process. */

/* As load_dump. With WITH_CONTENTS, a process whose memory cannot be read gives a warning and no contents. */
exit_status load_dump_or_target(const arguments *arguments, unsigned extras, gcd_heap *heap);

#endif
