/* The entry point: the list of subcommands, and the reference text that is made from their descriptions. */
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "eventpipe/base/buffer.h"
#include "eventpipe/base/io.h"
#include "eventpipe/base/version.h"
#include "gcdump/base/shorten.h"
#include "gcdump/base/typing.h"
#include "tools/gcdump/command.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/memory_budget.h"

extern const command ps_command, collect_command, convert_command, info_command, report_command, tree_command,
    paths_command, diff_command, leaks_command, watch_command, html_command, export_command, events_command,
    inspect_command, strings_command, async_command, query_command, run_command;

static const command *const commands[] = {
    &ps_command,    &collect_command, &convert_command, &info_command,   &report_command,  &tree_command,
    &paths_command, &diff_command,    &leaks_command,   &watch_command,  &inspect_command, &strings_command,
    &async_command, &query_command,   &html_command,    &export_command, &events_command,  &run_command,
};

/* In the order of the manual, or NULL past the last. */
static const command *command_at(size_t index)
{
    return index < EP_COUNT_OF(commands) ? commands[index] : NULL;
}

static const command *command_named(const char *name)
{
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        if (strcmp(subcommand->name, name) == 0)
            return subcommand;
    return NULL;
}

/* Paragraphs, parted by "\n". */
static const char program_notes[] =
    "A DUMP is a .gcdump, a .nettrace or the core of a .NET process, plain or in gzip, zstd or zip form; '-' "
    "is standard input. Sizes and durations are typed like 500MB, 1.5g, 90s or 5m, and a KB is 1,024 bytes.\n"
    "Results go to standard output, and notices to standard error. A table is fitted to the terminal, or to "
    "COLUMNS; NO_COLOR turns off colour and bars.\n"
    "Exit status: 0 done; 1 failed; 2 wrong usage; 3 the dump is incomplete (from collect or convert, or "
    "when a threshold is set); 4 a threshold was passed.";

static const example program_examples[] = {
    {"gcdump collect -p 1234 -o a.gcdump", "Take a dump; take b and c some minutes later."},
    {"gcdump leaks a.gcdump b.gcdump c.gcdump", "Name what keeps growing, and what holds it."},
    {0},
};

/* What --help prints. */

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

static void write_command_help(ep_buffer *out, const command *subcommand)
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

#define PROGRAM_SUMMARY "find out what is on a garbage-collected heap, and why it is still there"
extern const char program_notes[]; /* Paragraphs, parted by "\n". */
extern const example program_examples[];

static void write_program_help(ep_buffer *out)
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

/* gcdump(1), in roff. */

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

static void write_manual_page(ep_buffer *out)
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

/* Completion for bash. Where it offers nothing, bash falls back to file names. */

static void put_value_case(ep_buffer *out, const command *subcommand, const option *known)
{
    ep_buffer_printf(out, "    '%s --%s'", subcommand->name, known->name);
    if (known->letter)
        ep_buffer_printf(out, " | '%s -%c'", subcommand->name, known->letter);
    ep_buffer_string(out, ") words=\"");
    if (known->kind == OPTION_CHOICE)
        for (const char *choices = known->value_name; *choices; choices++)
            ep_buffer_u8(out, *choices == '|' ? ' ' : (uint8_t)*choices);
    else if (strcmp(known->value_name, "PID") == 0)
        ep_buffer_string(out, "$(\"$1\" ps --format csv 2>/dev/null | sed '1d; s/,.*//')");
    ep_buffer_string(out, "\" ;;\n");
}

static void put_command_cases(ep_buffer *out, const command *subcommand)
{
    const option *known;
    for (size_t i = 0; (known = command_option(subcommand, i)); i++)
        if (known->help && known->value_name)
            put_value_case(out, subcommand, known);
    ep_buffer_printf(out, "    '%s '*) [[ $2 == -* ]] && words='--help", subcommand->name);
    for (size_t i = 0; (known = command_option(subcommand, i)); i++)
        if (known->help)
            ep_buffer_printf(out, " --%s", known->name);
    ep_buffer_string(out, "' ;;\n");
}

