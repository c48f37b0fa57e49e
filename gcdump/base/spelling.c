#include "gcdump/base/spelling.h"

#include "eventpipe/base/error.h"
#include "eventpipe/base/text.h"

/* Brackets. */

const char *gcd_closing_bracket(const char *open, const char *end)
{
    for (size_t depth = 0; open < end; open++) {
        depth += gcd_opens_bracket(*open);
        if (gcd_common_bracket(*open) == '>' && --depth == 0)
            break;
    }
    return open;
}

/* The next character, or the one after the brackets that open here; at most `end`. */
static const char *step_over(const char *at, const char *end)
{
    at = gcd_opens_bracket(*at) ? gcd_closing_bracket(at, end) : at;
    return at + (at < end);
}

const char *gcd_next_separator(const char *start, const char *end, const char *separators)
{
    for (; start < end; start = step_over(start, end))
        for (const char *separator = separators; *separator; separator++)
            if (*start == *separator)
                return start;
    return end;
}

const char *gcd_after_last_separator(const char *start, const char *end, const char *separators)
{
    for (const char *found; (found = gcd_next_separator(start, end, separators)) < end;)
        start = found + 1;
    return start;
}

bool gcd_opens_arguments(const char *name, const char *at)
{
    return *at == '[' || (*at == '<' && at > name && !strchr("+.<, ", at[-1]));
}

void gcd_put_without_generics(ep_buffer *out, const char *text, size_t size)
{
    for (const char *at = text, *end = text + size; at < end;) {
        if (gcd_opens_arguments(text, at))
            at = step_over(at, end);
        else if (*at == '`')
            at += 1 + strspn(at + 1, "0123456789");
        else
            ep_buffer_u8(out, (uint8_t)*at++);
    }
}

/* Fields. */

static gcd_span part(const char *start, const char *end)
{
    return (gcd_span){start, (size_t)(end - start)};
}

/* What follows the prefix, or NULL. */
static const char *after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    return strncmp(text, prefix, length) == 0 && text[length] ? text + length : NULL;
}

gcd_span gcd_field_as_written(const char *field)
{
    /* C#: a property, an anonymous type's member, a local of a state machine, a constructor's parameter. */
    const char *close = field[0] == '<' ? strrchr(field, '>') : NULL;
    if (close && close > field + 1 &&
        (after(close, ">k__") || after(close, ">i__") || after(close, ">5__") || strcmp(close, ">P") == 0))
        return part(field + 1, close);

    /* A captured `this`, an iterator's parameter, and Visual Basic's captured variables. */
    static const char *const prefixes[] = {"<>4__", "<>3__", "$VB$Local_", "$VB$ResumableLocal_"};
    for (size_t i = 0; i < EP_COUNT_OF(prefixes); i++) {
        const char *rest = after(field, prefixes[i]);
        if (rest && *rest != '$')
            return part(rest, strchrnul(rest, '$'));
    }

    /* F#: "total@" behind a property, "total@12" for a value of a module. */
    const char *at = strchr(field, '@');
    if (at && at > field && at[1 + strspn(at + 1, "0123456789-")] == '\0')
        return part(field, at);
    return (gcd_span){field, strlen(field)};
}

/* Methods. */

bool gcd_put_enclosing_method(ep_buffer *out, const char *generated, const char *end)
{
    /* A name that was made for a made name has its brackets around that one: "<<Add>b__0>d". */
    while (generated + 1 < end && gcd_opens_bracket(generated[1]))
        generated++;
    const char *close = gcd_closing_bracket(generated, end), *kind = close + strspn(close, ">]$");
    ep_buffer_put(out, generated + 1, (size_t)(close - generated - 1));
    if (ep_starts_with(kind, "g__"))
        ep_buffer_printf(out, ".%.*s", (int)strcspn(kind + 3, "|("), kind + 3);
    return ep_starts_with(kind, "b__");
}

/* The next "+<" or ".<" outside all brackets, or `end`. */
static const char *next_generated_name(const char *at, const char *end)
{
    while ((at = gcd_next_separator(at, end, "+.")) < end && at[1] != '<')
        at++;
    return at;
}

/* "Shop.Cart+<>c__DisplayClass2_0.<Add>b__0" and "Shop.Cart+<Add>d__2.MoveNext" are both Shop.Cart.Add. */
bool gcd_put_source_method(ep_buffer *out, const char *runtime_name)
{
    const char *end = runtime_name + strcspn(runtime_name, "(");
    const char *type_end = next_generated_name(runtime_name, end), *at = type_end;
    while (at < end && strchr(">(", at[1 + strspn(at + 1, "<")])) /* "<>c" names no method. */
        at = next_generated_name(at + 1, end);
    gcd_put_without_generics(out, runtime_name, (size_t)((at < end ? type_end : end) - runtime_name));
    if (at == end)
        return false;
    ep_buffer_u8(out, '.');
    return gcd_put_enclosing_method(out, at + 1, end);
}
