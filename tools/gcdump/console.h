/* Standard error and standard output, as all commands use them. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "gcdump/base/observer.h"
#include "gcdump/base/remedies.h"
#include "gcdump/report/table/emit.h"
#include "tools/gcdump/command.h"

/* Writes to standard error, escaped. Details need a command's "verbose" flag. Progress overwrites
 * itself on a terminal, and is left out elsewhere. */
extern const gcd_observer console;
void console_set_verbose(bool wanted);
/* Removes a progress line from the terminal. */
void console_clear_progress(void);

/* These print the message and return the status: EXIT_USAGE for EP_E_ARGUMENT, else EXIT_FAILED. */
exit_status fail_with(const ep_error *error);
exit_status fail_usage(const arguments *arguments, const char *format, ...) EP_PRINTF(2, 3);

extern const option format_options[]; /* --format, --wide */
extern const option top_options[];    /* --top, --all */

gcd_format result_format(const arguments *arguments);
/* What --top or --all asks for; else `table_rows` for a table and 0, meaning all, for the rest. */
size_t result_row_limit(const arguments *arguments, size_t table_rows);
/* An emitter on standard output. Prints why and returns NULL on failure. */
gcd_emitter *result_open(const arguments *arguments, size_t table_rows);
/* Returns `status`, or EXIT_FAILED if the result could not be written. */
exit_status result_close(gcd_emitter *emitter, exit_status status);

#endif
