/* Reads a command line against a command's options. */
#ifndef CLI_ARGUMENTS_H
#define CLI_ARGUMENTS_H

#include "tools/gcdump/command.h"

/* The options of all the command's arrays in turn, or NULL past the last. */
const option *command_option(const command *subcommand, size_t index);

bool asks_for_help(const char *word);
/* The words are borrowed, and names among them are trimmed. Release the result with arguments_free, after a
 * failure too. */
bool arguments_parse(arguments *parsed, const command *subcommand, size_t count, char **words,
                     ep_error *error);
void arguments_free(arguments *parsed);

#endif
