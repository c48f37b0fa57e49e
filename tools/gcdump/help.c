/* What --help prints. */
#include "tools/gcdump/help.h"

#include <stdlib.h>

#include "gcdump/base/shorten.h"
#include "tools/gcdump/arguments.h"
#include "tools/gcdump/commands.h"

enum {
    WIDTH = 80,
    OPTION_HELP_COLUMN = 28,
    EXPLANATION_COLUMN = 6,
};

static void write_paragraphs(ep_buffer *out, const char *text)
{
    char *copy = strdup(text ? text : "");
    char *rest = copy;
    for (const char *paragraph; (paragraph = strsep(&rest, "\n"));) {
        if (!*paragraph)
            continue;
        ep_buffer_u8(out, '\n');
        gcd_wrap_text(out, paragraph, 0, WIDTH);
        ep_buffer_u8(out, '\n');
    }
    out->failed |= !copy;
    free(copy);
}

static void write_indented(ep_buffer *out, const char *text, size_t column, size_t used)
{
    ep_buffer_printf(out, "%*s", (int)(column - used), "");
    gcd_wrap_text(out, text, column, WIDTH);
    ep_buffer_u8(out, '\n');
}

static void write_examples(ep_buffer *out, const example *examples)
{
    ep_buffer_string(out, "\nExamples:\n");
    for (; examples && examples->line; examples++) {
        ep_buffer_printf(out, "  %s\n", examples->line);
        if (examples->explanation)
            write_indented(out, examples->explanation, EXPLANATION_COLUMN, 0);
    }
}

static void write_option(ep_buffer *out, const option *known)
{
    size_t start = out->size;
    if (known->letter)
        ep_buffer_printf(out, "  -%c, --%s", known->letter, known->name);
    else
        ep_buffer_printf(out, "      --%s", known->name);
    if (known->value_name)
        ep_buffer_printf(out, " %s", known->value_name);
    size_t used = out->size - start;
    if (used + 2 > OPTION_HELP_COLUMN) {
        ep_buffer_u8(out, '\n');
        used = 0;
    }
    write_indented(out, known->help, OPTION_HELP_COLUMN, used);
}

void write_command_help(ep_buffer *out, const command *subcommand)
{
    ep_buffer_printf(out, "usage: gcdump %s %s\n\n%s.\n", subcommand->name,
                     subcommand->synopsis ? subcommand->synopsis : "", subcommand->summary);
    write_paragraphs(out, subcommand->description);
    ep_buffer_string(out, "\nOptions:\n");
    const option *known;
    for (size_t i = 0; (known = command_option(subcommand, i)); i++)
        if (known->help)
            write_option(out, known);
    write_examples(out, subcommand->examples);
}

void write_program_help(ep_buffer *out)
{
    ep_buffer_string(out, "gcdump: " PROGRAM_SUMMARY "\n\n"
                          "usage: gcdump COMMAND [OPTION...]\n"
                          "       gcdump COMMAND --help\n"
                          "       gcdump --version\n\nCommands:\n");
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        ep_buffer_printf(out, "  %-9s %s\n", subcommand->name, subcommand->summary);
    write_examples(out, program_examples);
    write_paragraphs(out, program_notes);
}
