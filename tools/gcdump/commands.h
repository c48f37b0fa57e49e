/* The subcommands, and the text about the command as a whole. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

#include "tools/gcdump/command.h"

/* In the order of the manual, or NULL past the last. */
const command *command_at(size_t index);
const command *command_named(const char *name);

#define PROGRAM_SUMMARY "find out what is on a garbage-collected heap, and why it is still there"
extern const char program_notes[]; /* Paragraphs, parted by "\n". */
extern const example program_examples[];

#endif
