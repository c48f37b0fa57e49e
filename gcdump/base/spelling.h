/* How .NET's compilers and tools spell names: the brackets in them, and the programmer's part of a name that
 * a compiler made. dotnet-gcdump confuses square and angle brackets, so here either stands for the other. */
#ifndef GCD_SPELLING_H
#define GCD_SPELLING_H

#include "eventpipe/base/buffer.h"

typedef struct gcd_span {
    const char *start;
    size_t size;
} gcd_span;

/* Names that are equal after this are of one type. */
static inline char gcd_common_bracket(char character)
{
    return (char)(character == '[' ? '<' : character == ']' ? '>' : character);
}

static inline bool gcd_opens_bracket(char character)
{
    return gcd_common_bracket(character) == '<';
}

/* The bracket that closes the one at `open`, or `end`. */
const char *gcd_closing_bracket(const char *open, const char *end);
/* The first of the separators that is outside all brackets, or `end`. */
const char *gcd_next_separator(const char *start, const char *end, const char *separators);
/* What follows the last such separator, or `start`. */
const char *gcd_after_last_separator(const char *start, const char *end, const char *separators);
/* False for the "<" of a compiler's own name, as in "Outer+<Run>d__3", which follows no identifier. */
bool gcd_opens_arguments(const char *name, const char *at);
/* Appends a name without its type arguments, and without their count, as in "List`1". */
void gcd_put_without_generics(ep_buffer *out, const char *text, size_t size);

/* "Total" of "<Total>k__BackingField". All of an ordinary field's name, and of one that stands for nothing in
 * the source. */
gcd_span gcd_field_as_written(const char *field);
/* Appends the method that a name such as "<Add>d__2" was made for; for a local function, "<Add>g__Check|2_0",
 * that is "Add.Check". True for a lambda, "<Add>b__0". */
bool gcd_put_enclosing_method(ep_buffer *out, const char *generated, const char *end);
/* The same for a method's whole name as the runtime gives it, with its type and without generics. */
bool gcd_put_source_method(ep_buffer *out, const char *runtime_name);

#endif
