/* Completion for bash. Where it offers nothing, bash falls back to file names. */
#include "tools/gcdump/arguments.h"
#include "tools/gcdump/commands.h"
#include "tools/gcdump/help.h"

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

void write_bash_completion(ep_buffer *out)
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
