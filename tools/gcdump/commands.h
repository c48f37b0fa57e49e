/* The subcommands, and the reference text that is made from their descriptions. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "eventpipe/base/buffer.h"
#include "tools/gcdump/command.h"

/* The subcommands, and the text about the command as a whole. */

/* In the order of the manual, or NULL past the last. */
const command *command_at(size_t index);
const command *command_named(const char *name);

/* The reference text, all made from the commands' own descriptions. */

void write_program_help(ep_buffer *out);
void write_command_help(ep_buffer *out, const command *subcommand);
void write_manual_page(ep_buffer *out);
void write_bash_completion(ep_buffer *out);

#endif
