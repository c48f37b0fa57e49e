/* Values as text: plain for machines, and with units and grouping for people. */
#include <inttypes.h>
#include <math.h>

#include "gcdump/base/units.h"
#include "gcdump/report/table/emit_format.h"

bool gcd_value_is_null(gcd_value value)
{
    switch (value.kind) {
    case GCD_VALUE_NULL:
        return true;
    case GCD_VALUE_TEXT:
    case GCD_VALUE_TYPE_NAME:
        return !value.text;
    case GCD_VALUE_REAL:
    case GCD_VALUE_SHARE:
    case GCD_VALUE_SECONDS:
        return !isfinite(value.real);
    default:
        return false;
    }
}

/* Rows with keys are the steps of a path, "Type.field -> Type.field"; only their text is shown. */
static void join_list(ep_buffer *out, const gcd_list *list, void (*write)(ep_buffer *out, gcd_value value))
{
    bool plain = gcd_list_is_plain(list);
    for (size_t row = 0; row < list->row_count; row++) {
        const char *separator = row == 0 ? "" : plain ? "; " : " -> ";
        for (size_t column = 0; column < list->column_count; column++) {
            gcd_value cell = list->cells[row * list->column_count + column];
            if (!plain && !(gcd_value_is_text(cell) && cell.text && *cell.text))
                continue;
            ep_buffer_string(out, separator);
            write(out, cell);
            separator = ".";
        }
    }
}

void gcd_value_plain(ep_buffer *out, gcd_value value)
{
    switch (gcd_value_is_null(value) ? GCD_VALUE_NULL : value.kind) {
    case GCD_VALUE_NULL:
    case GCD_VALUE_MAP:
        break;
    case GCD_VALUE_BOOL:
        ep_buffer_string(out, value.number ? "true" : "false");
        break;
    case GCD_VALUE_NUMBER:
    case GCD_VALUE_COUNT:
    case GCD_VALUE_BYTES:
        ep_buffer_printf(out, "%" PRIu64, value.number);
        break;
    case GCD_VALUE_COUNT_CHANGE:
    case GCD_VALUE_BYTES_CHANGE:
        ep_buffer_printf(out, "%" PRId64, value.change);
        break;
    case GCD_VALUE_ADDRESS:
        ep_buffer_printf(out, "0x%" PRIx64, value.number);
        break;
    case GCD_VALUE_REAL:
    case GCD_VALUE_SHARE:
    case GCD_VALUE_SECONDS:
        ep_buffer_printf(out, "%.12g", value.real);
        break;
    case GCD_VALUE_TEXT:
    case GCD_VALUE_TYPE_NAME:
        ep_buffer_string(out, value.text);
        break;
    case GCD_VALUE_LIST:
        join_list(out, value.list, gcd_value_plain);
        break;
    }
}

static void put_change(ep_buffer *out, int64_t change, gcd_short_text (*spell)(uint64_t amount))
{
    uint64_t amount = change < 0 ? 0 - (uint64_t)change : (uint64_t)change;
    ep_buffer_printf(out, "%s%s", change > 0 ? "+" : change < 0 ? "-" : "", spell(amount).text);
}

void gcd_value_readable(ep_buffer *out, gcd_value value)
{
    switch (gcd_value_is_null(value) ? GCD_VALUE_NULL : value.kind) {
    case GCD_VALUE_BOOL:
        ep_buffer_string(out, value.number ? "yes" : "no");
        break;
    case GCD_VALUE_COUNT:
        ep_buffer_string(out, gcd_count_text(value.number).text);
        break;
    case GCD_VALUE_BYTES:
        ep_buffer_string(out, gcd_bytes_text(value.number).text);
        break;
    case GCD_VALUE_COUNT_CHANGE:
        put_change(out, value.change, gcd_count_text);
        break;
    case GCD_VALUE_BYTES_CHANGE:
        put_change(out, value.change, gcd_bytes_text);
        break;
    case GCD_VALUE_REAL:
        ep_buffer_printf(out, "%.3f", value.real);
        break;
    case GCD_VALUE_SHARE:
        ep_buffer_string(out, gcd_share_text(value.real).text);
        break;
    case GCD_VALUE_SECONDS:
        ep_buffer_printf(out, "%s%s", value.real < 0 ? "-" : "",
                         gcd_duration_text((uint64_t)fmin(fabs(value.real) * 1e9, 1e19)).text);
        break;
    case GCD_VALUE_LIST:
        join_list(out, value.list, gcd_value_readable);
        break;
    default:
        gcd_value_plain(out, value);
    }
}
