/* gcdump(1), in roff. */
#include "eventpipe/base/version.h"
#include "tools/gcdump/arguments.h"
#include "tools/gcdump/commands.h"
#include "tools/gcdump/help.h"

static void put_text(ep_buffer *out, const char *text)
{
    ep_buffer_string(out, "\\&"); /* Keeps a leading dot or quote from being a request. */
    for (; text && *text; text++) {
        if (*text == '\n')
            ep_buffer_string(out, "\n.PP\n\\&");
        else if (*text == '-')
            ep_buffer_string(out, "\\-");
        else if (*text == '\\')
            ep_buffer_string(out, "\\e");
        else if (*text == '\'')
            ep_buffer_string(out, "\\(aq");
        else
            ep_buffer_u8(out, (uint8_t)*text);
    }
}

/* The roff before the text is trusted; the text is not roff. */
static void put(ep_buffer *out, const char *roff, const char *text)
{
    ep_buffer_string(out, roff);
    put_text(out, text);
}

static void put_examples(ep_buffer *out, const example *examples)
{
    for (; examples && examples->line; examples++) {
        put(out, "\n.TP\n$ \\fB", examples->line);
        put(out, "\\fR\n", examples->explanation);
    }
}

static void put_command(ep_buffer *out, const command *subcommand)
{
    put(out, "\n.SS gcdump ", subcommand->name);
    put(out, " ", subcommand->synopsis);
    put(out, "\n", subcommand->summary);
    put(out, ".\n.PP\n", subcommand->description);
    const option *known;
    for (size_t i = 0; (known = command_option(subcommand, i)); i++) {
        if (!known->help)
            continue;
        ep_buffer_string(out, "\n.TP\n\\fB");
        if (known->letter)
            ep_buffer_printf(out, "\\-%c, ", known->letter);
        put(out, "\\-\\-", known->name);
        put(out, "\\fR \\fI", known->value_name);
        put(out, "\\fR\n", known->help);
    }
    put_examples(out, subcommand->examples);
}

void write_manual_page(ep_buffer *out)
{
    put(out, ".TH GCDUMP 1 \"\" \"gcdump " EP_VERSION "\"\n.nh\n.ad l\n.SH NAME\ngcdump \\- ",
        PROGRAM_SUMMARY);
    put(out, "\n.SH SYNOPSIS\n.B gcdump\n.I COMMAND\n.RI [ OPTION ...]\n.SH DESCRIPTION\n", program_notes);
    put_examples(out, program_examples);
    ep_buffer_string(out, "\n.SH COMMANDS");
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        put_command(out, subcommand);
    ep_buffer_u8(out, '\n');
}
