#include "gcdump/base/shorten.h"

#include <ctype.h>
#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/base/spelling.h"

#define ELLIPSIS "..."
#define ELLIPSIS_WIDTH (sizeof ELLIPSIS - 1)

/* By hand, because wcwidth needs a locale, which a static binary in an empty root does not have. */
static size_t character_width(uint32_t character)
{
    static const struct {
        uint32_t first, last;
        uint8_t width;
    } ranges[] = {
        {0x0300, 0x036F, 0}, {0x1100, 0x115F, 2},   {0x200B, 0x200D, 0},   {0x2E80, 0xA4CF, 2},
        {0xAC00, 0xD7A3, 2}, {0xF900, 0xFAFF, 2},   {0xFE00, 0xFE0F, 0},   {0xFF01, 0xFF60, 2},
        {0xFFE0, 0xFFE6, 2}, {0x1F300, 0x1FAFF, 2}, {0x20000, 0x3FFFD, 2},
    };
    for (size_t i = 0; i < EP_COUNT_OF(ranges) && character >= ranges[i].first; i++)
        if (character <= ranges[i].last)
            return ranges[i].width;
    return 1;
}

size_t gcd_display_width(const char *text)
{
    size_t width = ep_plain_ascii_length((const uint8_t *)text, strlen(text));
    for (ep_text rest = ep_text_of(text + width); rest.size;)
        width += character_width(ep_text_next(&rest));
    return width;
}

/* The length in bytes of the longest start of the text that fits. */
static size_t fitting_length(const char *text, size_t width)
{
    size_t length = 0;
    for (ep_text rest = ep_text_of(text); rest.size; length = (size_t)((const char *)rest.bytes - text)) {
        size_t needed = character_width(ep_text_next(&rest));
        if (needed > width)
            break;
        width -= needed;
    }
    return length;
}

/* Replaces part of a text that is too wide, keeping `tail_width` columns of its end. */
static void cut(ep_buffer *out, const char *text, size_t width, size_t tail_width)
{
    size_t whole_width = gcd_display_width(text);
    if (whole_width <= width || width <= ELLIPSIS_WIDTH) {
        ep_buffer_put(out, text, fitting_length(text, width));
        return;
    }
    ep_buffer_put(out, text, fitting_length(text, width - ELLIPSIS_WIDTH - tail_width));
    ep_buffer_string(out, ELLIPSIS);
    /* One column more is dropped, in case the cut falls inside a wide character. */
    if (tail_width > 0)
        ep_buffer_string(out, text + fitting_length(text, whole_width - tail_width + 1));
}

void gcd_shorten_text(ep_buffer *out, const char *text, size_t width)
{
    cut(out, text, width, 0);
}

static size_t qualified_name_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (unsigned char)text[length] >= 0x80 ||
           text[length] == '_' || text[length] == '.')
        length++;
    return length;
}

static bool is_in_framework(const char *name)
{
    return strncmp(name, "System.", 7) == 0 || strncmp(name, "Microsoft.", 10) == 0;
}

/* These rewrite a name in place, and only ever make it shorter. */
static void drop_namespaces(char *name, bool framework_only)
{
    char *to = name;
    for (const char *from = name; *from;) {
        size_t length = qualified_name_length(from);
        const char *end = from + (length ? length : 1);
        const char *last_dot = memrchr(from, '.', length);
        /* A leading dot joins a nested type or a member to what came before. */
        if (last_dot && *from != '.' && last_dot + 1 < end && (!framework_only || is_in_framework(from)))
            from = last_dot + 1;
        while (from < end)
            *to++ = *from++;
    }
    *to = '\0';
}

static void drop_outer_types(char *name)
{
    char *to = name;
    for (const char *from = name; *from;) {
        size_t length = qualified_name_length(from);
        const char *end = from + (length ? length : 1);
        if (length && *end == '+' && from > name && strchr("<,", from[-1]))
            from = end + 1;
        while (from < end)
            *to++ = *from++;
    }
    *to = '\0';
}

/* Keeps `kept_depth` levels of type arguments. */
static void fold_arguments(char *name, size_t kept_depth)
{
    char *to = name;
    size_t depth = 0;
    for (const char *from = name, *end = name + strlen(name); *from;) {
        bool may_fold = depth >= kept_depth && *from == '<' && gcd_opens_arguments(name, from);
        const char *close = may_fold ? gcd_closing_bracket(from, end) : end;
        depth += *from == '<';
        depth -= *from == '>' && depth > 0;
        char *written = to;
        *to++ = *from++;
        if (close < end && (size_t)(close - from) > ELLIPSIS_WIDTH) {
            memcpy(written + 1, ELLIPSIS, ELLIPSIS_WIDTH);
            to += ELLIPSIS_WIDTH;
            from = close;
        }
    }
    *to = '\0';
}

static void shorten_name(ep_buffer *out, const char *name, size_t width, bool brief)
{
    enum {
        DEEPEST_KEPT = 3,
        LONGEST_FOLDED = 4096, /* Folding is quadratic in a name of unmatched brackets. */
    };
    if (!brief && gcd_display_width(name) <= width) {
        ep_buffer_string(out, name);
        return;
    }
    char *shorter = strdup(name);
    if (!shorter) {
        out->failed = true;
        return;
    }
    if (brief || gcd_display_width(shorter) > width)
        drop_namespaces(shorter, true);
    if (gcd_display_width(shorter) > width)
        drop_namespaces(shorter, false);
    if (gcd_display_width(shorter) > width)
        drop_outer_types(shorter);
    for (size_t depth = DEEPEST_KEPT + 1; depth-- > 0;)
        if (gcd_display_width(shorter) > width && strlen(shorter) <= LONGEST_FOLDED)
            fold_arguments(shorter, depth);
    cut(out, shorter, width, width > ELLIPSIS_WIDTH ? (width - ELLIPSIS_WIDTH) / 2 : 0);
    free(shorter);
}

void gcd_shorten_type_name(ep_buffer *out, const char *name, size_t width)
{
    shorten_name(out, name, width, false);
}

void gcd_brief_type_name(ep_buffer *out, const char *name, size_t width)
{
    if (width == 0)
        ep_buffer_string(out, name);
    else
        shorten_name(out, name, width, true);
}

bool gcd_is_short_form(const char *name, const char *text)
{
    ep_buffer buffer = {0};
    gcd_brief_type_name(&buffer, name, gcd_display_width(text));
    bool equal = buffer.size && !buffer.failed && buffer.size == strlen(text) &&
                 strncasecmp((const char *)buffer.bytes, text, buffer.size) == 0;
    ep_buffer_free(&buffer);
    return equal;
}

/* Where the line that starts at `text` should end: at a space if there is one to end at. */
static size_t line_length(const char *text, size_t width)
{
    size_t fitting = fitting_length(text, width);
    if (!text[fitting])
        return fitting;
    for (size_t length = fitting; length > 0; length--)
        if (text[length] == ' ')
            return length;
    return strcspn(text, " ");
}

void gcd_wrap_text(ep_buffer *out, const char *text, size_t column, size_t width)
{
    enum {
        NARROWEST = 20
    };
    size_t room = width == 0 ? SIZE_MAX : width > column + NARROWEST ? width - column : NARROWEST;
    for (;;) {
        size_t length = line_length(text, room);
        ep_buffer_put(out, text, length);
        text += length + strspn(text + length, " ");
        if (!*text)
            return;
        ep_buffer_printf(out, "\n%*s", (int)column, "");
    }
}
