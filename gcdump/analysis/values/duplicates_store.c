/* The attachment is four varints (strings, compared, duplicated, wasted), then rows to its end. A row is four
 * varints (length, copies, held, wasted) and two texts (the string, its holder), each after its size. */
#include <stdlib.h>

#include "eventpipe/base/text.h"
#include "gcdump/analysis/values/duplicates.h"

#define ATTACHMENT "duplicated_strings"

static void put_numbers(ep_buffer *out, const uint64_t numbers[4])
{
    for (size_t i = 0; i < 4; i++)
        ep_buffer_varint(out, numbers[i]);
}

static void put_text(ep_buffer *out, const char *text)
{
    ep_buffer_varint(out, strlen(text));
    ep_buffer_string(out, text);
}

bool gcd_duplicates_store(const gcd_duplicates *duplicates, gcd_columns *columns, ep_error *error)
{
    ep_buffer *out = gcd_add_attachment(columns, ATTACHMENT);
    if (!out)
        return ep_fail_memory(error, "the duplicated strings");
    out->size = 0;
    put_numbers(out, (uint64_t[]){duplicates->strings, duplicates->compared, duplicates->duplicated,
                                  duplicates->wasted});
    for (size_t i = 0; i < duplicates->row_count; i++) {
        const gcd_duplicate *row = &duplicates->rows[i];
        put_numbers(out, (uint64_t[]){row->length, row->copies, row->held, row->wasted});
        put_text(out, row->text);
        put_text(out, row->holder);
    }
    if (!out->failed)
        return true;
    ep_buffer_free(out);
    return ep_fail_memory(error, "the duplicated strings");
}

static void take_numbers(ep_cursor *cursor, uint64_t *const numbers[4])
{
    for (size_t i = 0; i < 4; i++)
        *numbers[i] = ep_cursor_varint(cursor, "a figure");
}

static char *take_text(ep_cursor *cursor)
{
    size_t size = ep_cursor_varint(cursor, "the size of a text");
    const uint8_t *bytes = ep_cursor_take(cursor, size, "a text");
    return ep_text_copy((ep_text){.bytes = bytes, .size = bytes ? size : 0});
}

bool gcd_duplicates_stored(const gcd_columns *columns, gcd_duplicates *duplicates, ep_error *error)
{
    *duplicates = (gcd_duplicates){0};
    const ep_buffer *bytes = gcd_find_attachment(columns, ATTACHMENT);
    if (!bytes || bytes->size == 0)
        return ep_fail(error, EP_E_NOT_FOUND, "the dump holds no values, so its strings cannot be compared");
    ep_cursor cursor = ep_cursor_over(bytes->bytes, bytes->size, 0);
    take_numbers(&cursor, (uint64_t *[]){&duplicates->strings, &duplicates->compared, &duplicates->duplicated,
                                         &duplicates->wasted});
    size_t capacity = 0;
    bool has_memory = true;
    while (has_memory && ep_cursor_ok(&cursor) && ep_cursor_left(&cursor) > 0) {
        has_memory =
            ep_array_reserve(&duplicates->rows, &capacity, duplicates->row_count + 1, sizeof(gcd_duplicate));
        if (!has_memory)
            break;
        gcd_duplicate *row = &duplicates->rows[duplicates->row_count++];
        take_numbers(&cursor, (uint64_t *[]){&row->length, &row->copies, &row->held, &row->wasted});
        row->text = take_text(&cursor);
        row->holder = take_text(&cursor);
        has_memory = row->text && row->holder;
    }
    if ((has_memory || ep_fail_memory(error, "the duplicated strings")) &&
        ep_cursor_check(&cursor, "the dump's list of duplicated strings", error))
        return true;
    gcd_duplicates_free(duplicates);
    return false;
}

void gcd_duplicates_free(gcd_duplicates *duplicates)
{
    for (size_t i = 0; i < duplicates->row_count; i++) {
        free(duplicates->rows[i].text);
        free(duplicates->rows[i].holder);
    }
    free(duplicates->rows);
    *duplicates = (gcd_duplicates){0};
}
