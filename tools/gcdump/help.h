/* The reference text, all made from the commands' own descriptions. */
#ifndef CLI_HELP_H
#define CLI_HELP_H

#include "eventpipe/base/buffer.h"
#include "tools/gcdump/command.h"

void write_program_help(ep_buffer *out);
void write_command_help(ep_buffer *out, const command *subcommand);
void write_manual_page(ep_buffer *out);
void write_bash_completion(ep_buffer *out);

#endif
