/* Besides the usual forms this takes those of .NET's tools: --name:value, -n:value and "--flag true". */
#include "tools/gcdump/command.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "eventpipe/base/guest.h"
#include "eventpipe/base/text.h"
#include "gcdump/base/typing.h"
#include "gcdump/base/units.h"

typedef struct parser {
    arguments *parsed;
    char **words;
    size_t count, next;
    ep_error *error;
} parser;

const option *command_option(const command *subcommand, size_t index)
{
    for (size_t set = 0; set < EP_COUNT_OF(subcommand->options); set++)
        for (const option *known = subcommand->options[set]; known && known->name; known++)
            if (index-- == 0)
                return known;
    return NULL;
}

bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "-?") == 0;
}

static bool parse_choice(const char *choices, const char *text, uint64_t *index, ep_error *error)
{
    size_t length = strlen(text);
    *index = 0;
    for (const char *choice = choices; *choice; ++*index) {
        size_t choice_length = strcspn(choice, "|");
        if (choice_length == length && strncasecmp(choice, text, length) == 0)
            return true;
        choice += choice_length + (choice[choice_length] == '|');
    }
    return ep_fail(error, EP_E_ARGUMENT, "'%s' is not one of %s", text, choices);
}

static bool parse_value(const option *known, const char *text, uint64_t *number, ep_error *error)
{
    switch (known->kind) {
    case OPTION_FLAG:
        return parse_choice("false|true", text, number, error);
    case OPTION_CHOICE:
        return parse_choice(known->value_name, text, number, error);
    case OPTION_COUNT:
        return gcd_parse_count(text, number, error);
    case OPTION_BYTES:
        return gcd_parse_bytes(text, 1, number, error);
    case OPTION_DURATION:
        return gcd_parse_duration(text, number, error);
    case OPTION_TEXT:
        break;
    }
    return *text || ep_fail(error, EP_E_ARGUMENT, "the value is empty");
}

static const char *take_detached_value(parser *self, const option *known)
{
    const char *next = self->next < self->count ? self->words[self->next] : NULL;
    uint64_t unused;
    if (known->kind == OPTION_FLAG && !(next && parse_value(known, next, &unused, NULL)))
        return "true";
    if (!next || strncmp(next, "--", 2) == 0)
        return NULL;
    self->next++;
    return next;
}

static bool is_for_name(const option *known)
{
    return ep_starts_with(known->value_name, "TEXT") || strcmp(known->value_name, "NAME") == 0;
}

/* `text` is the value that was attached to the option, or NULL. */
static bool give(parser *self, const option *known, const char *text)
{
    given_option given = {.option = known, .text = text ? text : take_detached_value(self, known)};
    if (!given.text)
        return ep_fail(self->error, EP_E_ARGUMENT, "--%s needs a value: %s", known->name, known->value_name);
    /* A pasted name, or the end of a script's line, may bring a space or a CR. Only a path can mean it. */
    if (known->kind == OPTION_CHOICE || (known->kind == OPTION_TEXT && is_for_name(known)))
        given.text = ep_trimmed((char *)given.text);
    if (!parse_value(known, given.text, &given.number, self->error)) {
        ep_error_prefix(self->error, "--%s", known->name);
        return false;
    }
    self->parsed->given[self->parsed->given_count++] = given;
    return true;
}

static bool parse_long_option(parser *self, const char *name)
{
    enum {
        CLOSE_ENOUGH = 2
    };
    size_t length = strcspn(name, "=:");
    const option *known, *closest = NULL;
    size_t closest_distance = CLOSE_ENOUGH + 1;
    for (size_t i = 0; (known = command_option(self->parsed->command, i)); i++) {
        bool is_prefix = strncmp(known->name, name, length) == 0;
        if (is_prefix && known->name[length] == '\0')
            return give(self, known, name[length] ? name + length + 1 : NULL);
        size_t distance =
            is_prefix ? CLOSE_ENOUGH : gcd_edit_distance(name, length, known->name, strlen(known->name));
        if (known->help && distance < closest_distance) {
            closest = known;
            closest_distance = distance;
        }
    }
    ep_error_set(self->error, EP_E_ARGUMENT, "there is no option --%.*s", (int)length, name);
    if (closest)
        ep_error_advise(self->error, "did you mean --%s?", closest->name);
    return false;
}

