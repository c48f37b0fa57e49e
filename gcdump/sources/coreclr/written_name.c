#include "gcdump/sources/coreclr/written_name.h"

static ep_text part(const char *start, const char *end)
{
    return (ep_text){.bytes = (const uint8_t *)start, .size = (size_t)(end - start)};
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 && text[length] ? text + length : NULL;
}

ep_text gcd_written_name(const char *raw_name)
{
    /* C#: a property, an anonymous type's member, a local of a state machine, a constructor's parameter. */
    const char *close = raw_name[0] == '<' ? strrchr(raw_name, '>') : NULL;
    if (close && close > raw_name + 1 &&
        (after(close, ">k__") || after(close, ">i__") || after(close, ">5__") || strcmp(close, ">P") == 0))
        return part(raw_name + 1, close);

    /* A captured `this`, an iterator's parameter, and Visual Basic's captured variables. */
    static const char *const prefixes[] = {"<>4__", "<>3__", "$VB$Local_", "$VB$ResumableLocal_"};
    for (size_t i = 0; i < EP_COUNT_OF(prefixes); i++) {
        const char *rest = after(raw_name, prefixes[i]);
        if (rest && *rest != '$')
            return part(rest, strchrnul(rest, '$'));
    }

    /* F#: "total@" behind a property, "total@12" for a value of a module. */
    const char *at = strchr(raw_name, '@');
    if (at && at > raw_name && at[1 + strspn(at + 1, "0123456789-")] == '\0')
        return part(raw_name, at);
    return ep_text_of(raw_name);
}
