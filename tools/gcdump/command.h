/* What a subcommand is. Its options are data, from which parsing, --help and the manual follow. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stddef.h>
#include <stdint.h>

#include "eventpipe/base/error.h"

typedef enum exit_status {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_INCOMPLETE = 3,
    EXIT_THRESHOLD = 4,
} exit_status;

typedef enum option_kind {
    OPTION_FLAG,
    OPTION_TEXT,
    OPTION_CHOICE,   /* One of the words in value_name ("a|b|c"), in any case; read as its index. */
    OPTION_COUNT,    /* 20, 1,000, 10k, 0x7f00 */
    OPTION_BYTES,    /* 500MB */
    OPTION_DURATION, /* 90s; read in nanoseconds. */
} option_kind;

typedef struct option {
    const char *name; /* Without its dashes. NULL ends an array of options. */
    char letter;      /* Or 0. */
    option_kind kind;
    const char *value_name;
    const char *help; /* NULL hides the option. */
} option;

typedef struct given_option {
    const option *option;
    const char *text;
    uint64_t number;
} given_option;

typedef struct arguments {
    const struct command *command;
    const char **operands;
    size_t operand_count;
    given_option *given; /* In the order typed. */
    size_t given_count;
} arguments;

typedef struct example {
    const char *line; /* NULL ends an array of examples. */
    const char *explanation;
} example;

#define ANY_NUMBER SIZE_MAX

typedef struct command {
    const char *name;
    const char *synopsis;    /* What follows the name: "DUMP [DUMP...]". */
    const char *summary;     /* Up to 66 characters, with no full stop. */
    const char *description; /* Paragraphs, parted by "\n". */
    size_t min_operands, max_operands;
    const option *options[6]; /* Arrays, some of them shared between commands. */
    const example *examples;
    exit_status (*run)(const arguments *arguments);
} command;

/* Options are looked up by name. Values were checked when parsed; the last one given counts. */
bool option_given(const arguments *arguments, const char *name);
bool option_flag(const arguments *arguments, const char *name);
const char *option_text(const arguments *arguments, const char *name); /* NULL if not given. */
uint64_t option_number(const arguments *arguments, const char *name, uint64_t fallback);
/* For an option that may be repeated: its value number `index`, or NULL past the last. */
const char *option_text_at(const arguments *arguments, const char *name, size_t index);

/* Reads a command line against a command's options. */

/* The options of all the command's arrays in turn, or NULL past the last. */
const option *command_option(const command *subcommand, size_t index);

bool asks_for_help(const char *word);
/* The words are borrowed, and names among them are trimmed. Release the result with arguments_free, after a
 * failure too. */
bool arguments_parse(arguments *parsed, const command *subcommand, size_t count, char **words,
                     ep_error *error);
void arguments_free(arguments *parsed);

#endif