static void write_bash_completion(ep_buffer *out)
{
    ep_buffer_string(out, "# shellcheck shell=bash\n"
                          "_gcdump() {\n"
                          "    local words=''\n"
                          "    case \"${COMP_WORDS[1]} $3\" in\n");
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        put_command_cases(out, subcommand);
    ep_buffer_string(out, "    esac\n    ((COMP_CWORD == 1)) && words='--help --version");
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        ep_buffer_printf(out, " %s", subcommand->name);
    ep_buffer_string(out, "'\n"
                          "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$2\")\n"
                          "}\n"
                          "complete -o default -F _gcdump gcdump\n");
}

/* Prints the text and frees it. */
static exit_status print(int fd, ep_buffer *text)
{
    ep_error error;
    bool printed = text->failed ? ep_fail_memory(&error, "the help")
                                : ep_write_whole(fd, text->bytes, text->size) ||
                                      ep_fail_errno(&error, "cannot write to standard output");
    ep_buffer_free(text);
    return printed ? EXIT_DONE : fail_with(&error);
}

static exit_status print_command_help(const command *subcommand)
{
    ep_buffer text = {0};
    write_command_help(&text, subcommand);
    return print(STDOUT_FILENO, &text);
}

static exit_status dispatch(const command *subcommand, size_t count, char **words)
{
    for (size_t i = 0; i < count && strcmp(words[i], "--") != 0; i++)
        if (asks_for_help(words[i]))
            return print_command_help(subcommand);

    arguments parsed;
    ep_error error;
    exit_status status;
    if (arguments_parse(&parsed, subcommand, count, words, &error)) {
        console_set_verbose(option_flag(&parsed, "verbose"));
        /* Operands are files, but for those of `run`. What reads a process plans its memory beforehand. */
        if (parsed.operand_count > 0 && subcommand != command_named("run"))
            memory_budget_start();
        status = subcommand->run(&parsed);
    } else {
        status = error.status == EP_E_ARGUMENT ? fail_usage(&parsed, "%s", error.message) : fail_with(&error);
    }
    console_clear_progress();
    arguments_free(&parsed);
    return status;
}

static exit_status fail_unknown_command(const char *word)
{
    ep_error error;
    ep_error_set(&error, EP_E_ARGUMENT, "there is no command '%s'", word);
    const command *subcommand;
    for (size_t i = 0; (subcommand = command_at(i)); i++)
        if (gcd_edit_distance(word, strlen(word), subcommand->name, strlen(subcommand->name)) <=
            (strlen(word) > 4 ? 2 : 1))
            break;
    if (subcommand)
        ep_error_advise(&error, "did you mean 'gcdump %s'?", subcommand->name);
    else if (access(word, R_OK) == 0)
        ep_error_advise(&error, "to see what is in that file, run 'gcdump report %s'", word);
    else
        ep_error_advise(&error, "'gcdump --help' lists them");
    return fail_with(&error);
}

static exit_status run(size_t count, char **words)
{
    ep_buffer text = {0};
    if (count == 0) {
        write_program_help(&text);
        print(STDERR_FILENO, &text);
        return EXIT_USAGE;
    }
    const command *subcommand = command_named(words[0]);
    if (subcommand)
        return dispatch(subcommand, count - 1, words + 1);

    bool wants_help = asks_for_help(words[0]) || strcmp(words[0], "help") == 0;
    if (wants_help && count > 1) {
        subcommand = command_named(words[1]);
        return subcommand ? print_command_help(subcommand) : fail_unknown_command(words[1]);
    }
    if (wants_help)
        write_program_help(&text);
    else if (strcmp(words[0], "--version") == 0)
        ep_buffer_string(&text, "gcdump " EP_VERSION "\n");
    else if (strcmp(words[0], "--manual-page") == 0)
        write_manual_page(&text);
    else if (strcmp(words[0], "--bash-completion") == 0)
        write_bash_completion(&text);
    else
        return fail_unknown_command(words[0]);
    return print(STDOUT_FILENO, &text);
}

int main(int argc, char **argv)
{
    /* A file size limit then shows as a failed write, which is reported and cleaned up after. */
    (void)signal(SIGXFSZ, SIG_IGN);
    return (int)run(argc > 0 ? (size_t)argc - 1 : 0, argv + 1);
}
