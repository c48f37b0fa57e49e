#include "gcdump/sources/coreclr/values/scalars.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "eventpipe/base/text.h"

#define TICKS_PER_SECOND UINT64_C(10000000)
#define TICKS_PER_MINUTE (60 * TICKS_PER_SECOND)
#define TICKS_PER_DAY (TICKS_PER_MINUTE * 60 * 24)
#define SECONDS_BEFORE_1970 INT64_C(62135596800)
#define DATE_KIND_SHIFT 62

void gcd_put_escaped(ep_buffer *out, uint32_t character, char quote)
{
    static const char letters[] = {['\0'] = '0', ['\t'] = 't', ['\n'] = 'n', ['\r'] = 'r'};
    if (character == (uint32_t)quote || character == '\\')
        ep_buffer_printf(out, "\\%c", (char)character);
    else if (character < sizeof letters && letters[character])
        ep_buffer_printf(out, "\\%c", letters[character]);
    else if (character < ' ' || (character >= 0xD800 && character <= 0xDFFF))
        ep_buffer_printf(out, "\\u%04x", character);
    else
        ep_buffer_utf8_character(out, character);
}

/* With the fewest digits that read back as the same number. */
static void put_real(ep_buffer *out, double number, bool is_single)
{
    if (!isfinite(number)) {
        ep_buffer_string(out, isnan(number) ? "NaN" : number < 0 ? "-Infinity" : "Infinity");
        return;
    }
    char text[40];
    for (int digits = is_single ? 6 : 15; digits <= 17; digits++) {
        (void)snprintf(text, sizeof text, "%.*g", digits, number);
        if (is_single ? strtof(text, NULL) == (float)number : strtod(text, NULL) == number)
            break;
    }
    ep_buffer_string(out, text);
}

static void put_primitive(ep_buffer *out, gcd_clr_element kind, int64_t bits)
{
    union {
        int64_t bits;
        float single;
        double real;
    } number = {bits};
    switch (kind) {
    case GCD_CLR_BOOLEAN:
        ep_buffer_string(out, bits ? "true" : "false");
        break;
    case GCD_CLR_CHAR:
        ep_buffer_u8(out, '\'');
        gcd_put_escaped(out, (uint32_t)bits, '\'');
        ep_buffer_u8(out, '\'');
        break;
    case GCD_CLR_R4:
    case GCD_CLR_R8:
        put_real(out, kind == GCD_CLR_R4 ? number.single : number.real, kind == GCD_CLR_R4);
        break;
    case GCD_CLR_U8:
        ep_buffer_printf(out, "%" PRIu64, (uint64_t)bits);
        break;
    case GCD_CLR_POINTER:
    case GCD_CLR_FUNCTION_POINTER:
    case GCD_CLR_NATIVE_INT:
    case GCD_CLR_NATIVE_UINT:
        ep_buffer_printf(out, "0x%" PRIx64, (uint64_t)bits);
        break;
    default:
        ep_buffer_printf(out, "%" PRId64, bits);
    }
}

