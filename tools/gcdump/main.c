#include <signal.h>
#include <unistd.h>

#include "eventpipe/base/io.h"
#include "eventpipe/base/version.h"
#include "gcdump/base/typing.h"
#include "tools/gcdump/arguments.h"
#include "tools/gcdump/commands.h"
#include "tools/gcdump/console.h"
#include "tools/gcdump/memory_budget.h"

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

static exit_status run_command(const command *subcommand, size_t count, char **words)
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
        return run_command(subcommand, count - 1, words + 1);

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