static const option *option_of_letter(const command *subcommand, char letter)
{
    const option *known;
    for (size_t i = 0; (known = command_option(subcommand, i)); i++)
        if (known->letter == letter)
            return known;
    return NULL;
}

static bool parse_letters(parser *self, const char *word)
{
    for (const char *letter = word + 1;; letter++) {
        const option *known = option_of_letter(self->parsed->command, *letter);
        if (!known)
            return ep_fail(self->error, EP_E_ARGUMENT, "there is no option %s", word);
        const char *rest = letter + 1;
        if (*rest == '=' || *rest == ':')
            return give(self, known, rest + 1);
        if (!*rest || known->kind != OPTION_FLAG)
            return give(self, known, *rest ? rest : NULL);
        give(self, known, "true");
    }
}

static bool check_operand_count(const arguments *parsed, ep_error *error)
{
    const command *subcommand = parsed->command;
    if (parsed->operand_count > subcommand->max_operands)
        return ep_fail(error, EP_E_ARGUMENT, "'%s' is one argument too many",
                       parsed->operands[subcommand->max_operands]);
    return parsed->operand_count >= subcommand->min_operands ||
           ep_fail(error, EP_E_ARGUMENT, "an argument is missing");
}

/* A saved query may start with one. No option's name holds a space or a line break. */
static bool is_sql_comment(const char *word)
{
    return strncmp(word, "--", 2) == 0 && (word[2] == ' ' || memchr(word, '\n', strcspn(word, "=")));
}

bool arguments_parse(arguments *parsed, const command *subcommand, size_t count, char **words,
                     ep_error *error)
{
    size_t most_options = 1; /* Each letter of a word may be one. */
    for (size_t i = 0; i < count; i++)
        most_options += strlen(words[i]);
    *parsed = (arguments){.command = subcommand,
                          .operands = calloc(count + 1, sizeof *parsed->operands),
                          .given = calloc(most_options, sizeof *parsed->given)};
    if (!parsed->operands || !parsed->given)
        return ep_fail_memory(error, "the command line");

    parser self = {.parsed = parsed, .words = words, .count = count, .error = error};
    for (bool only_operands = false; self.next < count;) {
        const char *word = words[self.next++];
        if (only_operands || word[0] != '-' || is_sql_comment(word) || word[1] == '\0')
            parsed->operands[parsed->operand_count++] = word;
        else if (strcmp(word, "--") == 0)
            only_operands = true;
        else if (!(word[1] == '-' ? parse_long_option(&self, word + 2) : parse_letters(&self, word)))
            return false;
    }
    return check_operand_count(parsed, error);
}

void arguments_free(arguments *parsed)
{
    free(parsed->operands);
    free(parsed->given);
}

static const given_option *last_given(const arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i-- > 0;)
        if (strcmp(arguments->given[i].option->name, name) == 0)
            return &arguments->given[i];
    return NULL;
}

bool option_given(const arguments *arguments, const char *name)
{
    return last_given(arguments, name) != NULL;
}

bool option_flag(const arguments *arguments, const char *name)
{
    return option_number(arguments, name, false) != 0;
}

const char *option_text(const arguments *arguments, const char *name)
{
    const given_option *given = last_given(arguments, name);
    return given ? given->text : NULL;
}

uint64_t option_number(const arguments *arguments, const char *name, uint64_t fallback)
{
    const given_option *given = last_given(arguments, name);
    return given ? given->number : fallback;
}

const char *option_text_at(const arguments *arguments, const char *name, size_t index)
{
    for (size_t i = 0; i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, name) == 0 && index-- == 0)
            return arguments->given[i].text;
    return NULL;
}