/* Whether the enum has [Flags] is not read, so a combination shows its number too. */
static void put_enum(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    size_t count = 0, start = out->size;
    const gcd_clr_enum_member *members = gcd_clr_enum_members(clr, value.type, &count);
    int64_t number = gcd_clr_integer(clr, value);
    uint64_t bits = (uint64_t)number & UINT64_MAX >> (64 - 8 * gcd_clr_primitive_size(value.kind)),
             rest = bits;
    for (size_t i = 0; i < count; i++) {
        if (members[i].value == bits) {
            ep_buffer_string(out, members[i].name);
            return;
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (__builtin_popcountll(members[i].value) == 1 && (rest & members[i].value)) {
            ep_buffer_printf(out, "%s%s", rest == bits ? "" : " | ", members[i].name);
            rest &= ~members[i].value;
        }
    }
    bool is_combination = bits != 0 && rest == 0;
    if (!is_combination)
        out->size = start;
    ep_buffer_string(out, is_combination ? " (" : "");
    put_primitive(out, value.kind, number);
    ep_buffer_string(out, is_combination ? ")" : "");
}

static void put_clock(ep_buffer *out, uint64_t ticks)
{
    uint64_t seconds = ticks % TICKS_PER_DAY / TICKS_PER_SECOND, fraction = ticks % TICKS_PER_SECOND;
    ep_buffer_printf(out, "%02" PRIu64 ":%02" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60,
                     seconds % 60);
    int digits = 7;
    for (; fraction && fraction % 10 == 0; fraction /= 10)
        digits--;
    if (fraction)
        ep_buffer_printf(out, ".%0*" PRIu64, digits, fraction);
}

static void put_day(ep_buffer *out, uint64_t days)
{
    struct tm day = {0};
    gmtime_r(&(time_t){(int64_t)(days * (TICKS_PER_DAY / TICKS_PER_SECOND)) - SECONDS_BEFORE_1970}, &day);
    ep_buffer_printf(out, "%04d-%02d-%02d", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

static void put_moment(ep_buffer *out, uint64_t ticks)
{
    ticks &= (UINT64_C(1) << DATE_KIND_SHIFT) - 1;
    put_day(out, ticks / TICKS_PER_DAY);
    ep_buffer_u8(out, 'T');
    put_clock(out, ticks);
}

static uint64_t word_of(gcd_clr *clr, gcd_clr_value value)
{
    return gcd_space_u64(gcd_clr_space(clr), value.address);
}

static void put_date_time(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    static const char *const kinds[] = {"", "Z", " local", " local"};
    put_moment(out, word_of(clr, value));
    ep_buffer_string(out, kinds[word_of(clr, value) >> DATE_KIND_SHIFT]);
}

static void put_date_time_offset(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    int minutes = (int16_t)gcd_clr_integer_member(clr, value, "_offsetMinutes");
    put_moment(out,
               word_of(clr, gcd_clr_member(clr, value, "_dateTime")) + (uint64_t)minutes * TICKS_PER_MINUTE);
    ep_buffer_printf(out, "%c%02d:%02d", minutes < 0 ? '-' : '+', abs(minutes) / 60, abs(minutes) % 60);
}

static void put_time_span(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    uint64_t ticks = word_of(clr, value);
    if ((int64_t)ticks < 0) {
        ep_buffer_u8(out, '-');
        ticks = 0 - ticks;
    }
    if (ticks >= TICKS_PER_DAY)
        ep_buffer_printf(out, "%" PRIu64 ".", ticks / TICKS_PER_DAY);
    put_clock(out, ticks);
}

static void put_date_only(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    put_day(out, gcd_space_u32(gcd_clr_space(clr), value.address));
}

static void put_guid(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    /* The first three groups are little-endian numbers. */
    static const uint8_t order[] = {3, 2, 1, 0, 5, 4, 7, 6, 8, 9, 10, 11, 12, 13, 14, 15};
    uint8_t bytes[sizeof order];
    gcd_space_read(gcd_clr_space(clr), value.address, bytes, sizeof bytes);
    for (size_t i = 0; i < sizeof order; i++)
        ep_buffer_printf(out, "%s%02x", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", bytes[order[i]]);
}

static void put_decimal(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    struct {
        uint32_t flags, high, low, middle;
    } parts;
    gcd_space_read(gcd_clr_space(clr), value.address, &parts, sizeof parts);
    uint32_t limbs[] = {parts.high, parts.middle, parts.low};
    size_t scale = parts.flags >> 16 & 0xFF, count = 0;
    char digits[0x100];
    while (count <= scale || limbs[0] || limbs[1] || limbs[2]) {
        uint64_t rest = 0;
        for (size_t i = 0; i < EP_COUNT_OF(limbs); i++) {
            rest = rest << 32 | limbs[i];
            limbs[i] = (uint32_t)(rest / 10);
            rest %= 10;
        }
        digits[count++] = (char)('0' + rest);
    }
    ep_buffer_string(out, parts.flags >> 31 ? "-" : "");
    for (; count > 0; count--)
        ep_buffer_printf(out, "%s%c", count == scale ? "." : "", digits[count - 1]);
}

typedef void struct_writer(gcd_clr *clr, gcd_clr_value value, ep_buffer *out);

static struct_writer *writer_of(gcd_clr *clr, gcd_clr_value value)
{
    static const struct {
        const char *name;
        struct_writer *write;
    } writers[] = {
        {"System.DateTime", put_date_time}, {"System.DateTimeOffset", put_date_time_offset},
        {"System.TimeSpan", put_time_span}, {"System.TimeOnly", put_time_span},
        {"System.DateOnly", put_date_only}, {"System.Guid", put_guid},
        {"System.Decimal", put_decimal},
    };
    const char *name = value.kind == GCD_CLR_STRUCT && value.type ? gcd_clr_type_name(clr, value.type) : NULL;
    for (size_t i = 0; name && i < EP_COUNT_OF(writers); i++)
        if (strcmp(name, writers[i].name) == 0)
            return writers[i].write;
    return NULL;
}

bool gcd_clr_is_scalar(gcd_clr *clr, gcd_clr_value value)
{
    return gcd_clr_primitive_size(value.kind) > 0 || writer_of(clr, value);
}

void gcd_clr_put_scalar(gcd_clr *clr, gcd_clr_value value, ep_buffer *out)
{
    uint8_t first;
    struct_writer *write = writer_of(clr, value);
    if (!gcd_space_read(gcd_clr_space(clr), value.address, &first, sizeof first))
        ep_buffer_u8(out, '?');
    else if (write)
        write(clr, value, out);
    else if (value.type && value.type->is_enum)
        put_enum(clr, value, out);
    else
        put_primitive(out, value.kind, gcd_clr_integer(clr, value));
}
